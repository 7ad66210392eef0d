"""How busy the driver keeps 64 workers under Ray: python benchmarks/slots.py [MEAN_SECONDS ...]

A real run on house_prices: engine, journal, views, five folds, the referee, Ray and the sandbox. Only the
scripts are idle: each sleeps for 0.5 to 1.5 times the mean, and hands in the sample submission. A worker is
busy while its script sleeps, by the script's own clock, so all else counts against the driver.
"""

import os
import sys
import tempfile
from pathlib import Path

from aide_tree import Experiment
from aide_tree.config import ExecConfig
from aide_tree.interpreter.cluster.runner import RayRunner
from aide_tree.tree import Move, Proposal

WORKERS, NODES = 64, 128
SCRIPT = """import random, shutil, time, zlib
began = time.time()
fold = zlib.crc32(open("input/test.csv", "rb").read())
time.sleep({mean} * random.Random(fold + {node}).uniform(0.5, 1.5))
print(began, time.time())
shutil.copyfile("input/sample_submission.csv", "working/submission.csv")
"""


class Sleepers:
    """A policy and an operator that need no model, so that only idle workers set the pace."""

    name, by_model = "sleep", False

    def __init__(self, mean):
        self.mean = mean

    def choose(self, tree, turn):
        return Move(self.name) if self.name in turn.operators else None

    async def propose(self, move, tree):
        return Proposal("Sleep.", {"solution.py": SCRIPT.format(mean=self.mean, node=move.id)})


class Timed(RayRunner):
    def __init__(self):
        super().__init__(ExecConfig(workers=WORKERS), [])
        self.spans = []

    async def run(self, job):
        outcome = await super().run(job)
        assert not outcome.error, outcome.output
        if "final fit" not in job.label:
            self.spans.append(tuple(map(float, outcome.output.split())))
        return outcome


def measure(mean, folder):
    """Jobs, seconds and the busy share, from the first job's start to the last one's: while there is work."""
    sleepers, runner = Sleepers(mean), Timed()
    Experiment(
        "example_tasks/house_prices", "Predict the price", "RMSLE",
        agent={"portfolio": False, "search": {"prune": False}},
        log_dir=folder / "logs", workspace_dir=folder / "work",
        policy=sleepers, operators=[sleepers], runner=runner, quiet=True,
    ).run(NODES)  # fmt: skip
    assert len(runner.spans) == 5 * NODES
    first, last = min(runner.spans)[0], max(runner.spans)[0]
    busy = sum(min(ended, last) - began for began, ended in runner.spans)
    return len(runner.spans), last - first, busy / (WORKERS * (last - first))


def main():
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL", "RAY_ADDRESS"))]:
        del os.environ[name]  # No model, and one machine's clock.
    print("| Mean job | Jobs | Measured for | Busy |\n|---|---|---|---|")
    for mean in map(float, sys.argv[1:] or (10, 3, 1)):
        with tempfile.TemporaryDirectory() as folder:
            jobs, seconds, share = measure(mean, Path(folder))
        print(f"| {mean:g} s | {jobs} | {seconds:.0f} s | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main()
