"""Give it data, a goal and a metric; get the best script and a score you can trust."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aide_tree.errors import InputError
    from aide_tree.experiment import Experiment, NoSolution, Solution
    from aide_tree.grid import compare
    from aide_tree.tasks.heuristic.problem import BaseProblem

# In a checkout, templates/ and example_tasks/ lie beside the package and not in it. A Python that starts
# there imports the checkout, even if a copy has been installed.
if not Path(__file__).with_name("templates").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

_HOMES = {
    "BaseProblem": "tasks.heuristic.problem",
    "Experiment": "experiment",
    "InputError": "errors",
    "NoSolution": "experiment",
    "Solution": "experiment",
    "compare": "grid",
}
__all__ = ["BaseProblem", "Experiment", "InputError", "NoSolution", "Solution", "compare"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that `aide --help` is instant."""
    if name not in _HOMES:
        raise AttributeError(f"module 'aide_tree' has no attribute {name!r}")
    return getattr(importlib.import_module(f"aide_tree.{_HOMES[name]}"), name)
