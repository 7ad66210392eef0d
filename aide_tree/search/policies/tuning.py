"""Which script's constants to try next, for the policies that tune."""

import math
from itertools import islice

from aide_tree.operators.tune import LEAP, count_knobs
from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Tree

POPULATION = 12
TRIES_PER_KNOB = 8
REACH = 50  # The search is over when this many of the best variants have had their tries.


def tune(tree: Tree, turn: Turn) -> Move | None:
    """Good and cheap scripts first, until a script's neighbourhood has been tried enough."""
    candidates, weights = [], []
    for rank, node in enumerate(tree.leaders[:POPULATION]):
        tries = sum(move.operator == "tune" for move in tree.children(node))
        if tries < TRIES_PER_KNOB * min(count_knobs(node), 4):
            candidates.append(node)
            weights.append(math.exp(-rank / 2) / math.sqrt(node.seconds + 0.5) / (1 + tries / 3))
    return Move("tune", (turn.rng.choices(candidates, weights)[0].id,)) if candidates else None


def wander(tree: Tree, turn: Turn) -> Move | None:
    """When `tune` has run out: the best few tuned variants too, and leaps, to get out of a local optimum."""
    fresh = (
        node
        for node in tree.ranked[:REACH]
        if len(tree.children(node)) < TRIES_PER_KNOB * min(count_knobs(node), 4)
    )
    candidates = list(islice(fresh, POPULATION))
    hint = turn.rng.choice(["", LEAP])
    return Move("tune", (turn.rng.choice(candidates).id,), hint) if candidates else None
