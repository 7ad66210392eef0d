"""Journals for the views to show, built through the journal's own methods."""

import random

import pytest

from aide_tree.tree import Ending, Ensemble, Journal, Move, Node, Reply, Result, Score, Stop, TaskInfo, Usage

CODE = '''"""Boosted trees on log prices."""
import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

RATE = 0.05  # How far each tree moves the prediction.
train = pd.read_csv("input/train.csv")
for column in train.select_dtypes("object"):
    train[column] = train[column].astype("category")
model = LGBMRegressor(learning_rate=RATE, n_estimators=600, verbose=-1)
model.fit(train.drop(columns="price"), np.log(train["price"]))
'''
PLANS = [
    "Fit boosted trees to the log of the price, with categories left as they are.",
    "Add total floor area and the age of the house at sale, then drop the two largest outliers.",
    "Blend a ridge regression with the trees, since their errors differ.",
]
ERRORS = ["KeyError: 'Lot_Area'", "submission.csv has 12 missing predictions."]


class Run:
    def __init__(self, folder, **task):
        folder.mkdir(parents=True)
        self.folder, self.journal = folder, Journal()
        defaults = {"goal": "Predict the sales price for each house", "metric": "rmse", "maximize": False}
        self.journal.start(TaskInfo(**{**defaults, "validation": "5 folds over 1,758 rows", **task}), {})

    def begin(self, *parents, operator=None, by_model=True):
        operator = operator or ("draft", "improve", "crossover")[len(parents)]
        move = Move(operator, parents, id=str(len(self.journal.tree.moves) + 1), by_model=by_model)
        self.journal.begin(move)
        return move

    def finish(self, move, value=None, **fields):
        """A node scored `value`, or a buggy one."""
        tree = self.journal.tree
        if value is not None:
            noise = random.Random(move.id)
            folds = [value + step * noise.uniform(0.002, 0.004) for step in (-2, -1, 0, 1, 2)]
            score = Score(value, folds, {f"fold {n}": fold for n, fold in enumerate(folds, 1)})
            before = tree.nodes[move.parents[0]].score if move.parents else None
            fields = {"score": score, "gain": before and score.gain_over(before, tree.maximize), **fields}
        usage = Usage(1, 3000, 0, 900, 0.0125) if move.by_model else Usage()
        if move.by_model:
            self.journal.add_reply(move.id, Reply("", usage))
        defaults = {
            "status": "buggy" if value is None else "ok",
            "error": ERRORS[0] if value is None else "",
            "plan": PLANS[int(move.id) % 3],
            "files": {"solution.py": CODE},
            "output": "Fitted 600 trees.\n",
            "seconds": 3.2,
            "usage": usage,
        }
        self.journal.add(Node(**vars(move), **{**defaults, **fields}))
        return move.id

    def add(self, value=None, *parents, operator=None, by_model=True, **fields):
        return self.finish(self.begin(*parents, operator=operator, by_model=by_model), value, **fields)

    def grow(self, size):
        """A search with drafts, failures, fixes, pruned nodes and crossovers."""
        tree = self.journal.tree
        rng = random.Random(size + len(tree.nodes))
        for _ in range(size):
            if len(tree.ranked) < 3:
                self.add(rng.uniform(0.14, 0.17))
            elif (buggy := tree.fixable(3)) and rng.random() < 0.5:
                self.add(rng.uniform(0.13, 0.15), buggy[0].id, operator="debug")
            else:
                first, second = rng.sample(tree.ranked[: 3 + len(tree.ranked) // 2], 2)
                luck = rng.random()
                if luck < 0.2:
                    self.add(None, first.id, error=rng.choice(ERRORS))
                elif luck < 0.3:
                    self.add(None, first.id, status="pruned", error="Behind the best after two folds.")
                else:
                    parents = (first.id, second.id) if luck < 0.38 else (first.id,)
                    self.add(first.value + rng.gauss(0, 0.004), *parents)
        return self

    def chain(self, depth):
        for step in range(depth):
            self.add(1 / (step + 1), *([str(step)] if step else []), by_model=False, files={"a.py": "pass"})
        return self

    def end(self, reason="steps", detail="", narrative="", **result):
        self.journal.end(Ending(Stop(reason, detail), Result(**result), narrative))
        return self

    def end_with_ensemble(self, **more):
        first, second = self.journal.tree.ranked[:2]
        ensemble = Ensemble({second.id: 0.25, first.id: 0.75}, Score(0.11, [0.10, 0.11, 0.12]))
        return self.end(ensemble=ensemble, sealed=Score(0.125, [0.12, 0.125, 0.13]), **more)

    def kept(self):
        self.journal.keep_in(self.folder)
        return self.journal


@pytest.fixture
def new_run(tmp_path):
    return lambda name="run", **task: Run(tmp_path / name, **task)


@pytest.fixture
def nasty():
    """Text that each kind of view might be tempted to obey."""
    return (
        "=1+1 </script><img src=x onerror=alert(1)><!-- [red]x[/blink] :smile: \x1b[2J\x1b]0;t\x07\x9b1m\r"
        "\ud800 é日本 {{ 7 * 7 }} **b** _i_ `c` [l](http://example.invalid) a|b\tc"
        "\n# h\n- i\n1. n\n\n    d\n==="
    )


@pytest.fixture
def nasty_run(new_run, nasty):
    run = new_run(goal=nasty, metric=nasty, validation=nasty, notes=[nasty], unverified=nasty)
    run.add(None, error=nasty, plan=nasty, output=nasty)
    run.add(0.3, "1", plan=nasty, operator=nasty)
    score = Score(-0.2, parts={nasty: 1.0})
    run.add(-0.2, "2", plan=nasty, output=nasty, files={"solution.py": nasty, nasty: nasty}, score=score)
    return run.end_with_ensemble(reason=nasty, detail=nasty, narrative=nasty, notes=[nasty])
