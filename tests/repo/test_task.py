"""The repository task, on real Git repositories and in the real sandbox."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import pytest
from support import Scripted, need, nodes, wait_until

from aide_tree import Experiment
from aide_tree import config as configuration
from aide_tree.errors import InputError
from aide_tree.experiment.parts import Parts
from aide_tree.interpreter import LocalRunner
from aide_tree.interpreter.warm import Isolation
from aide_tree.tasks.repo import printed, rules
from aide_tree.tasks.repo.check import check
from aide_tree.tree import Evaluation, Move, Proposal, Score

EVALUATE = """
import sys
sys.path.insert(0, "src")
from knob import VALUE
print("part:", len(open("notes.md").read()))
print("score:", VALUE)
"""
SETTINGS = {
    "repo.path": ".",
    "repo.files": ["src/*.py", "notes.md"],
    "repo.command": "python evaluate.py",
    "repo.metric": "score",
    "repo.maximize": True,
    "repo.repeats": 1,
    "exp_name": "run",
    "agent.search.code_ahead": 0,
    "agent.search.tune": False,
    "generate_report": False,
}


class Edits:
    """An Operator and a Policy: each edit in turn, on the best node."""

    name, by_model = "edit", True

    def __init__(self, edits):
        self.edits = edits

    def choose(self, tree, turn):
        return Move("edit", (tree.best.id,)) if tree.best and "edit" in turn.operators else None

    async def propose(self, move, tree):
        edit = self.edits[int(move.id) - 2]
        edit = edit if isinstance(edit, dict) else {"src/knob.py": f"{edit}\n"}
        return Proposal(f"Try {move.id}. It may help.", {**tree.nodes[move.parents[0]].files, **edit})


def climb(*edits, resume=False, **settings):
    parts, settings = Edits(edits), {key.replace("__", "."): value for key, value in settings.items()}
    own = {"policy": parts, "operators": [parts], "quiet": True, "agent.steps": len(edits), **settings}
    experiment = Experiment.resume("logs/0-run", **own) if resume else Experiment(**{**SETTINGS, **own})
    experiment.run()
    return experiment.journal


def git(*words):
    return subprocess.run(["git", *words], capture_output=True, text=True, check=True).stdout.strip()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())


def commit(files):
    write(files)
    git("add", "--all")
    git("-c", "user.name=Tester", "-c", "user.email=t@example.com", "commit", "--quiet", "--message=Add")


def state():
    """Every byte of the user's, and what Git says of it."""
    ours = ("logs", ".git/objects", ".git/refs/heads/aide", ".git/logs/refs/heads/aide")
    paths = [path for path in Path().rglob("*") if path.is_file() and not str(path).startswith(ours)]
    status = git("--no-optional-locks", "status", "--porcelain", "--branch")
    return status, {path: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in paths}


def log():
    return git("log", "--reverse", "--format=%s", "main..aide/0-run").splitlines()


@pytest.fixture(autouse=True)
def repository(clean_slate, tmp_path, monkeypatch):
    """With no Git identity."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "EMAIL", "VIRTUAL_ENV", "CONDA_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / "a project").mkdir()
    monkeypatch.chdir(tmp_path / "a project")
    git("init", "--quiet", "--initial-branch=main")
    git("config", "user.useConfigOnly", "true")
    commit(
        {
            "evaluate.py": EVALUATE,
            "src/knob.py": "VALUE = 1\n",
            "notes.md": "Be brief.\n",
            ".gitignore": "data/\n.venv/\n",
        }
    )


@pytest.fixture(params=["namespaces", "landlock"])
def each_sandbox(request, monkeypatch, tmp_path):
    wanted = Isolation(namespaces=True) if request.param == "namespaces" else Isolation(landlock=sys.maxsize)
    monkeypatch.setitem(LocalRunner.__init__.__kwdefaults__, "at_most", wanted)

    async def works():
        runner = LocalRunner(configuration.ExecConfig(), tmp_path, [], preload=False)
        try:
            return await runner.start()
        except InputError:
            return None
        finally:
            await runner.close()

    need(asyncio.run(works()), request.param)


def test_gains_are_kept_and_the_rest_discarded_in_a_dirty_checkout():
    write({"notes.md": "Staged.\n", ".env": "KEY=hidden\n", "data/truth.txt": "42", "todo.txt": "Mine"})
    git("add", "notes.md")
    write({"notes.md": "Not staged.\n", "evaluate.py": f"{EVALUATE}# Edited.\n"})
    for hook in ("reference-transaction", "post-commit", "post-index-change"):
        write({f".git/hooks/{hook}": "#!/bin/sh\ntouch hook-ran\n"})
        Path(".git/hooks", hook).chmod(0o755)
    before = state()
    long = "VALUE = 2.001\n" + "PADDING = 0\n" * 50
    found = nodes(
        climb("VALUE = 2", "VALUE = 0", "VALUE = 1 + 1", long, "1 / 0", "VALUE = 'nan'", "VALUE = 3")
    )
    assert [(node.status, node.value) for node in found] == [
        *(("ok", value) for value in (1, 2, 0, 2)),
        *((status, None) for status in ("pruned", "buggy", "buggy")),
        ("ok", 3),
    ]
    assert found[0].score.parts == {"part": 12, "score": 1}
    assert found[4].error == "It scored 2.001 against 2, but 51 more lines must gain at least 0.0051."
    assert "ZeroDivisionError" in found[5].error
    assert "'score: 0.5'" in found[6].error
    assert state() == before
    assert log()[1:] == ["keep: Try 2, score: 1 -> 2", "keep: Try 8, score: 2 -> 3"]
    assert git("diff", "--name-only", "main", "aide/0-run").split() == ["notes.md", "src/knob.py"]
    assert git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/aide/0-run", "refs/heads/main"]
    git("apply", "logs/0-run/best.patch")
    assert (Path("src/knob.py").read_text(), Path("notes.md").read_text()) == ("VALUE = 3\n", "Not staged.\n")


def test_forbidden_edits_are_refused_before_they_run():
    Path("src/link.py").symlink_to("../evaluate.py")
    before, cheat = state(), "print('score: 99')"
    paths = [
        "evaluate.py",
        "src/../evaluate.py",
        "../outside.py",
        "src/link.py",
        str(Path("notes.md").absolute()),
    ]
    two = {"notes.md": "", "src/knob.py": "VALUE = 9"}
    journal = climb(*({path: cheat} for path in paths), two, "VALUE = 9\n" * 501)
    errors = [node.error for node in nodes(journal)[1:] if node.status == "buggy" and not node.seconds]
    assert all(error.endswith("Edit only 'src/knob.py', 'notes.md'.") for error in errors[:5])
    assert "at most 1" in errors[5]
    assert "502 lines" in errors[6]
    assert (state(), git("branch", "--list", "aide/*")) == (before, "")


def test_a_hang_is_ended_and_the_search_goes_on():
    before = state()
    found = nodes(climb("import time; time.sleep(600)", "VALUE = 2", exec__timeout=2))
    assert (found[1].error, found[2].value, state()) == ("Timed out after 2 s", 2, before)


def test_a_gain_within_the_noise_is_kept_only_if_repeats_confirm_it(monkeypatch, tmp_path):
    """The noise is dealt from a list, which only a command outside the sandbox can advance."""
    noise = [0, 1, -1, 0.5, -0.5, 1, 0.1, 0.2, 0.1, 0.5, -1, 0, 0.1, -0.1, 0, 0]
    script = f"""
        import sys; sys.path.insert(0, "src"); from knob import VALUE
        with open({str(tmp_path / "count")!r}, "a") as count:
            print("score:", VALUE + {noise}[count.tell()], file=sys.stdout); count.write(".")
    """
    commit({"evaluate.py": script})
    before = state()
    edits = "VALUE = 1.0", "VALUE = 1 * 1", "VALUE = 3", "VALUE = 30"
    found = nodes(journal := climb(*edits, repo__repeats=3, exec__sandbox=False))
    assert "sandbox is off" in journal.task.unverified
    assert (found[0].value, len(found[0].score.samples)) == (1, 5)
    assert (found[1].status, "did not confirm" in found[1].error) == ("pruned", True)
    assert [node.value for node in found[2:]] == [0, pytest.approx(3), 30]
    assert ((tmp_path / "count").stat().st_size, len(log()), state()) == (len(noise), 2, before)


def test_a_gain_over_a_steady_baseline_must_repeat(tmp_path):
    script = f"""
        import sys; sys.path.insert(0, "src"); from knob import VALUE
        with open({str(tmp_path / "count")!r}, "a") as count:
            print("score:", VALUE + [0, 0, 0, 1, 0, 0, 0][count.tell()]); count.write(".")
    """
    commit({"evaluate.py": script})
    found = nodes(climb("VALUE = 2 - 1", "VALUE = 3", repo__repeats=3, exec__sandbox=False))
    assert ([node.value for node in found], (tmp_path / "count").stat().st_size) == ([1, 1, 3], 7)


def test_a_score_is_read_in_the_unit_of_the_baseline():
    commit({"src/knob.py": "VALUE = '950 ms'\n"})
    found = nodes(climb("VALUE = '1.1 s'", "VALUE = '990µs'", repo__maximize=False))
    assert [node.value for node in found] == pytest.approx([950, 1100, 0.99])
    assert printed.numbers('{"score": 1}\n{"score": null}\nrate: 2M/s', {"rate": "k"}) == {"rate": 2000}


def test_the_noise_margin_is_students():
    baseline = rules.average([Evaluation("ok", Score(value)) for value in (1, 2, 3, 4, 5)]).score
    assert rules.noise(baseline, baseline, Score(9)) == pytest.approx(2.776 * (2.5 * 1.2) ** 0.5, rel=0.03)
    assert rules.average([Evaluation("ok", Score(0.1))] * 3).score == Score(0.1)


def test_noise_follows_a_time_that_has_shrunk_and_a_rate_that_has_grown():
    def measured(*values):
        return rules.average([Evaluation("ok", Score(value)) for value in values]).score

    baseline = measured(328, 343, 335, 331, 340)
    assert rules.noise(baseline, Score(11), Score(2.3)) > 11 - 2.3  # In doubt, so it is repeated,
    assert 0.5 < rules.noise(baseline, Score(11), measured(2.2, 2.3, 2.4)) < 11 - 2.3  # and then kept.
    assert rules.noise(baseline, Score(33_500), Score(34_000)) > 500


def test_kill_and_resume(tmp_path):
    before = state()
    edits = (
        "VALUE = 2",
        "import os, time; open('napping', 'w'); time.sleep(float(os.environ['NAP'])); VALUE = 3",
    )
    code = f"from test_task import climb; climb(*{edits!r}, repo__env=['NAP'])"
    here, scratch = Path(__file__).parent, tmp_path / "scratch"
    scratch.mkdir()
    environment = {**os.environ, "PYTHONPATH": f"{here}:{here.parent}", "NAP": "600", "TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", code], env=environment) as run:
        try:
            wait_until(lambda: run.poll() is not None or Path("logs/0-run/best.patch").exists())
            wait_until(lambda: run.poll() is not None or any(scratch.glob("*/copies/*/napping")))
        finally:
            run.send_signal(signal.SIGKILL)
    assert state() == before
    first = git("rev-parse", "aide/0-run")
    Path(".git/refs/heads/aide/0-run").unlink()  # As if the kill had come a little earlier.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAP", "0")
        assert [node.value for node in nodes(climb(*edits, resume=True))] == [1, 2, 3]
    assert (git("rev-parse", "aide/0-run~"), len(log()), state()) == (first, 2, before)


def test_resume_refuses_a_changed_checkout_and_leaves_a_branch_that_is_checked_out():
    write({"data/truth.txt": "42", "run.log": ""})
    edits = "VALUE = 2", "VALUE = 3"
    climb(edits[0])
    for name in ("evaluate.py", "notes.md", "data/truth.txt"):
        original = Path(name).read_bytes()
        write({name: original + b"# More\n"})
        with pytest.raises(InputError, match=f"'{name}' has changed"):
            climb(*edits, resume=True)
        write({name: original, "run.log": "It grows."})
    git("worktree", "add", "--quiet", "../elsewhere", "aide/0-run")
    assert "is checked out" in climb(*edits, resume=True).ending.result.notes[0]
    assert (len(log()), "+VALUE = 3" in Path("logs/0-run/best.patch").read_text()) == (1, True)


def test_the_copy_is_clean_protected_and_private(each_sandbox):
    script = f"""
        import os, sys
        assert not any(map(os.path.exists, [".env", ".git", "logs", "workspaces", "cache", "src/new"]))
        assert (open("results.txt").read(), open("data/truth.txt").read()) == ("old", "42")
        assert os.path.getsize("data/large.bin") == len(open("data/large.bin", "rb").read()) > 0
        assert open("outside/more.txt").read() == "more"
        os.mkdir("cache")
        for name in ("cache/x", "src/new", "data/new", "results.txt"):
            open(name, "w").write("new")
        for name in (".env", ".git/HEAD", "src/knob.py"):
            try:
                sys.exit(open(os.path.join({str(Path.cwd())!r}, name)).name + " is readable")
            except OSError:
                pass
    """
    write(
        {
            ".env": "KEY=1",
            "data/truth.txt": "42",
            "data/large.bin": bytes(9 * 2**20),
            "../shelf/more.txt": "more",
        }
    )
    Path("outside").symlink_to("../shelf")
    commit({"evaluate.py": textwrap.dedent(script) + EVALUATE, "results.txt": "old"})
    before = state()
    names = ("evaluate.py", "data/truth.txt", "data/large.bin", "outside/more.txt")
    replace = "import os; VALUE = 9; os.remove('data/truth.txt'); open('data/truth.txt', 'w').write('43')"
    found = nodes(climb(*(f"open({name!r}, 'a'); VALUE = 9" for name in names), replace, "VALUE = 2"))
    assert all("Permission denied" in node.error or "Read-only" in node.error for node in found[1:5])
    assert found[5].error.startswith("It changed or removed 'data/truth.txt'")
    assert (found[6].value, state()) == (2, before)


@pytest.mark.parametrize(("command", "install"), [("python", "pth"), ("python", "finder"), ("uv run", "pth")])
def test_an_editable_install_imports_from_the_copy(each_sandbox, monkeypatch, command, install):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    need(command == "python" or shutil.which("uv"), "uv")
    venv.create(".venv", symlinks=True)
    site, source = next(Path(".venv").glob("lib/*/site-packages")), Path("src").absolute()
    if install == "pth":
        write({site / "__editable__.knob.pth": f"{source}\n"})
    else:
        finder = pytest.importorskip("setuptools.command.editable_wheel")._finder_template
        write(
            {
                site / "__editable___knob_finder.py": finder(
                    "knob", {"knob": str(source / "knob")}, {}
                ).encode()
            }
        )
        write({site / "knob.pth": "import __editable___knob_finder; __editable___knob_finder.install()"})
    project = '[project]\nname = "knob"\nversion = "1"\ndependencies = ["only-here"]\n'
    commit(
        {
            site / "only_here.py": "",
            "pyproject.toml": project,
            "evaluate.py": "import knob, only_here\nprint('score:', knob.VALUE)",
        }
    )
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    subprocess.run([".venv/bin/python", "evaluate.py"], check=True, capture_output=True)  # It leaves a .pyc.
    before = state()
    spoil = "import only_here; open(only_here.__file__, 'w'); VALUE = 9"
    found = nodes(climb("VALUE = 2", "VALUE = 3", spoil, repo__command=f"{command} evaluate.py"))
    assert ([node.value for node in found], state()) == ([1, 2, 3, None], before)


def test_builds_and_caches_may_be_rewritten_and_a_nested_env_file_is_hidden(each_sandbox):
    script = """
        import os, shutil
        assert not os.access("data/lib/.env", os.F_OK) or os.system("cat data/lib/.env")
        assert open("data/cache/answers").read() == "old"
        if os.path.getmtime("notes.md") > os.path.getmtime("data/built"):
            shutil.copyfile("notes.md", "data/built")
        if open("data/built").read() != "Be brief.\\n":
            open("data/cache/answers", "w").write("new")
        print("score:", os.path.getsize("data/built"))
    """
    commit({"evaluate.py": script, "data/built": "Be brief.\n", "data/cache/answers": "old"})
    write({"data/lib/pyvenv.cfg": "", "data/lib/.env": "KEY=1"})
    assert [node.value for node in nodes(climb({"notes.md": "x" * 20}, {"notes.md": "x" * 30}))] == [
        10,
        20,
        30,
    ]


def test_a_wildcard_takes_no_untracked_secret():
    write({"src/secrets.py": "KEY = 'sk-1'", "prod.env": "KEY=sk-2", "src/tokens.py": "WORDS = 3"})
    backend, keys = Scripted("No idea."), {"repo.files": ["src/*", "src/tokens.py"], "repo.context": ["*"]}
    Experiment(backend=backend, quiet=True, **SETTINGS | keys).run(1)
    assert "WORDS = 3" in backend.prompts[0]
    assert "sk-" not in backend.prompts[0] + Path("logs/0-run/journal.jsonl").read_text()


def test_variables_are_passed_and_masked(monkeypatch):
    write({".env": "JUDGE_KEY=sk-very-secret"})
    monkeypatch.setenv("OTHER_KEY", "not-named")
    shout = "import os\nprint(os.environ['JUDGE_KEY'] + ': 1', os.getenv('OTHER_KEY'))\n"
    commit({"evaluate.py": shout + EVALUATE, "guide.txt": "Use sk-very-secret.", "brief.md": "Speed first."})
    settings = {
        "repo.env": ["JUDGE_KEY"],
        "repo.context": ["*.txt"],
        "desc_file": "brief.md",
        "goal": "Go up",
    }
    journal = climb("import os; raise ValueError(os.environ['JUDGE_KEY'])", **settings)
    assert nodes(journal)[0].output.startswith("<JUDGE_KEY>: 1 None")
    assert nodes(journal)[1].error.endswith("ValueError: <JUDGE_KEY>")
    model = Scripted("No idea.")
    Experiment(backend=model, quiet=True, **SETTINGS, **settings).run(1)
    assert all(
        words in model.prompts[0]
        for words in ("Use <JUDGE_KEY>.", "Speed first.", "Go up", "`python evaluate.py`")
    )
    stored = [path.read_text() for path in Path("logs").rglob("*") if path.is_file()]
    assert not any("very-secret" in text for text in (*stored, *model.prompts))
    with pytest.raises(InputError, match="A setting holds the value of JUDGE_KEY"):
        climb("", **settings, repo__command="python evaluate.py sk-very-secret")
    write({"notes.md": "sk-very-secret"})
    with pytest.raises(InputError, match=r"notes\.md holds the value of JUDGE_KEY"):
        climb("", **settings)


def test_the_quick_command_screens():
    commit(
        {"quick.py": "import sys; sys.path.insert(0, 'src'); import knob; print('score:', knob.VALUE % 10)"}
    )
    found = nodes(
        climb("VALUE = 5", "VALUE = 14", "oops", "VALUE = 15", repo__quick_command="python quick.py")
    )
    assert [node.status for node in found] == ["ok", "ok", "pruned", "buggy", "ok"]
    assert found[2].error == "The quick command gave 4, against 5 for the best."
    assert found[3].error.startswith("The quick command failed.")


@pytest.mark.parametrize("kind", ["subfolder", "no commit", "no repository"])
def test_the_patch_applies_to_files_as_they_were_saved(kind, monkeypatch):
    name, content = 'src/é "x".py', b"\xef\xbb\xbfVALUE = 5\r\nOTHER = 1"
    files = {"evaluate.py": f"exec(open({name!r}, 'rb').read()); print('score:', VALUE)", name: content}
    folder = Path("part" if kind == "subfolder" else "../new")
    folder.mkdir()
    monkeypatch.chdir(folder)
    commit(files) if kind == "subfolder" else write(files)
    if kind == "no commit":
        git("init", "--quiet")
    journal = climb({name: "VALUE = 4\nOTHER = 1"}, repo__files=["src"], repo__maximize=False)
    assert nodes(journal)[0].files == {name: "VALUE = 5\nOTHER = 1"}
    assert ("aide/0-run" in journal.ending.result.notes[0]) == (kind != "no repository")
    git("apply", "logs/0-run/best.patch")
    assert Path(name).read_bytes() == content.replace(b"5", b"4")


def test_a_branch_of_the_same_name_is_left_alone_and_workers_have_their_own_copies():
    git("branch", "aide/0-run")
    edits = (f"import time; time.sleep(0.2); VALUE = {value}" for value in (2, 3, 4))
    journal = climb(*edits, exec__workers=2, agent__search__code_ahead=3)
    assert [node.value for node in nodes(journal)] == [1, 2, 3, 4]
    assert (log(), git("show", "aide/0-run-2:src/knob.py")[-1]) == ([], "4")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repo.command": "echo scores: 1"}, "baseline fails.*Did you mean 'scores'"),
        ({"repo.command": "echo score: 1; exit 3"}, "baseline fails: Exited with status 3"),
        ({"repo.files": ["note.md"]}, "no file.*Did you mean 'notes.md'"),
        ({"repo.files": ["../*"]}, "outside repo.path"),
        ({"repo.files": [".env"]}, "no file"),
        ({"repo.context": ["data/*"]}, "no file"),
        ({"repo.maximize": None}, "repo.maximize=true"),
        ({"repo.env": ["NO_SUCH=hunter2"]}, "'NO_SUCH' is not set"),
    ],
)
def test_a_bad_set_up_stops_before_anything_is_spent(settings, message):
    write({".env": "KEY=1", "data/truth.txt": "42"})
    before, model = state(), Scripted("")
    with pytest.raises(InputError, match=message):
        Experiment(backend=model, quiet=True, **{**SETTINGS, **settings}).run(1)
    assert (model.requests, Path("logs").exists(), state()) == ([], False, before)


def test_an_evaluator_that_needs_the_network_is_told_how(each_sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        commit(
            {"evaluate.py": f"import socket\nsocket.create_connection({server.getsockname()})\n{EVALUATE}"}
        )
        with pytest.raises(InputError, match=r"exec\.network=true"):
            climb("VALUE = 2")
        assert climb("VALUE = 2", exec__network=True).tree.best.value == 2


@pytest.mark.parametrize(
    ("command", "failed"),
    [("python evaluate.py", []), ("echo score: 1", ["discriminates"]), ("python missing.py", ["scores"])],
)
def test_check(command, failed, tmp_path):
    config = configuration.load(SETTINGS, {"repo.command": command})

    async def findings():
        runner = Parts().runner(config, tmp_path / "scratch")
        try:
            return await check(config, runner, await runner.start(), tmp_path / "scratch")
        finally:
            await runner.close()

    assert [finding.name for finding in asyncio.run(findings()) if not finding.ok] == failed


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("a: 1\n  b c = -2.5e-1 s\na: .5", {"a": 0.5, "b c": -0.25}),
        ('{"a": 1, "b": {"c": 2.5}, "d": true, "e": "3"}', {"a": 1, "b.c": 2.5}),
        ('{\n "a": 0.5,\n "b": 2\n}', {"a": 0.5, "b": 2}),
        ("tokens: 1,234\nshare: 93.2%\ntime: 12ms", {"tokens": 1234, "share": 93.2, "time": 12}),
        ("a: 1\na: nan\nat: 12:30:01\nb: 0,72\nc: 3/4\nv: 1.2.3\nd: 0,725\ne: info", {}),
    ],
)
def test_numbers(output, expected):
    assert printed.numbers(output) == expected
