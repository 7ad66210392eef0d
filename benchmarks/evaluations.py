"""Evaluations of a heuristic per second: python benchmarks/evaluations.py

The warm sandbox, beside a spawned process for each candidate with no sandbox, which is EoH's way. Both are
sent the problem as a pickle and run one evaluation at a time, and they take turns, so that load hits both.
"""

import importlib
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 15
SMALL = """from aide_tree import BaseProblem
{imports}
class Small(BaseProblem):
    template_program, task_description = "def f(x): return x", "Return little."
    def evaluate_program(self, program_str, callable_func): return callable_func(1)
PROBLEM = Small
"""
# EoH's own base class is quick to import, so the spawned side gets ours without the rest of the package.
BASE = Path(__file__).parents[1] / "aide_tree/tasks/heuristic/problem.py"
PROBLEMS = {
    "Does nothing": SMALL.format(imports=""),
    "Does nothing, but imports SciPy": SMALL.format(imports="import scipy.optimize, scipy.spatial"),
    "Bin packing": (BASE.parents[3] / "example_tasks/bin_packing/prob.py").read_text()
    + "PROBLEM = BinPacking",
}


def send_score(problem, pipe):
    pipe.send(problem.evaluate(problem.template_program))


def spawned(problem):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=send_score, args=(problem, theirs))
    process.start()
    theirs.close()
    value = ours.recv()
    process.join()
    return value


async def measure(source, folder):
    """Median seconds for an evaluation, warm and spawned."""
    from aide_tree import config as configuration
    from aide_tree.interpreter import LocalRunner
    from aide_tree.tasks.heuristic.scorer import Scorer

    for side in ("warm", "spawned"):
        (folder / side).mkdir()
    (folder / "warm/prob.py").write_text(source)
    (folder / "spawned/prob.py").write_text(source.replace("from aide_tree import", "from base import"))
    (folder / "spawned/base.py").write_text(BASE.read_text())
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


if __name__ == "__main__":
    import asyncio  # Here, because every spawned process imports this file.

    print("| Evaluator | Warm sandbox | Spawned process | Ratio |\n|---|---|---|---|")
    for name, source in PROBLEMS.items():
        with tempfile.TemporaryDirectory() as folder:
            warm, cold = asyncio.run(measure(source, Path(folder)))
        print(f"| {name} | {1 / warm:.1f} | {1 / cold:.1f} | {cold / warm:.1f} |", flush=True)
