"""Small things that many tests share."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aide_tree import Experiment, NoSolution
from aide_tree import config as configuration
from aide_tree.llm import Model
from aide_tree.tasks.dataset.load import load
from aide_tree.tree import Journal, Reply


def need(condition, reason):
    """Skip when an extra or an outside program is missing, except in CI, which must have them all."""
    if not condition:
        (pytest.fail if os.environ.get("AIDE_REQUIRE_ALL") else pytest.skip)(f"needs {reason}")


def houses(rows=200, seed=0):
    """A table whose price follows its size and town."""
    rng = np.random.default_rng(seed)
    size, town = rng.uniform(40, 200, rows).round(1), rng.choice(["Ash", "Elm", "Oak"], rows)
    price = 1000 * size + 20_000 * (town == "Oak") + rng.normal(0, 5000, rows)
    return pd.DataFrame({"id": range(1, rows + 1), "size": size, "town": town, "price": price.round(2)})


def kaggle_folder(table=None, target="price", folder="data", test_rows=30, sample=True):
    """Writes the table as train.csv and, from its last rows, test.csv and sample_submission.csv."""
    table, folder = houses() if table is None else table, Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    train, test = table[:-test_rows], table[-test_rows:]
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns=target).to_csv(folder / "test.csv", index=False)
    if sample:
        guess = test[[table.columns[0]]].assign(**{target: train[target].iloc[0]})
        guess.to_csv(folder / "sample_submission.csv", index=False)
    return folder


def script(prediction="1000 * test['size']", before="", after=""):
    """A candidate for `houses`."""
    return f"""import pandas as pd
train, test = pd.read_csv("input/train.csv"), pd.read_csv("input/test.csv")
{before}
submission = pd.DataFrame({{"id": test["id"], "price": {prediction}}})
{after}
submission.to_csv("working/submission.csv", index=False)
"""


def reply(code, plan="Try this."):
    return f"{plan}\n\n```python\n{code}```\n"


class Scripted:
    """A Backend of the kind that users may pass: it gives these replies in turn, then repeats the last."""

    name = "scripted"

    def __init__(self, *replies):
        self.replies, self.requests = replies, []

    async def complete(self, request):
        self.requests.append(request)
        answer = self.replies[min(len(self.requests), len(self.replies)) - 1]
        return Reply(answer(request) if callable(answer) else answer)

    async def close(self):
        pass

    @property
    def prompts(self):
        return [f"{request.system}\n{request.user}" for request in self.requests]


def search(*scripts, backend=None, data="data", steps=None, **settings):
    """Runs the scripts as drafts, in order, and returns the journal. Write dotted keys with `__`."""
    if not Path(data).exists():
        kaggle_folder(folder=data)
    settings = {
        "goal": "Predict the price",
        "eval": "RMSE",
        "generate_report": False,
        "agent.portfolio": False,
        "agent.k_fold_validation": 2,
        "agent.search.code_ahead": 0,
        "agent.search.num_drafts": len(scripts) or 1,
        "agent.search.policy": "greedy",
        "agent.search.prune": False,  # Whether a loser is worth stopping depends on the machine's speed.
        **{key.replace("__", "."): value for key, value in settings.items()},
    }
    experiment = Experiment(data, backend=backend or Scripted(*map(reply, scripts)), quiet=True, **settings)
    with suppress(NoSolution):
        experiment.run(steps or len(scripts))
    return experiment.journal


def nodes(journal):
    return sorted(journal.tree.nodes.values(), key=lambda node: int(node.id))


def load_task(data="data", feedback=None, **settings):
    """The dataset task for these settings, and the question that it settled on."""
    settings = {"data_dir": str(Path(data).absolute()), "goal": "Predict the price", **settings}
    config = configuration.load({key.replace("__", "."): value for key, value in settings.items()})
    task = asyncio.run(
        load(config, feedback and Model(feedback, Journal()), Path("scratch").absolute(), None, None)
    )
    return task, task.question


AIDE = [sys.executable, "-m", "aide_tree"]


def aide(*words, env=None):
    command = [*AIDE, *map(str, words)]
    return subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **(env or {})}, timeout=300
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def commit_reproducibly(folder):
    """Makes it a repository whose one commit has the same hash anywhere."""
    who = {"NAME": "Tester", "EMAIL": "tester@example.com", "DATE": "2020-01-01T00:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        subprocess.run(["git", *words], cwd=folder, env={"PATH": os.environ["PATH"], **env}, check=True)
