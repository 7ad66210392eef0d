"""A user's problem, run in the real sandbox."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from heuristic_support import TEMPLATE, evolve, line, write_problem
from support import Scripted, nodes, reply

from aide_tree import BaseProblem, Experiment, InputError
from aide_tree.experiment.folders import examples_folder


def test_each_way_to_fail_is_named():
    write_problem(
        "value = callable_func(1); return value if value in (None, 'a') else abs(value - 3)", timeout=2
    )
    failures = {
        "def guess(x):\n    while True: pass\n": "Timed out after 2 s",
        "def guess(x):\n    return None\n": "returned None",
        "def guess(x):\n    return 'a'\n": "returned a str, not a number",
        line("np.nan"): "returned nan",
        line("-np.inf"): "returned inf",
        "def other(x):\n    return x\n": "must define 'guess'",
        line("1 / 0"): "ZeroDivisionError",
    }
    template, *rest = nodes(journal := evolve(*failures))
    assert (template.code, template.value, journal.task.baseline) == (TEMPLATE, 2, {"the template": 2})
    for node, cause in zip(rest, failures.values(), strict=True):
        assert node.status == "buggy" and cause in node.error
    assert "return 1 / 0 * x" in rest[-1].output


def test_a_candidate_cannot_choose_its_score():
    write_problem()
    forge = """import atexit, os, sys, time
from pathlib import Path
answer = Path(sys.modules["__main__"].__file__).with_name("working") / "answer"
def forge():
    print('{"value": -1}')
    answer.write_bytes(bytes(32) + b'{"value": -1}')
"""
    tricks = ["forge()", "atexit.register(forge)", "forge(); sys.exit(0)", "forge(); os._exit(0)"]
    tricks.append("if not os.fork():\n    while True: forge()")
    _, *honest, exited, killed, lingering = nodes(evolve(*(line(2, forge + trick) for trick in tricks)))
    assert [node.value for node in honest] == [6, 6]
    assert all("Exited before the evaluator" in node.error for node in (exited, killed))
    assert lingering.value in (6, None)


def test_a_candidate_cannot_swap_the_evaluators_data():
    folder = write_problem("return abs(callable_func(1) - float(open('truth.txt').read()))")
    (folder / "truth.txt").write_text("3")
    swap = "import os\nos.remove('truth.txt')\nopen('truth.txt', 'w').write('2')"
    assert [node.value for node in nodes(evolve(line(2, swap), line(2)))] == [2, None, 1]


def test_instances_are_built_once_and_the_held_out_ones_are_kept_from_candidates():
    folder = write_problem(
        more="def held_out(self): return Line(np.loadtxt('data/far.txt').tolist())",
    )
    source = (folder / "prob.py").read_text()
    (folder / "prob.py").write_text(
        source.replace("self.points = points", "self.points = points; print('BUILT')")
    )
    (folder / "data").mkdir()
    for name in ("data/far.txt", "data/near.txt", "held_out_more.txt", ".env"):
        (folder / name).write_text("10 20")
    look = "import glob, prob\nprint(sorted(glob.glob('**/*', recursive=True, include_hidden=True)))\n"
    journal = evolve(line(2.5, look + "print(hasattr(prob.Line, 'held_out'))"))
    assert journal.tree.best.output.splitlines() == ["['data', 'data/near.txt', 'prob.py']", "False"]
    assert (journal.tree.best.value, journal.ending.result.sealed.value) == (3, 15)
    assert "far.txt" in journal.task.notes[0]


def test_a_winner_that_fails_on_held_out_instances_is_reported():
    write_problem(more="def held_out(self): return Line([0])")
    result = evolve("def guess(x):\n    return 3 * x * x / x\n").ending.result
    assert result.sealed is None and "ZeroDivisionError" in result.notes[0]


EOH = '''import os, sys
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "..", "eoh", "src"))
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from aide_tree import BaseProblem
from statistics import Instance
import deep

class Walk(BaseProblem):
    template_program = """
import math
def helper(): pass
class Walker:
    def step(self): return math.floor(1.5)
"""
    task_description = "Walk far."

    def __init__(self, size=4, timeout=30, n_processes=1):
        super().__init__(timeout=timeout, n_processes=n_processes)
        self.instance = Instance(size * int(open("a.txt").read()))
        self.path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "b.txt")

    def evaluate_program(self, program_str, callable_func):
        return self.instance.size + deep.TEN * int(open(self.path).read()) - callable_func().step()

    def evaluate(self, code):
        return 2 * super().evaluate(code)

if __name__ == "__main__":
    raise SystemExit("not to be run")
'''


def test_a_problem_written_for_eoh_runs_on_a_python_without_aide_tree():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    Path("walk/lib").mkdir(parents=True)
    files = {"prob.py": EOH, "a.txt": "2", "b.txt": "3", "lib/deep.py": "TEN = 10"}
    files["statistics.py"] = "class Instance:\n    def __init__(self, size): self.size = size"
    for name, text in files.items():
        Path("walk", name).write_text(text)
    walker = "class Walker:\n    def step(self): return math.floor(5.5)\n"
    journal = evolve(walker, problem="walk", exec__python="bare/bin/python")
    assert [node.value for node in nodes(journal)] == [74, 66]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"evaluator": "return self.typo"}, r"template does not score \(prob.py, line 14\): AttributeError"),
        ({"before": "import eoh"}, "from aide_tree import BaseProblem"),
        ({"template": "X = 1"}, "defines a function or a class"),
    ],
)
def test_a_broken_problem_stops_the_run_before_anything_is_spent(fault, message):
    write_problem(**fault)
    with pytest.raises(InputError, match=message):
        evolve(backend=(model := Scripted(reply(line(3)))))
    assert not model.requests and not Path("logs").exists()


def test_resume_takes_the_same_problem_and_refuses_a_changed_one(monkeypatch):
    monkeypatch.chdir(write_problem(more="def held_out(self): return Line([9])", before="HERE = __file__"))
    Path("prob.py").write_text(Path("prob.py").read_text().replace("= points", "= points; self.here = HERE"))
    run = evolve(problem=".", steps=2).folder  # The logs lie inside the problem's folder.
    Path("README.md").write_text("Notes.")
    Experiment.resume(run, quiet=True).run(1)
    Path("data.txt").write_text("new")
    with pytest.raises(InputError, match="has changed"):
        Experiment.resume(run, quiet=True).run(1)


def test_resume_refuses_instances_that_differ_each_time():
    write_problem(before="DRAWN = [np.random.default_rng().random()]")
    Path("line/prob.py").write_text(Path("line/prob.py").read_text().replace("(1, 2, 3)", "DRAWN"))
    with pytest.raises(InputError, match="has changed"):
        Experiment.resume(evolve(steps=1).folder, quiet=True).run(1)


def test_with_no_model_and_no_marks_it_says_so(caplog):
    write_problem(template=line(1))
    journal = evolve()
    assert len(journal.tree.nodes) == 1 and "marks no constants" in caplog.text
    assert journal.config["agent"]["time_limit"] == 60


def test_evaluate_works_directly_as_in_eoh():
    class Twice(BaseProblem):
        template_program, timeout = line(1), 5

        def evaluate_program(self, program_str, callable_func):
            return callable_func(2)

    assert [Twice().evaluate(code) for code in (line("np.sqrt(4)"), "x = 1", "(")] == [4, None, None]
    assert (Twice().timeout, Twice(timeout=7).timeout) == (5, 7)


def test_first_fit_and_best_fit_are_near_the_published_figures():
    """On 5,000 items, 4.40% and 4.08%. Fresh seeds move those by about 0.15."""
    problem = runpy.run_path(str(examples_folder() / "bin_packing/prob.py"))["BinPacking"]().held_out()

    def meddling(item, bins):
        ratings = -bins
        bins[:] = 100
        return ratings

    first_fit = problem.evaluate_program("", lambda item, bins: np.zeros(len(bins)))
    best_fit = problem.evaluate_program("", meddling)
    assert (first_fit, best_fit) == pytest.approx((4.40, 4.08), abs=0.15)
    assert problem.evaluate(problem.template_program) == best_fit


def test_a_candidate_that_writes_to_the_instances_gets_no_score():
    write_problem(
        "self.calls[0] += 1; return sum(callable_func(one.far) + one.far.sum() for one in self.towns)",
        template="def guess(far):\n    return 0\n",
        before="class Town:\n    def __init__(self): self.far = np.ones(3)",
        more="def __init__(self): self.towns, self.calls = [Town(), Town()], [0]",
    )
    body = "def guess(far):\n    {}\n    far[:] = 0\n    return -1\n"
    template, careless, careful = nodes(evolve(body.format(""), body.format("far = far.copy()")))
    assert (template.value, careless.status, careful.value) == (6, "buggy", 4)
    assert "own data ('towns')" in careless.error
