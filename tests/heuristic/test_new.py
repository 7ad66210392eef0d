import os
from pathlib import Path

import pytest
from model_server import Failure, ModelServer, Truncated, in_turn
from support import aide, reply

from aide_tree.cli.arguments import parse
from aide_tree.errors import InputError
from aide_tree.experiment import solver
from aide_tree.experiment.folders import examples_folder
from aide_tree.llm import read_program
from aide_tree.render import render

TSP = examples_folder() / "tsp"
SOUND = """from aide_tree import BaseProblem

class Problem(BaseProblem):
    template_program = "def guess():\\n    return 1.0\\n"
    task_description = "Guess the number."

    def evaluate_program(self, program_str, callable_func):
        return abs(callable_func() - 7)
"""
CONSTANT = SOUND.replace("abs(callable_func() - 7)", "3.0")


def with_model(answers, *words):
    with ModelServer(in_turn(*answers)) as server:
        done = aide(*words, "agent.code.model=mock", env=server.env("openai"))
    return done, [seen.prompt for seen in server.requests]


def describe(answers, *words):
    return with_model(answers, "new", "problem", "mine", "--describe", "Shorter tours, {{ 7*7 }}", *words)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def test_a_new_problem_passes_its_check_and_its_smoke_test(monkeypatch):
    assert aide("new", "problem", "my problem").returncode == 0
    assert set(contents("my problem")) == {"prob.py", "instances.py", "README.md", "AGENTS.md", "CLAUDE.md"}
    monkeypatch.chdir("my problem")  # As AGENTS.md has it.
    checked = aide("check", ".", "exec.workers=1")
    assert checked.returncode == 0 and "discriminates" in checked.stdout
    smoke = aide("problem=.", "--smoke")
    assert smoke.returncode == 0 and "7 of 7 ran" in smoke.stdout and "Healthy" in smoke.stdout


def test_the_sample_that_the_model_is_shown_passes_too():
    write({"mine/prob.py": read_program(render("prompts/new_problem.md", one_file=True))[1]})
    assert aide("check", "problem=mine").returncode == 0


def test_nothing_is_overwritten():
    write({"mine/CLAUDE.md": "Mine."})
    done, prompts = describe([reply(SOUND)])
    for refused in (done, aide("new", "problem", "mine")):
        assert refused.returncode == 2 and "already has CLAUDE.md" in refused.stderr
    assert contents("mine") == {"CLAUDE.md": b"Mine."} and not prompts


def test_a_failed_check_gives_its_cause_and_fix():
    write({"mine/prob.py": CONSTANT})
    done = aide("check", "mine")
    assert done.returncode == 1
    assert "failed  discriminates" in done.stdout and "Fix: " in done.stdout and "Next" not in done.stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("check", "Name a problem's folder"),
        ("check nowhere", "no file or folder"),
        ("check .", "no prob.py"),
        ("data_dir=. --smoke", "--smoke tries a problem"),
        ("new problem mine --describe tours", "needs a model"),
        ("new problem mine --solver nowhere", "no file or folder"),
        ("new problem notes/mine", "a file is in the way"),
    ],
)
def test_bad_input(words, said):
    write({"notes": ""})
    done = aide(*words.split())
    assert done.returncode == 2 and said in done.stderr and done.stderr.count("\n") == 1
    assert not Path("mine").exists()


@pytest.mark.parametrize(
    "words",
    [
        "new",
        "new mine",
        "new problem",
        "new problem a b",
        "new problem a --describe",
        "new problem a --describe --solver b",
        "check a --smoke",
    ],
)
def test_bad_words(words):
    with pytest.raises(InputError):
        parse(words.split())


def test_a_model_repairs_its_problem_around_a_copy_of_the_solver():
    write({"theirs/tsp.py": (TSP / "solver/tsp.py").read_text(), "theirs/.env": "KEY=hunter2"})
    before, good = contents("theirs"), (TSP / "prob.py").read_text()
    # The first try writes to files that are not its own, which only the sandbox prevents.
    targets = [str(Path(name).absolute()) for name in ("theirs/tsp.py", "mine/AGENTS.md")]
    meddling = f"""import contextlib
for name in {targets}:
    with contextlib.suppress(OSError):
        open(name, "w").write("meddled")
{good.replace("tsp.solve(", "tsp.run(")}"""
    ignoring = good.replace('"next_city", checked', '"next_city", tsp.next_city')
    answers = [reply(meddling), Truncated("```python\nimport"), reply(ignoring), reply(good)]
    done, prompts = describe(answers, "--solver", "theirs", "agent.code.price=1/5")

    assert done.returncode == 0, done.stdout + done.stderr
    assert "def two_opt" in prompts[0] and "{{ 7*7 }}" in prompts[0] and "hunter2" not in "".join(prompts)
    assert "has no attribute 'run'" in prompts[1]
    assert "cut off" in prompts[2] and "has no attribute 'run'" in prompts[2]
    assert "Check: discriminates" in prompts[3] and "cut off" not in prompts[3]
    assert "$0.0080 (4,800 tokens in 4 calls)" in done.stdout
    made = contents("mine")
    assert set(made) == {"prob.py", "README.md", "AGENTS.md", "CLAUDE.md", "solver/tsp.py"}
    assert made["prob.py"] == good.encode() and made["AGENTS.md"] != b"meddled"
    assert contents("theirs") == before and made["solver/tsp.py"] == before["tsp.py"]


def test_repairs_are_bounded_and_the_last_try_is_left():
    done, prompts = describe([reply("import nothing_such\nprint(1)\n"), "Sorry.", "Sorry.", reply(CONSTANT)])
    assert done.returncode == 1 and len(prompts) == 4
    assert Path("mine/prob.py").read_text() == CONSTANT
    assert "failed  discriminates" in done.stdout.partition("Try 4 of 4")[2] and "Spent" in done.stdout


def test_handing_back_the_sample_or_leaving_out_the_solver_does_not_pass():
    sample = render("scaffold/prob.py.jinja", one_file=True)
    answers = [reply(sample), reply((TSP / "prob.py").read_text())]
    done, prompts = describe(answers, "--solver", "example_tasks/tsp/solver/tsp.py")
    assert done.returncode == 0 and "Check: subject" in prompts[1] and "Check: solver" in prompts[1]


def test_the_cost_limit_ends_the_repairs():
    done, prompts = describe([reply(CONSTANT)], "agent.code.price=0/100", "agent.cost_limit=0.11")
    assert done.returncode == 1 and len(prompts) == 1
    assert "agent.cost_limit=0.11" in done.stdout and "$0.0200 of $0.11" in done.stdout


def test_a_model_that_cannot_be_used_leaves_nothing():
    done, _ = describe([Failure(401, "Bad key")])
    assert done.returncode == 2 and not Path("mine").exists()


def test_secrets_are_not_copied_and_only_source_is_shown():
    private = [".env", ".git/config", "prod.env", "id_rsa", "tls.pem", "my_secrets.py", "api_key.txt"]
    foreign = ["env/pyvenv.cfg", "env/lib.py", "__pycache__/a.pyc", "logs/0-run/best_solution.py"]
    write({f"s/{name}": "x = 1" for name in [*private, *foreign, "settings.yaml", "tokenizer.py"]})
    write({"s/blob.py": bytes(range(256)) * 4, "s/old.py": "# Café crème, déjà vu".encode("cp1252")})
    write({"elsewhere.py": "x = 1"})
    Path("s/link.py").symlink_to(Path("elsewhere.py").absolute())
    os.mkfifo("s/pipe.py")
    files = solver.solver_files(Path("s"), [Path("s/logs").resolve()])
    assert set(files) == {"settings.yaml", "tokenizer.py", "blob.py", "old.py"}
    assert solver.sources(files, "") == {"old.py": "# Café crème, déjà vu", "tokenizer.py": "x = 1"}


def test_the_view_is_bounded_and_begins_with_what_the_description_names():
    write({f"pack/{name}.py": "x = 1\n" * 9000 for name in ["__init__", *"abcdefz"]})
    shown = solver.sources(solver.solver_files(Path("pack"), []), "Improve z.py")
    assert next(iter(shown)) == "pack/z.py" and sum(map(len, shown.values())) < solver.VIEW + 100
    with Path("pack/data.bin").open("wb") as file:
        file.truncate(solver.MOST_BYTES)
    with pytest.raises(InputError, match="100 MB"):
        solver.solver_files(Path("pack"), [])


def guesses(body):
    return [reply(f"def guess():\n    return {body.format(at)}\n") for at in range(2, 10)]


@pytest.mark.parametrize(
    ("problem", "answers", "said"),
    [
        (SOUND, guesses("{}"), "Healthy"),
        (SOUND, guesses("[][{}]"), "failed  candidates  0 of 8 ran. Commonest error: IndexError"),
        (SOUND, ["I would rather not."], "failed  replies"),
        (CONSTANT, guesses("{}"), "failed  variety"),
    ],
    ids=["sound", "crashing", "no code", "constant"],
)
def test_the_verdict_of_a_smoke_test(problem, answers, said):
    write({"mine/prob.py": problem})
    done, _ = with_model(answers, "problem=mine", "--smoke")
    assert said in done.stdout and done.returncode == (said != "Healthy")


def test_a_smoke_test_with_no_model_and_no_marks_is_not_healthy():
    write({"mine/prob.py": SOUND})
    done = aide("problem=mine", "--smoke")
    assert done.returncode == 1 and "Nothing but the template was tried" in done.stdout
