"""Runs the portfolio ahead of whichever policy was chosen, so that no policy has to know about it."""

from collections.abc import Iterable

from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Tree


class InOrder:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)

    def choose(self, tree: Tree, turn: Turn) -> Move | None:
        if "portfolio" not in turn.operators or tree.begun["portfolio"] >= len(self._names):
            return None
        begun = {move.hint for move in tree.moves.values() if move.operator == "portfolio"}
        return next(Move("portfolio", hint=name) for name in self._names if name not in begun)
