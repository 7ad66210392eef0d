"""Evaluations of a heuristic per second.

The warm sandbox, beside a spawned process for each candidate with no sandbox, which is EoH's way. Both are
sent the problem as a pickle and run one evaluation at a time, and they take turns, so that load hits both.
"""

import asyncio
import importlib
import multiprocessing
import statistics
import sys
import time

from aide_tree import config as configuration
from aide_tree.interpreter import LocalRunner
from aide_tree.tasks.heuristic.scorer import Scorer

from .plumbing import ROOT, ratio, row, scratch, table

ROUNDS = 9
SMALL = """from aide_tree import BaseProblem
{imports}
class Small(BaseProblem):
    template_program, task_description = "def f(x): return x", "Return little."
    def evaluate_program(self, program_str, callable_func): return callable_func(1)
PROBLEM = Small
"""
# EoH's own base class is quick to import, so the spawned side gets ours without the rest of the package.
BASE = (
    (ROOT / "aide_tree/tasks/heuristic/problem.py").read_text()
    + """
def send_score(problem, pipe):
    pipe.send(problem.evaluate(problem.template_program))
"""
)
PROBLEMS = {
    "Does nothing": SMALL.format(imports=""),
    "Does nothing, but imports SciPy": SMALL.format(imports="import scipy.optimize, scipy.spatial"),
    "Bin packing": (ROOT / "example_tasks/bin_packing/prob.py").read_text() + "PROBLEM = BinPacking",
}


def spawned(problem):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=sys.modules["base"].send_score, args=(problem, theirs))
    process.start()
    theirs.close()
    value = ours.recv()
    process.join()
    return value


async def measure(source, folder):
    """Median seconds for an evaluation, warm and spawned."""
    for side in ("warm", "spawned"):
        (folder / side).mkdir()
    (folder / "warm/prob.py").write_text(source)
    (folder / "spawned/prob.py").write_text(source.replace("from aide_tree import", "from base import"))
    (folder / "spawned/base.py").write_text(BASE)
    sys.path.insert(0, str(folder / "spawned"))
    sys.modules.pop("prob", None)
    problem = importlib.import_module("prob").PROBLEM()

    config = configuration.load({"problem": folder / "warm"})
    runner, warm, cold = LocalRunner(config.exec, folder / "jobs", []), [], []
    try:
        await runner.start()
        await (scorer := Scorer(config, runner, folder)).build()
        for _ in range(ROUNDS):
            began = time.perf_counter()
            evaluation = await scorer.score(scorer.template, "")
            between = time.perf_counter()
            assert spawned(problem) == evaluation.score.value
            warm.append(between - began)
            cold.append(time.perf_counter() - between)
    finally:
        await runner.close()
    return statistics.median(warm), statistics.median(cold)


def main(aideml):
    table("Evaluator", "Warm sandbox", "Spawned process", "Ratio")
    for name, source in PROBLEMS.items():
        with scratch() as folder:
            warm, cold = asyncio.run(measure(source, folder))
        row(name, f"{1 / warm:.1f}", f"{1 / cold:.1f}", ratio(cold, warm))
