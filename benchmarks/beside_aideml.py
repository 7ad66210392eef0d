"""Wall time, model calls and prompt size beside aideml, with one scripted model serving both.

Usage: beside_aideml.py PATH_TO_THE_AIDE_COMMAND_OF_AIDEML

Every reply fits the same LightGBM model, with a new seed, to the same five folds of the house prices.
The plan and the review below are model-written, at the length that aideml's prompts ask for.
"""

import asyncio
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from aide_tree import config
from aide_tree.tasks.dataset.load import load

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from model_server import ModelServer, Raw  # noqa: E402

DATA = ROOT / "example_tasks" / "house_prices"
WISH = {"goal": "Predict the sales price for each house", "eval": "RMSE between log-prices"}
PLAN = (
    "Fit gradient-boosted trees to the logarithm of the price, this time with seed {seed}. Text columns "
    "become categories, which LightGBM handles natively, and missing values are left for it to route. Each "
    "tree sees half of the columns, which should limit overfitting on a table of this size. Predictions are "
    "turned back into prices for the submission."
)
REVIEW = (
    "The script ran without errors and reported a cross-validated RMSE of {score} on log-prices. The folds "
    "agree with each other, so the estimate looks stable. It wrote a submission for all test rows."
)
COMMON = """import lightgbm as lgb
import numpy as np
import pandas as pd

train, test = pd.read_csv("input/train.csv"), pd.read_csv("input/test.csv")
y = np.log1p(train.pop("SalePrice"))
both = pd.concat([train, test]).drop(columns="Id")
both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
X, X_test = both[: len(train)], both[len(train) :]
model = lgb.LGBMRegressor(
    n_estimators={trees}, learning_rate=0.05, colsample_bytree=0.5, random_state={seed}, verbose=-1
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
    task = asyncio.run(load(config.load(WISH, {"data_dir": DATA}), None, folder, None, None))
    folds = pd.Series({row: number for number, fold in enumerate(task.split.folds) for row in fold.held})
    folds = folds.sort_index().rename("fold")
    folder.mkdir()
    pd.read_csv(DATA / "train.csv").loc[folds.index].to_csv(folder / "train.csv", index=False)
    folds.to_csv(folder / "folds.csv", index=False)
    for name in ("test.csv", "sample_submission.csv"):
        (folder / name).write_bytes((DATA / name).read_bytes())
    return folder


def measure(command: list[str], data: Path, fit: str, steps: int, latency: float, trees: int) -> dict:
    seeds = itertools.count()

    def respond(seen):
        if not seen.body.get("tools"):
            seed = next(seeds)
            code = COMMON.format(seed=seed, trees=trees) + fit + SUBMIT
            return f"{PLAN.format(seed=seed)}\n\n```python\n{code}```"
        score = float(re.search(r"RMSE: ([\d.]+)", seen.prompt)[1])
        review = {
            "is_bug": False,
            "summary": REVIEW.format(score=score),
            "metric": score,
            "lower_is_better": True,
        }
        call = {
            "id": "1",
            "type": "function",
            "function": {"name": "submit_review", "arguments": json.dumps(review)},
        }
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "tool_calls": [call]}}
        usage = {"prompt_tokens": 1, "completion_tokens": 1}
        return Raw(json.dumps({"model": "coder", "created": 0, "choices": [choice], "usage": usage}))

    settings = {**WISH, "data_dir": data, "agent.steps": steps, "generate_report": False}
    settings |= {"agent.code.model": "coder", "agent.feedback.model": "coder"}
    with ModelServer(respond, latency) as server, tempfile.TemporaryDirectory() as home:
        environment = os.environ | server.env("openai") | {"HOME": home}
        words = [f"{key}={value}" for key, value in settings.items()]
        start = time.monotonic()
        subprocess.run([*command, *words], cwd=home, env=environment, check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - start
    sizes = [len(seen.prompt) for seen in server.requests]
    return {
        "seconds": seconds,
        "calls per node": len(sizes) / steps,
        "characters": sum(sizes),
        "longest": max(sizes),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        contenders = {
            "aideml": ([sys.argv[1]], with_our_folds(Path(scratch, "data")), FIVE_FOLDS),
            "aide-tree": ([sys.executable, "-m", "aide_tree"], DATA, ONE_FOLD),
        }
        # The long run is for the prompts, so its model is small and answers at once.
        for steps, latency, trees in ((20, 2, 200), (200, 0, 5)):
            table = pd.DataFrame(
                {name: measure(*how, steps, latency, trees) for name, how in contenders.items()}
            )
            table["ratio"] = table["aideml"] / table["aide-tree"]
            print(f"\n{steps} steps, {latency} s of latency, {trees} trees")
            print(table.to_string(float_format="{:,.1f}".format), flush=True)


if __name__ == "__main__":
    main()
