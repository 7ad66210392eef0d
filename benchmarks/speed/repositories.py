"""What one experiment costs beyond its command, by repository size."""

import statistics
import time
from itertools import pairwise

from aide_tree import Experiment
from aide_tree.tree import Move, Proposal

from . import inputs
from .plumbing import ms, row, s, scratch, table

STEPS = 60
SHAPES = [(100, 10), (10_000, 500), (10_000, 1)]  # Files, and the folders that they lie in.


class Steps:
    """A policy and an operator that take no time."""

    name, by_model = "step", True

    def choose(self, tree, turn):
        return Move("step", (tree.best.id,)) if tree.best and "step" in turn.operators else None

    async def propose(self, move, tree):
        return Proposal("Step.", {"score.txt": inputs.score_file(int(move.id))})


def measure(home, settings):
    """Seconds to the first node, then from node to node: engine, journal, views, sandbox, copy and commit."""
    steps = Steps()
    experiment = Experiment(
        agent={"search": {"code_ahead": 0, "tune": False}}, policy=steps, operators=[steps],
        log_dir=home / "logs", workspace_dir=home / "work", quiet=True, **settings,
    )  # fmt: skip
    experiment.run(STEPS, started=time.monotonic())
    nodes = list(experiment.journal.tree.nodes.values())
    assert all(node.status == "ok" for node in nodes)
    gaps = [(old, new.finished - old.finished) for old, new in pairwise(nodes)][1:]
    # A node's commit is written after it has finished, so it falls in the gap that follows.
    medians = [
        statistics.median(gap for old, gap in gaps if (old.value > 0) == kept) for kept in (False, True)
    ]
    return nodes[0].finished, *medians


def main(aideml):
    table("Files", "Folders", "Start-up", "Discarded", "Kept")
    for files, folders in SHAPES:
        with scratch() as home:
            start, *gaps = measure(home, inputs.repository(home / "project", files, folders))
        row(f"{files:,}", str(folders), s(start), *map(ms, gaps))
