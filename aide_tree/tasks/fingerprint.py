"""A task's fingerprint. A stored run resumes only while it stays the same, so it holds facts and no prose."""

import dataclasses
import hashlib
import json
from typing import Any


def fingerprint_of(*facts: object) -> str:
    """Facts are what JSON can hold, dataclasses, and arrays of row numbers."""
    return hashlib.sha256(json.dumps(facts, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(fact: Any) -> object:
    if dataclasses.is_dataclass(fact):
        # A field that is added later, with a default, changes no earlier fingerprint.
        pairs = ((field, getattr(fact, field.name)) for field in dataclasses.fields(fact))
        return {field.name: value for field, value in pairs if value != field.default}
    return hashlib.sha256(fact.astype("<i8", casting="safe").tobytes()).hexdigest()
