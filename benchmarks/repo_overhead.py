"""What one experiment costs beyond its command, by repository size: python benchmarks/repo_overhead.py"""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from aide_tree import Experiment
from aide_tree.config import ExecConfig
from aide_tree.interpreter import LocalRunner
from aide_tree.interpreter.warm import Isolation
from aide_tree.tree import Move, Proposal

STEPS = 60
KEEP_EVERY = 5
SHAPES = [(100, 10), (10_000, 500), (10_000, 1)]  # Files, and the folders that they lie in.
SANDBOXES = {
    "Namespaces and Landlock": Isolation(True, sys.maxsize),
    "Landlock": Isolation(False, sys.maxsize),
}


class Steps:
    """A policy and an operator that take no time."""

    name, by_model = "step", True

    def choose(self, tree, turn):
        return Move("step", (tree.best.id,)) if tree.best and "step" in turn.operators else None

    async def propose(self, move, tree):
        number = int(move.id)
        return Proposal("Step.", {"score.txt": f"score: {-number if number % KEEP_EVERY else number}\n"})


def repository(root, files, folders):
    for number in range(files):
        path = root / f"package{number % folders // 25}" / f"module{number % folders}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"NUMBER = {number}\n" * 200)
    (root / "score.txt").write_text("score: 0\n")
    for words in (
        "init -q",
        "add .",
        "-c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm All",
    ):
        subprocess.run(["git", *words.split()], cwd=root, check=True)


def measure(root, isolation):
    """Seconds to the first node, then from node to node: engine, journal, views, sandbox, copy and commit."""
    steps = Steps()
    runner = LocalRunner(ExecConfig(workers=1), root.with_name("jobs"), [], at_most=isolation, preload=False)
    repo = {
        "path": root,
        "files": ["score.txt"],
        "command": "cat score.txt",
        "metric": "score",
        "maximize": True,
    }
    agent = {"search": {"code_ahead": 0, "tune": False}}
    experiment = Experiment(
        repo=repo, agent=agent, log_dir=root / "logs", workspace_dir=root.with_name("work"),
        policy=steps, operators=[steps], runner=runner, quiet=True,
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


def main():
    print("| Files | Folders | Sandbox | Start-up | Discarded | Kept |\n|---|---|---|---|---|---|")
    for files, folders in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            repository(root := Path(folder, "project"), files, folders)
            for name, isolation in SANDBOXES.items():
                start, *gaps = measure(root, isolation)
                times = " | ".join(f"{1000 * seconds:.0f} ms" for seconds in gaps)
                print(f"| {files:,} | {folders} | {name} | {start:.1f} s | {times} |", flush=True)


if __name__ == "__main__":
    main()
