"""Evolution of Heuristics (Liu et al., 2024), with no generations: a child joins once scored."""

from itertools import groupby, islice

from aide_tree.config import Config
from aide_tree.search.policies.tuning import tune, wander
from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Node, Tree

PARENTS = {"e1": 2, "e2": 2, "m1": 1, "m2": 1, "m3": 1}
# Drafts are requested together, so they cannot see each other. Each is sent a different way.
DIRECTIONS = (
    "Take the idea that you expect to score best.",
    "Start from what goes wrong with the obvious rule, and guard against that.",
    "Use an idea that a textbook would not give first.",
    "Make it as simple as it can be while still doing well.",
    "Exploit something particular to these instances that a general method would miss.",
)


class Evolve:
    def __init__(self, config: Config) -> None:
        self._search = config.agent.search

    def choose(self, tree: Tree, turn: Turn) -> Move | None:
        if "draft" not in turn.operators:
            return tune(tree, turn) or wander(tree, turn) if "tune" in turn.operators else None
        members = population(tree, self._search.population)
        if tree.drafts < self._search.num_drafts or not (members or turn.in_flight):
            return Move("draft", hint=DIRECTIONS[tree.begun["draft"] % len(DIRECTIONS)])
        drafting = any(move.operator == "draft" for move in tree.pending.values())
        if not members or (drafting and len(members) < 2):  # The template alone is poor stock.
            return None
        # The least used goes next, so that a short run has them all.
        possible = [name for name, count in PARENTS.items() if count <= len(members)]
        operator = min(possible, key=lambda name: (tree.begun[name], turn.rng.random()))
        weights = {node.id: 1 / (rank + 1 + len(members)) for rank, node in enumerate(members)}
        parents: list[str] = []
        for _ in range(PARENTS[operator]):
            parents += turn.rng.choices(list(weights), list(weights.values()))
            del weights[parents[-1]]
        return Move(operator, tuple(parents))


def population(tree: Tree, size: int) -> list[Node]:
    """The best, first. Programs with the same score mostly do the same, so only the earliest is kept."""
    return [next(alike) for _, alike in islice(groupby(tree.leaders, lambda node: node.value), size)]
