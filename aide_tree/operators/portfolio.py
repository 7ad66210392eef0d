"""Hands over the candidates that a task brings with it, or that a run starts from."""

from collections.abc import Mapping

from aide_tree.tree import Move, Proposal, Tree


class Portfolio:
    by_model = False

    def __init__(self, scripts: Mapping[str, Proposal], name: str = "portfolio") -> None:
        self._scripts, self.name = scripts, name

    async def propose(self, move: Move, tree: Tree) -> Proposal:
        # A run may be resumed on a machine with other packages.
        return self._scripts.get(move.hint) or Proposal("", {}, f"{move.hint} is no longer in the portfolio.")
