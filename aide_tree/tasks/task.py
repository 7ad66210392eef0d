"""The contract between the engine and a kind of search."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from aide_tree.interpreter import Machine, Runner
from aide_tree.tree import Evaluation, Files, Journal, Move, Node, Proposal, Result, TaskInfo, Tree

SCRIPT = "solution.py"  # The main file of a candidate that starts from nothing.


@dataclass(frozen=True)
class Bench:
    """What a run lends its task."""

    runner: Runner
    machine: Machine
    tree: Tree
    folder: Path  # The run folder, which outlasts the run.
    workspace: Path  # Removed when the run stops.


class Task(Protocol):
    info: TaskInfo

    def open(self, bench: Bench) -> Mapping[str, Proposal]:
        """Get ready to evaluate, and return the candidates that need no model, by name, in running order."""

    def brief(self, room: float) -> str:
        """The start of every prompt. `room` falls below 1 once a model has found a prompt too long."""

    async def evaluate(self, move: Move, files: Files) -> Evaluation: ...

    def keep(self, node: Node) -> None:
        """Bring the run folder up to date with a node that is now in the tree."""

    def seconds_to_finish(self) -> float:
        """How much of a time limit to set aside for `finish`."""

    async def finish(self, seconds: float) -> Result:
        """Make the most of the tree within `seconds`, which may be infinite. There is a best node."""


@runtime_checkable
class Adopter(Protocol):
    """A task that need not run a seed again."""

    def adopt(self, source: Journal, node: Node, node_id: str) -> bool:
        """Copy what `evaluate` would have left, from a run with the same fingerprint, if that can be done."""
