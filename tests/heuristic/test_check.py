"""What is found out about a problem with no model."""

import ast
import asyncio
from pathlib import Path

import pytest
from heuristic_support import DISTANCE, write_problem

from aide_tree import config as configuration
from aide_tree.experiment.parts import Parts
from aide_tree.tasks.heuristic.check import check
from aide_tree.tasks.heuristic.variants import degraded


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """Checks a folder, on one runner for all the tests."""
    workspace = tmp_path_factory.mktemp("workspace")
    with asyncio.Runner() as loop:
        runner = Parts().runner(configuration.load(), workspace)
        machine = loop.run(runner.start())
        yield lambda folder: loop.run(
            check(configuration.load({"problem": folder}), runner, machine, workspace)
        )
        loop.run(runner.close())


def test_a_sound_problem_passes(checked):
    findings = checked(write_problem(more="def held_out(self): return Line([10])"))
    assert [found.name for found in findings if found.ok] == [
        *("loads", "scores", "repeats", "discriminates", "speed", "held out")
    ]
    assert "scores 12" in findings[1].text and "scores 20" in findings[-1].text


@pytest.mark.parametrize(
    "template",
    [
        "def guess(x):\n    return [x, 1][0]",
        "def guess(x):\n    return x",
        "class Guess(float):\n    def __new__(cls, x):\n        return min(x, 2)",
    ],
)
def test_any_shape_of_template_is_varied(checked, template):
    findings = checked(write_problem(template=template))
    assert all(found.ok for found in findings) and findings[3].text.startswith("With `")


@pytest.mark.parametrize(
    ("fault", "name", "cause"),
    [
        ({"evaluator": "callable_func(1); return 1.0"}, "discriminates", "as the template does"),
        ({"evaluator": f"{DISTANCE} + np.random.rand()"}, "repeats", "noisy"),
        ({"evaluator": f"{DISTANCE} + time.time()"}, "repeats", "noisy"),
        ({"evaluator": "return 1 / 0"}, "scores", "(prob.py, line 14): ZeroDivisionError"),
        ({"evaluator": "os.abort()"}, "scores", "SIGABRT"),
        ({"evaluator": "pass"}, "scores", "returned None"),
        ({"evaluator": f"time.sleep(1.01); {DISTANCE}", "timeout": 3}, "speed", "of the 3 allowed"),
        ({"evaluator": "time.sleep(9)", "timeout": 0.3}, "scores", "Timed out"),
        ({"before": "def ("}, "loads", "(prob.py, line 4): SyntaxError"),
        ({"before": "class Other(BaseProblem): template_program = 'x'"}, "loads", "PROBLEM = Line"),
        ({"more": "task_description = ''"}, "loads", "must set the string task_description"),
        ({"more": "def __init__(self): self.rule = lambda: 0"}, "loads", "must pickle"),
        ({"more": "def __init__(self, size): pass"}, "loads", "argument: 'size'"),
        ({"more": "def held_out(self): return [1]"}, "loads", "must return a BaseProblem"),
        ({"more": "def held_out(self): return Line([None])"}, "held out", "TypeError"),
        ({"more": "def __init__(self): self.points = [time.time()]"}, "repeats", "made anew"),
    ],
)
def test_a_fault_is_one_finding_with_its_cause_and_a_fix(checked, fault, name, cause):
    (failed,) = [found for found in checked(write_problem(**fault)) if not found.ok]
    assert failed.name == name and cause in failed.text and failed.fix


def test_a_folder_with_no_problem_is_a_finding_too(checked):
    (found,) = checked(Path.cwd())
    assert not found.ok and "no prob.py" in found.text


def test_variants_are_python_even_after_accents():
    template = 'def f(é, b):\n    """À."""\n    if é < 2: b = max(é, b) + 1.5\n    return (\n b, é)\n'
    variants = [ast.dump(ast.parse(code)) for _, code in degraded(template, 50)]
    assert len({ast.dump(ast.parse(template)), *variants}) == len(variants) + 1 == 11
