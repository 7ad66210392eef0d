"""The contract between the engine and a way of making candidates."""

from typing import Protocol

from aide_tree.tree import Move, Proposal, Stop, Tree


class Operator(Protocol):
    name: str  # What a policy calls it in a Move.
    by_model: bool  # Then it counts as a step and is paced by `code_ahead`. The others fill idle workers.

    async def propose(self, move: Move, tree: Tree) -> Proposal | Move | Stop:
        """A candidate; or, from an operator that only decides, the move to make in its place or a stop."""
