"""The two repository examples, run with the commands in their READMEs."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from model_server import ModelServer
from support import aide

from aide_tree.tree import Journal

EXAMPLES = Path(__file__).parents[2] / "example_tasks"


def follow_readme(name, more, **env):
    command = re.search(r"\naide (.*?)\n```", (EXAMPLES / name / "README.md").read_text(), re.DOTALL)[1]
    done = aide(*shlex.split(command.replace("\\\n", "")), *more.split(), env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return Journal.read(next(Path().glob("logs/*/journal.jsonl")).parent)


def test_close_pairs_gets_faster_with_no_key():
    tree = follow_readme("close_pairs", "agent.steps=8 repo.repeats=1").tree
    assert tree.best.operator == "tune"
    assert tree.best.value < tree.nodes["1"].value


def test_close_pairs_rejects_a_fast_wrong_answer():
    Path("pairs.py").write_text((EXAMPLES / "close_pairs/pairs.py").read_text().replace("= 4 ", "= 100 "))
    Path("evaluate.py").write_text((EXAMPLES / "close_pairs/evaluate.py").read_text())
    done = subprocess.run([sys.executable, "evaluate.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and "Wrong answer" in done.stderr


def test_the_pipeline_is_scored_by_its_weights_and_improved():
    truths = json.loads((EXAMPLES / "skills_pipeline/truth.json").read_text())

    def respond(seen):
        if seen.model == "coder":
            return "Fix units.\n<<<<<<< SEARCH\nExplain\n=======\nUse millions. Explain\n>>>>>>> REPLACE"
        if seen.prompt.startswith("# Extractor"):
            name = {"Kettle": "kettles", "Ferries": "ferries", "Ledger": "software"}
            figures = next(truths[key]["figures"] for word, key in name.items() if word in seen.prompt)
            return f"Here: {json.dumps(figures if 'Use millions' in seen.prompt else {**figures, 'cash': 1})}"
        return '{"stated": 2}' if "You mark a report" in seen.prompt else "Notes."

    with ModelServer(respond) as server:
        more = "agent.steps=1 agent.code.model=coder repo.env=[OPENAI_API_KEY,OPENAI_BASE_URL,PIPELINE_MODEL]"
        tree = follow_readme(
            "skills_pipeline", more, PIPELINE_MODEL="tiny-agent", **server.env("openai")
        ).tree
    rest = 0.35 * 2 / 3 + 0.2 * 1000 / 3600
    assert [node.value for node in tree.nodes.values()] == [
        round(0.45 * share + rest, 4) for share in (0.8, 1)
    ]
    assert tree.best.id == "2"
