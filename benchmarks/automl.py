"""Test error with no model, beside AutoML peers, one run at a time.

A task is a folder with public/ (the data_dir), answers.csv, and task.json (goal, eval, metric, target, id).
We are given only the goal and the eval. Each column of the result is a contender:

    --ours '30s=agent.time_limit=30'          our settings
    --peer 'flaml=python peer.py {task} {submission}'     a command that writes a submission
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics

ERRORS = {
    "rmse": metrics.root_mean_squared_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mae": metrics.mean_absolute_error,
    "accuracy": metrics.zero_one_loss,
    "roc_auc": lambda truth, scores: 1 - metrics.roc_auc_score(truth, scores),
}


def error(task: Path, submission: Path) -> float:
    about = json.loads((task / "task.json").read_text())
    truth = pd.read_csv(task / "answers.csv", index_col=about["id"])[about["target"]]
    table = pd.read_csv(submission, index_col=about["id"]).loc[truth.index]
    if about["metric"] == "log_loss":
        table = table.sort_index(axis=1).clip(lower=1e-15)
        return metrics.log_loss(truth.astype(str), table.div(table.sum(axis=1), axis=0), labels=table.columns)
    return ERRORS[about["metric"]](truth, table[about["target"]])


def run(task: Path, folder: Path, words: str, is_ours: bool) -> tuple[float, float]:
    folder.mkdir(parents=True)
    if is_ours:
        about = json.loads((task / "task.json").read_text())
        wish = [
            f"data_dir={task / 'public'}",
            f"goal={about['goal']}",
            f"eval={about['eval']}",
            "exp_name=run",
        ]
        command = [sys.executable, "-m", "aide_tree", *wish, *shlex.split(words)]
        submission = folder / "logs" / "0-run" / "submission.csv"
    else:
        submission = folder / "submission.csv"
        command = [word.format(task=task, submission=submission) for word in shlex.split(words)]
    start = time.monotonic()
    with (folder / "output.txt").open("w") as output:
        subprocess.run(command, cwd=folder, stdout=output, stderr=output, check=False)
    seconds = time.monotonic() - start
    return error(task, submission) if submission.exists() else np.nan, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--ours", action="append", default=[], metavar="NAME=SETTINGS")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument(
        "--recorded", type=Path, help="a TSV with the columns task and best, in place of peers"
    )
    parser.add_argument("--out", type=Path, help="keep the runs in this new folder")
    args = parser.parse_args()
    out = (args.out or Path(tempfile.mkdtemp())).absolute()
    ours, peers = (dict(one.split("=", 1) for one in given) for given in (args.ours, args.peer))

    errors, seconds = pd.DataFrame(), pd.DataFrame()
    for task in map(Path.absolute, args.tasks):
        for name, words in (peers | ours).items():
            result = run(task, out / task.name / name, words, name in ours)
            errors.loc[task.name, name], seconds.loc[task.name, name] = result
            print(f"{task.name} {name}: error {result[0]:.5g} in {result[1]:.1f} s", flush=True)

    print(f"\nTest error\n{errors.to_string(float_format='{:.5g}'.format)}")
    print(f"\nSeconds\n{seconds.agg(['median', 'max']).round(1).to_string()}")
    references = {"the best peer in this run": errors[list(peers)].min(axis=1)} if peers else {}
    if args.recorded:
        references["the best recorded peer"] = pd.read_csv(args.recorded, sep="\t", index_col="task")["best"]
    for name, best in references.items():
        ratios = errors[list(ours)].div(best[errors.index], axis=0)
        ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean(skipna=False))
        print(f"\nOur error over that of {name}\n{ratios.round(3).to_string()}")


if __name__ == "__main__":
    main()
