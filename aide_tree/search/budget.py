"""When a search has had enough."""

import math
import re
from itertools import islice

from aide_tree.config import AgentConfig
from aide_tree.tree import Journal, Move, Stop, Tree, is_step

SAME_FAILURES = 5
# What no change to a script is likely to mend. A wrong path or a bad argument is not among them.
OUTSIDE = re.compile(
    r"CUDA|cuDNN|NCCL|NVIDIA|ImportError|ModuleNotFoundError|shared (?:object|librar)|No space left|"
    r"Disk quota|Too many open files|ConnectionError|URLError|name resolution|Network is unreachable"
)


class Budget:
    def __init__(self, agent: AgentConfig, journal: Journal, has_model: bool) -> None:
        self._journal, self.has_model = journal, has_model
        self.steps, self._seconds = agent.step_limit or math.inf, agent.time_limit or math.inf
        self._dollars, self._patience = agent.cost_limit or math.inf, agent.search.patience or math.inf
        self.begun = sum(self.counts(journal.tree.moves[key]) for key in journal.tree.nodes)

    def counts(self, move: Move) -> bool:
        return is_step(move, self.has_model)

    @property
    def seconds_left(self) -> float:
        return self._seconds - self._journal.clock()

    @property
    def progress(self) -> float:
        spent = self._journal.clock() / self._seconds, self._journal.spent / self._dollars
        return min(1, max(self.begun / self.steps, *spent))

    def plateau(self, tree: Tree) -> Stop | None:
        steps = tree.since_gain[True] + tree.since_gain[False] * (not self.has_model)
        if tree.last_gain is None or steps < self._patience:
            return None
        return Stop(
            "patience", f"No gain stood out from noise in the {steps} steps after node {tree.last_gain.id}."
        )

    def same_failure(self, tree: Tree) -> Stop | None:
        """A stop when the latest steps all failed for one reason that lies outside the scripts."""
        steps = (node for node in reversed(tree.nodes.values()) if self.counts(tree.moves[node.id]))
        latest = list(islice(steps, SAME_FAILURES))
        reasons = {re.sub(r"\d+", "", node.error) if node.status == "buggy" else "" for node in latest}
        if len(latest) < SAME_FAILURES or len(reasons) > 1 or not OUTSIDE.search(reasons.pop()):
            return None
        if self.has_model and not any(node.operator == "debug" for node in latest) and tree.pending:
            return None  # The model has not yet had its chance to work round it.
        return Stop("same_failure", f"{SAME_FAILURES} scripts in a row failed with: {latest[0].error}")
