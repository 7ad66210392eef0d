"""A controlled experiment: the seed is the control, and each child differs from it in one generator."""

from aide_tree.operators.generators import GENERATORS, AddGenerator
from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Stop, Tree


class Panel:
    def choose(self, tree: Tree, turn: Turn) -> Move | Stop | None:
        control = tree.nodes["1"]
        if control.status != "ok":
            return Stop("control_failed", f"The seed failed, so the panel has no control: {control.error}")
        begun = {move.hint for move in tree.children(control)}
        left = (Move(AddGenerator.name, (control.id,), name) for name in GENERATORS if name not in begun)
        return next(left, None)
