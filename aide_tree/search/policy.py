"""The contract between the engine and a strategy."""

import random
from dataclasses import dataclass
from typing import Protocol

from aide_tree.tree import Move, Stop, Tree


@dataclass(frozen=True)
class Turn:
    operators: frozenset[str]  # Those that can start now: either the model's, or those that need none.
    progress: float  # The share of the budget that is spent, from 0 to 1.
    in_flight: int  # Moves being worked on. With none, a policy that waits ends the run.
    rng: random.Random  # Seeded by the run and the number of the move.


class Policy(Protocol):
    def choose(self, tree: Tree, turn: Turn) -> Move | Stop | None:
        """The next move, with one of `turn.operators`, or None to wait. It does no I/O and keeps no state."""
