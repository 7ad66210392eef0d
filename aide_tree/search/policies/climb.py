"""Keep or discard: one experiment at a time, always on the best so far."""

from itertools import islice

from aide_tree.operators.tune import count_knobs
from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Tree

REPEATS = 20  # When this many tunings in a row had been run before, the marked values are used up.


class Climb:
    def choose(self, tree: Tree, turn: Turn) -> Move | None:
        best = tree.best
        if "improve" in turn.operators:
            if best is None:  # Either the baseline is on its way, or the task has none.
                return None if turn.in_flight or tree.pending else Move("draft")
            is_busy = any(move.by_model for move in tree.pending.values())
            return None if is_busy else Move("improve", (best.id,))
        # A model is offered each turn first, so a turn that comes here with nothing in flight means no model.
        if "tune" not in turn.operators or turn.in_flight or not (best and count_knobs(best)):
            return None
        latest = islice(reversed(tree.nodes.values()), REPEATS)
        return None if all(node.same_as for node in latest) else Move("tune", (best.id,))
