"""The public API, and the one place where parts are chosen and wired together."""

from aide_tree.experiment.api import Experiment
from aide_tree.experiment.solution import NoSolution, Solution

__all__ = ["Experiment", "NoSolution", "Solution"]
