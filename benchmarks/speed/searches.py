"""Whole searches beside aideml: wall time, model calls and prompt size.

Every reply fits the same LightGBM model, with a new seed, to the same five folds of the house prices.
"""

import asyncio
from pathlib import Path

import pandas as pd

from aide_tree import config
from aide_tree.tasks.dataset.load import load

from . import inputs
from .model import CODER, model
from .plumbing import OURS, ROOT, aide, ratio, row, scratch, table, timed

DATA = ROOT / "example_tasks" / "house_prices"
SETTINGS = {"goal": "Predict the sales price for each house", "eval": "RMSE between log-prices"} | CODER
LATENCY = 2
COMMON = """import lightgbm as lgb
import numpy as np
import pandas as pd

train, test = pd.read_csv("input/train.csv"), pd.read_csv("input/test.csv")
y = np.log1p(train.pop("SalePrice"))
both = pd.concat([train, test]).drop(columns="Id")
both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
X, X_test = both[: len(train)], both[len(train) :]
model = lgb.LGBMRegressor(
    n_estimators=200, learning_rate=0.05, colsample_bytree=0.5, random_state={seed}, verbose=-1
)
"""
ONE_FOLD = "predictions = model.fit(X, y).predict(X_test)\n"
FIVE_FOLDS = """folds = pd.read_csv("input/folds.csv")["fold"]
held, predictions = np.zeros(len(y)), 0
for fold in range(5):
    model.fit(X[folds != fold], y[folds != fold])
    held[folds == fold] = model.predict(X[folds == fold])
    predictions = predictions + model.predict(X_test) / 5
print("RMSE:", np.sqrt(np.mean((held - y) ** 2)))
"""
SUBMIT = """submission = pd.DataFrame({"Id": test["Id"], "SalePrice": np.expm1(predictions)})
submission.to_csv("working/submission.csv", index=False)
"""


def with_our_folds(folder: Path) -> Path:
    """The data for aideml: the rows that we do not seal, and which fold each is in."""
    task = asyncio.run(load(config.load(SETTINGS, {"data_dir": DATA}), None, folder, None, None))
    folds = pd.Series({row: number for number, fold in enumerate(task.split.folds) for row in fold.held})
    folds = folds.sort_index().rename("fold")
    folder.mkdir()
    pd.read_csv(DATA / "train.csv").loc[folds.index].to_csv(folder / "train.csv", index=False)
    folds.to_csv(folder / "folds.csv", index=False)
    for name in ("test.csv", "sample_submission.csv"):
        (folder / name).write_bytes((DATA / name).read_bytes())
    return folder


def lightgbm(fit):
    return lambda seed: COMMON.format(seed=seed) + fit + SUBMIT


def measure(of, settings, write, steps, latency):
    with scratch() as home, model(write, latency) as server:
        seconds = timed(aide(f"agent.steps={steps}", settings=settings, of=of), home, server)
    sizes = [len(seen.prompt) for seen in server.requests]
    return {
        "Seconds": round(seconds, 1),
        "Model calls for each step": round(len(sizes) / steps, 1),
        "Prompt characters": sum(sizes),
        "Longest prompt": max(sizes),
    }


def compare(name, theirs, ours):
    for label, figure in ours.items():
        other = theirs and theirs[label]
        row(name, label, other and f"{other:,}", f"{figure:,}", ratio(other, figure))
        name = ""


def main(aideml):
    table("Run", "Measure", "aideml", "Ours", "Ratio")
    with scratch() as folder:
        folded = SETTINGS | {"data_dir": with_our_folds(folder / "folded")}
        compare(
            f"20 steps, {LATENCY} s of latency, LightGBM",
            aideml and measure(aideml, folded, lightgbm(FIVE_FOLDS), 20, LATENCY),
            measure(OURS, SETTINGS | {"data_dir": DATA}, lightgbm(ONE_FOLD), 20, LATENCY),
        )
        trivial = inputs.sales_table(folder / "sales", 1000, 300) | CODER, inputs.sales_script, 200, 0
        compare(
            "200 steps, no latency, trivial scripts",
            aideml and measure(aideml, *trivial),
            measure(OURS, *trivial),
        )
