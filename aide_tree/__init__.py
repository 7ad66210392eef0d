"""Give it data, a goal and a metric; get the best script and a score you can trust."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aide_tree.errors import InputError
    from aide_tree.experiment import Experiment, NoSolution, Solution

__all__ = ["Experiment", "InputError", "NoSolution", "Solution"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that `aide --help` is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'aide_tree' has no attribute {name!r}")
    return getattr(
        importlib.import_module("aide_tree.errors" if name == "InputError" else "aide_tree.experiment"), name
    )
