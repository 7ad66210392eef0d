"""One attempt after another, with a model to decide what comes next and when to stop (as in AEOS)."""

from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Tree


class InLine:
    def __init__(self, decider: str) -> None:
        self._decider = decider  # An operator that answers with a Move or a Stop.

    def choose(self, tree: Tree, turn: Turn) -> Move | None:
        is_busy = any(move.by_model for move in tree.pending.values())
        return Move(self._decider) if self._decider in turn.operators and not is_busy else None
