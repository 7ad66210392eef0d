"""Turning what people type into settings."""

import dataclasses
import json
import math
import os
import typing
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from aide_tree.config.schema import KEYS, Config
from aide_tree.errors import InputError, did_you_mean
from aide_tree.files import decode

_KIND_NAMES = {int: "a whole number", float: "a number", bool: "true or false", list: "a list such as [a,b]"}


def load(*layers: Mapping[str, Any]) -> Config:
    """Apply layers of settings, nested or with dotted keys, over the defaults. Later layers win."""
    config = Config()
    for layer in layers:
        for key, value in flatten(layer):
            if key not in KEYS:
                raise InputError(f"Unknown key {key!r}.{_suggest_key(key)}")
            *sections, name = key.split(".")
            setattr(reduce(getattr, sections, config), name, _convert(key, value))
    return config


def read_file(path: Path) -> dict[str, Any]:
    """Read a YAML file of settings. Scalars stay text, as on the command line, so `goal: no` is a word."""
    try:
        settings = yaml.load(decode(path.read_bytes()) or "", yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as problem:
        raise InputError(f"Cannot read the settings in {path}: {' '.join(str(problem).split())}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold lines such as 'goal: Predict the price'.")
    return settings


def to_yaml(config: Config) -> str:
    return yaml.safe_dump(dataclasses.asdict(config), sort_keys=False, allow_unicode=True)


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _suggest_key(key: str) -> str:
    # `steps=5` is a likelier slip than a misspelling, and is too short to look like `agent.steps`.
    longer = [known for known in KEYS if known.endswith(f".{key}") or known.startswith(f"{key}.")]
    return f" Did you mean {longer[0]!r}?" if longer else did_you_mean(key, KEYS)


def _convert(key: str, value: Any) -> Any:
    about = KEYS[key]
    kinds = [typing.get_origin(about.kind), *typing.get_args(about.kind), about.kind]
    if type(None) in kinds and value in (None, "null", ""):
        return None
    if key == "task.target" and isinstance(value, list | tuple):
        return json.dumps(list(map(str, value)), ensure_ascii=False)
    if list not in kinds and str in kinds:
        # Text bypasses OmegaConf, which would expand `${x}` and take `???` for a missing value.
        if not isinstance(value, str | os.PathLike | int | float):
            raise InputError(f"{key} must be text, not {value!r}.")
        return str(value)
    try:
        if list in kinds:
            items = yaml.load(value, yaml.BaseLoader) if isinstance(value, str) else value
            return [os.fspath(item) for item in (items if isinstance(items, list | tuple) else [items])]
        schema = OmegaConf.structured(dataclasses.make_dataclass("Setting", [("value", about.kind)]))
        OmegaConf.update(schema, "value", value)
        converted = schema.value
    except (OmegaConfBaseException, yaml.YAMLError, TypeError):
        expected = next(name for kind, name in _KIND_NAMES.items() if kind in kinds)
        raise InputError(f"{key} must be {expected}, not {value!r}.") from None
    if not (about.low <= converted <= about.high and math.isfinite(converted)):
        raise InputError(f"{key} must be {about.bounds}, not {value}.")
    return converted
