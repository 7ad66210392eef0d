"""Makes format-N/, a small run of each kind of task, for the present journal format.

    PYTHONPATH=tests python tests/stored_runs/make.py

Run it once for each new format. Stored runs are never made again: they stand for the runs that users have.
The replies below were written by a model, and reach the real command through a loopback server.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from model_server import ModelServer, in_turn
from support import AIDE, commit_reproducibly, reply

from aide_tree.tree.journal import FORMAT

NEUTRAL = "/elsewhere/project"
SERIAL = ["agent.code.model=coder", "agent.search.code_ahead=0", "agent.search.tune=false"]
REPORT = "The later attempts improved on the first."

SCRIPT = """import csv
train, test = (list(csv.DictReader(open(f"input/{{name}}.csv"))) for name in ("train", "test"))
{}
lines = [f"{{row['id']}},{{price(row)}}" for row in test]
open("working/submission.csv", "w").write("\\n".join(["id,price", *lines]))
"""
BY_SIZE = """rate = sum(int(row["price"]) for row in train) / sum(int(row["{0}"]) for row in train)
price = lambda row: rate * int(row["{0}"])"""
PROBLEM = """import numpy as np

from aide_tree import BaseProblem


class Line(BaseProblem):
    template_program = "def guess(x):\\n    return x\\n"
    task_description = "Guess the height of the line."

    def __init__(self, count=4):
        super().__init__()
        self.points = np.arange(count)

    def evaluate_program(self, program_str, callable_func):
        return sum(abs(callable_func(x) - 3 * x) for x in self.points)

    def held_out(self):
        return Line(6)
"""


def dataset():
    rng = random.Random(0)
    houses = [(number, rng.randint(40, 99), rng.randint(40, 99)) for number in range(1, 306)]
    train = [f"{n},{size},{plot},{2 * size + plot + rng.randint(0, 9)}" for n, size, plot in houses[:300]]
    test = [f"{n},{size},{plot}" for n, size, plot in houses[300:]]
    write("source/train.csv", "\n".join(["id,size,plot,price", *train, ""]))
    write("source/test.csv", "\n".join(["id,size,plot", *test, ""]))
    words = ["data_dir=source", "goal=Predict the price", "eval=RMSE", "agent.k_fold_validation=2"]
    words += ["agent.portfolio=false", "agent.search.prune=false", "agent.search.policy=greedy"]
    return [*words, "agent.search.num_drafts=2", "agent.search.debug_prob=1"], [
        reply(SCRIPT.format(BY_SIZE.format("size")), "Price each house by its size."),
        reply(SCRIPT.format(BY_SIZE.format("land")), "Price each house by its land."),
        reply(SCRIPT.format(BY_SIZE.format("plot")), "The column is called plot."),
    ]


def heuristic():
    write("source/prob.py", PROBLEM)
    return ["problem=source", "agent.search.num_drafts=2"], [
        reply("def guess(x):\n    return 2 * x\n", "Double the slope."),
        reply("def guess(x):\n    return x / slope\n", "Divide by the slope."),
        reply("def guess(x):\n    return 2.5 * x\n", "A steeper line."),
    ]


def repo():
    write("source/knob.py", "VALUE = 1\n")
    write("source/evaluate.py", 'from knob import VALUE\n\nprint("score:", 100 - (VALUE - 7) ** 2)\n')
    commit_reproducibly("source")
    words = [
        "repo.path=source",
        "repo.files=[knob.py]",
        "repo.command=python evaluate.py",
        "goal=Turn the knob",
    ]
    plans = {4: "Turn it up.", 20: "Turn it much further.", 6: "Turn it a little further."}
    replies = [reply(f"VALUE = {value}\n", plan) for value, plan in plans.items()]
    return [*words, "repo.metric=score", "repo.maximize=true"], replies


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def make(kind, target):
    words, replies = kind()
    with ModelServer(in_turn(*replies, REPORT)) as server:
        environment = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", **server.env("openai")}
        subprocess.run([*AIDE, *words, *SERIAL, "agent.steps=3"], env=environment, check=True)
    views = shutil.ignore_patterns(".*", "tree_plot.html", "report.md", "results.tsv", "__pycache__")
    shutil.copytree("source", target / "source", ignore=views)
    shutil.copytree("logs/0-source", target / "run", ignore=views)
    (target / "shown.json").write_bytes(subprocess.check_output([*AIDE, "show", "logs/0-source", "--json"]))
    if kind is dataset:
        predict = ["predict", "logs/0-source", "source/test.csv", "-o", target / "predicted.csv"]
        subprocess.run([*AIDE, *predict], check=True)
    for path in filter(Path.is_file, target.rglob("*")):
        path.write_bytes(path.read_bytes().replace(bytes(Path.cwd()), NEUTRAL.encode()))


if __name__ == "__main__":
    stored = Path(__file__).absolute().with_name(f"format-{FORMAT}")
    stored.mkdir()
    for kind in (dataset, heuristic, repo):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            make(kind, stored / kind.__name__)
