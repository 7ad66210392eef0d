"""Making an earlier run's moves again. Left to a policy, they would depend on which job finished first."""

from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Proposal, Stop, Tree


class Repeat:
    def __init__(self, source: Tree) -> None:
        self._moves = [move for move in source.moves.values() if move.id in source.nodes]

    def choose(self, tree: Tree, turn: Turn) -> Move | Stop | None:
        if len(tree.moves) >= len(self._moves):
            return (
                None if turn.in_flight else Stop("replayed", "Every move of the earlier run was made again.")
            )
        move = self._moves[len(tree.moves)]
        return move if move.operator in turn.operators and set(move.parents) <= tree.nodes.keys() else None


class Recorded:
    """Stands in for an operator that needs no model, whose choices depend on timing too."""

    by_model = False

    def __init__(self, name: str, source: Tree) -> None:
        self.name, self._source = name, source

    async def propose(self, move: Move, tree: Tree) -> Proposal:
        node = self._source.nodes[move.id]
        return Proposal(node.plan, node.files, "" if node.files else node.error)
