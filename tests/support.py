"""Small things that many tests share."""

import os

import pytest


def need(condition, reason):
    """Skip when an extra or an outside program is missing, except in CI, which must have them all."""
    if not condition:
        (pytest.fail if os.environ.get("AIDE_REQUIRE_ALL") else pytest.skip)(f"needs {reason}")
