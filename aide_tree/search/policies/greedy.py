"""The policy of AIDE (Jiang et al., 2025): draft, sometimes debug, otherwise improve the best."""

from aide_tree.config import Config
from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Tree


class Greedy:
    def __init__(self, config: Config) -> None:
        self._search = config.agent.search

    def choose(self, tree: Tree, turn: Turn) -> Move | None:
        if "draft" not in turn.operators:
            return None
        if tree.drafts < self._search.num_drafts:
            return Move("draft")
        if turn.rng.random() < self._search.debug_prob and (
            buggy := tree.fixable(self._search.max_debug_depth)
        ):
            return Move("debug", (turn.rng.choice(buggy).id,))
        if tree.best:
            return Move("improve", (tree.best.id,))
        # A result is on its way, and is better waited for than drafted over.
        return None if turn.in_flight else Move("draft")
