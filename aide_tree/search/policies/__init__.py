"""The built-in strategies, by their name in `agent.search.policy`."""

from collections.abc import Callable
from functools import partial

from aide_tree.config import Config
from aide_tree.search.policies.adaptive import Adaptive
from aide_tree.search.policies.climb import Climb
from aide_tree.search.policies.evolve import Evolve
from aide_tree.search.policies.greedy import Greedy
from aide_tree.search.policies.in_line import InLine
from aide_tree.search.policies.in_order import InOrder
from aide_tree.search.policy import Policy, Turn
from aide_tree.tree import SEED, Move, Stop, Tree

_CHOICES: dict[str, Callable[[Config], Policy]] = {
    "adaptive": Adaptive,
    "greedy": Greedy,
    "evolve": Evolve,
    "climb": lambda config: Climb(),
    "linear": lambda config: InLine("attempt"),
    "critic": lambda config: InLine("review"),
}


class _Once:
    """Holds a policy back until the tree is ready for it."""

    def __init__(self, policy: Policy, is_ready: Callable[[Tree], bool]) -> None:
        self._policy, self._is_ready = policy, is_ready

    def choose(self, tree: Tree, turn: Turn) -> Move | Stop | None:
        return self._policy.choose(tree, turn) if self._is_ready(tree) else None


def after_seeds(policy: Policy) -> Policy:
    """Or the first moves could not build on them."""
    return _Once(policy, lambda tree: all(move.operator != SEED for move in tree.pending.values()))


def _build(name: str, config: Config) -> Policy:
    policy = _CHOICES[name](config)
    # In a repository even a draft starts from the first node's files.
    return _Once(policy, lambda tree: tree.best is not None) if config.kind == "repo" else policy


POLICIES: dict[str, Callable[[Config], Policy]] = {name: partial(_build, name) for name in _CHOICES}

__all__ = ["POLICIES", "Adaptive", "Greedy", "InOrder", "after_seeds"]
