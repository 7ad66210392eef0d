"""Policies on a real repository, whose score is the number of good words in two files."""

import csv
import shlex
import subprocess
from pathlib import Path

import pytest
from support import Scripted, nodes, script, search

from aide_tree import Experiment
from aide_tree.operators.subject import FILES_LENGTH
from aide_tree.views.terminal import print_ending

EVALUATE = """
a, b = (text.count("good") - text.count("bad") for text in (open("a.md").read(), open("b.md").read()))
print(f"part_a: {a}\\npart_b: {b}\\nscore: {a + b}")
"""
FILES = {"a.md": "# A\r\n```\r\nfirst\r\n```\r\nend of a", "b.md": "# B\ngood\nend of b\n"}


def git(*words):
    command = ["git", "-C", "repo", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words]
    subprocess.run(command, check=True, capture_output=True)


def add(word, name="a"):
    end = f"end of {name}"
    return f"Add {word}.\n\n{name}.md\n<<<<<<< SEARCH\n{end}\n=======\n{word}\n{end}\n>>>>>>> REPLACE"


def run(*replies, steps=None, files=FILES, **settings):
    Path("repo").mkdir()
    for name, text in {"evaluate.py": EVALUATE, **files}.items():
        Path("repo", name).write_bytes(text.encode())
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    keys = {"path": "repo", "files": list(files), "command": "python evaluate.py", "metric": "score"}
    settings = {
        "repo": {**keys, "maximize": True, "repeats": 1},
        **{key.replace("__", "."): value for key, value in settings.items()},
    }
    backend = Scripted(*replies)
    experiment = Experiment(goal="More good words", backend=backend, quiet=True, **settings)
    experiment.run(steps or len(replies))
    return experiment.journal, backend.prompts


def test_it_keeps_discards_remembers_and_hands_over(capsys):
    forbidden = "Cheat.\n\nevaluate.py\n```\nprint('score: 99')\n```"
    journal, prompts = run(add("bad"), add("good"), forbidden, add("=so-so"), add("good", "b"))
    assert [node.parents for node in nodes(journal)] == [(), ("1",), ("1",), ("3",), ("3",), ("3",)]
    with (journal.folder / "results.tsv").open() as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert header == ["experiment_id", "decision", "old_score", "new_score", "file_modified", "description"]
    assert [row[:5] for row in rows] == [
        ["1", "baseline", "", "1.0", ""],
        ["2", "discard", "1.0", "0.0", "a.md"],
        ["3", "keep", "1.0", "2.0", "a.md"],
        ["4", "discard", "2.0", "", "evaluate.py"],
        ["5", "discard", "2.0", "2.0", "a.md"],
        ["6", "keep", "2.0", "3.0", "b.md"],
    ]
    for recalled in (
        "Discarded (a.md): Add bad.",
        "Kept (a.md): Add good.",
        "part_a 0 -> 1",
        "may not be changed",
    ):
        assert recalled in prompts[4]
    assert "part_a: 1, part_b: 1" in prompts[4]

    print_ending(journal)
    report = (journal.folder / "report.md").read_text()
    for text in (report, capsys.readouterr().out):
        assert "best.patch" in text and f"aide/{journal.folder.name}" in text and "best_solution" not in text
    assert not (journal.folder / "best_solution.py").exists()
    commands = [shlex.split(line) for line in report.splitlines() if line.startswith("    git ")]
    commits, _ = (subprocess.check_output(command, text=True) for command in commands)
    assert commits.count("keep: Add good") == 2
    assert Path("repo/a.md").read_bytes().decode() == FILES["a.md"].replace("end", "good\r\nend")


@pytest.mark.parametrize("policy", ["adaptive", "greedy", "evolve", "linear", "critic"])
def test_every_policy_edits_a_repository(policy):
    def answer(request):
        if request.schema:
            return '{"verdict": "refine", "directive": "Go on.", "node": null}'
        return add(f"good {request.topic}")

    settings = {"agent__search__policy": policy, "agent__search__num_drafts": 2, "generate_report": False}
    journal, prompts = run(answer, steps=7, **settings)
    assert [node.status for node in nodes(journal)] == ["ok"] * 8
    assert journal.tree.best.value > journal.tree.nodes["1"].value
    assert all("end of b" in prompt and "script" not in prompt.lower() for prompt in prompts)


def test_a_fix_leaves_the_forbidden_file_behind():
    replies = "Cheat.\nevaluate.py\n```\nprint(1)\n```", add("good")
    journal, _ = run(*replies, agent__search__policy="linear")
    assert (journal.tree.best.operator, journal.tree.best.value) == ("debug", 2)


def test_files_that_do_not_fit_take_turns():
    files = {name: text + "filler " * (FILES_LENGTH // 5) for name, text in FILES.items()}
    _, prompts = run(add("bad", "b"), add("worse", "b"), files=files, generate_report=False)
    assert [("# A" in prompt, "# B" in prompt) for prompt in prompts] == [(False, True), (True, False)]
    assert all("is cut out" in prompt and len(prompt) < FILES_LENGTH + 5000 for prompt in prompts)


def test_it_climbs_on_a_dataset_too():
    guesses = (script(f"{factor} * test['size']") for factor in (500, 100, 1000))
    journal = search(*guesses, agent__search__policy="climb", agent__search__code_ahead=4)
    assert [node.parents for node in nodes(journal)] == [(), ("1",), ("1",)]
    assert journal.tree.best.id == "3"
