"""The built-in strategies, by their name in `agent.search.policy`."""

from collections.abc import Callable

from aide_tree.config import Config
from aide_tree.search.policies.adaptive import Adaptive
from aide_tree.search.policies.climb import Climb
from aide_tree.search.policies.evolve import Evolve
from aide_tree.search.policies.greedy import Greedy
from aide_tree.search.policies.in_line import InLine
from aide_tree.search.policies.in_order import InOrder
from aide_tree.search.policy import Policy

POLICIES: dict[str, Callable[[Config], Policy]] = {
    "adaptive": Adaptive,
    "greedy": Greedy,
    "evolve": Evolve,
    "climb": lambda config: Climb(),
    "linear": lambda config: InLine("attempt"),
    "critic": lambda config: InLine("review"),
}

__all__ = ["POLICIES", "Adaptive", "Greedy", "InOrder"]
