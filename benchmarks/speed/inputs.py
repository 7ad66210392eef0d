"""Generated tasks, and code for them. Each maker fills a folder and returns the settings of a search."""

import io
import random
import subprocess

import numpy as np
import pandas as pd
from PIL import Image

from aide_tree.tasks.dataset.cells import write_table

ROWS_PER_MEGABYTE = 6650


def sales(rows: int, seed: int) -> pd.DataFrame:
    """20 columns: an id, a date, decimals, counts, categories, a short text, gaps and a price."""
    rng = np.random.default_rng(seed)

    def one_of(choices) -> pd.Series:
        return (
            pd.Series(choices, dtype=str).take(rng.integers(len(choices), size=rows)).reset_index(drop=True)
        )

    table = {
        "id": np.arange(rows) + seed * 10**8,
        "day": one_of(pd.date_range("2015-01-01", periods=3000).astype(str)),
        **{f"measure_{at}": rng.normal(50, 20, rows).round(at) for at in range(1, 9)},
        **{f"count_{at}": rng.integers(10**at, size=rows) for at in range(1, 5)},
        "town": one_of(["Ash", "Elm", "Oak", "Málaga", "New Haven"]),
        "shop": one_of([f"shop_{at:04}" for at in range(2000)]),
        "member": one_of(["yes", "no", ""]),
        "rating": one_of(["1.5", "3.0", "4.5", "NA"]),
        "note": one_of(["Left at the door, ", "Sent by post ", "Collected "]) + one_of(range(10**5)),
    }
    return pd.DataFrame(table | {"price": (1000 * table["measure_1"] + rng.normal(0, 5000, rows)).round(2)})


def sales_table(folder, rows, test_rows=0):
    folder.mkdir(exist_ok=True)
    write_table(sales(rows, 0), folder / "train.csv")
    if test_rows:
        write_table(sales(test_rows, 1).drop(columns="price"), folder / "test.csv")
    return {"data_dir": str(folder), "goal": "Predict the price", "eval": "RMSE"}


def sales_script(seed):
    """3 kB of code that takes next to no time, so that all else shows. One in eight has a bug."""
    rng = random.Random(seed)
    knobs = "".join(f"WEIGHT_{at} = {rng.gauss(0, 10):.3f}  # tune: -50..50\n" for at in range(2, 6))
    steps = "".join(
        f'    price += {rng.gauss(0, 30):.4f} * math.log1p(abs(float(row["measure_{1 + at % 8}"]) - {at}))\n'
        for at in range(36)
    )
    return f"""import csv
import math

{knobs}

def predict(row):
    price = 1000 * float(row["measure_{"one" if seed % 8 == 7 else 1}"])
    for at, weight in enumerate([WEIGHT_2, WEIGHT_3, WEIGHT_4, WEIGHT_5], 2):
        price += weight * (float(row[f"measure_{{at}}"]) - 50)
{steps}    return price


with open("input/test.csv") as test, open("working/submission.csv", "w") as out:
    out.write("id,price\\n")
    for row in csv.DictReader(test):
        out.write(f"{{row['id']}},{{predict(row)}}\\n")
for number in range(20):
    print(f"Round {{number}}, RMSE: {rng.uniform(5000, 5100):.2f}")
"""


def images(folder, files):
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(files, 8, 8), dtype="u1")):
        Image.fromarray(pixels).save(content := io.BytesIO(), "png")
        (kind := folder / "train" / f"kind_{number % 10}").mkdir(parents=True, exist_ok=True)
        (kind / f"{number}.png").write_bytes(content.getvalue())
    return {"data_dir": str(folder), "goal": "Classify the images"}


def notes(folder, files):
    (folder / "notes").mkdir(parents=True)
    for number in range(files):
        (folder / "notes" / f"{number}.txt").write_text(f"Order {number} went out by post from Málaga.\n" * 5)
    return sales_table(folder, files)


def queue_problem(folder, jobs):
    folder.mkdir()
    (folder / "prob.py").write_text(f"""import numpy as np
from aide_tree import BaseProblem

class Queue(BaseProblem):
    template_program = {queue_rule(0)!r}
    task_description = "Order the jobs on one machine, so that their weighted waiting time is least."

    def __init__(self):
        super().__init__()
        self.hours, self.weights = np.random.default_rng(0).uniform(1, 9, (2, {jobs}))

    def evaluate_program(self, program_str, callable_func):
        order = np.argsort(callable_func(self.hours.copy(), self.weights.copy()))
        return float(np.mean(self.hours[order].cumsum() * self.weights[order]))
""")
    return {"problem": str(folder)}


def queue_rule(seed):
    return f"def rank(hours, weights):  # The lowest goes first.\n    return hours / weights ** {seed / 7}\n"


def repository(root, files, folders):
    for number in range(files):
        path = root / f"package{number % folders // 25}" / f"module{number % folders}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"NUMBER = {number}\n" * 200)
    (root / "score.txt").write_text(score_file(0))
    for words in (
        "init -q",
        "add .",
        "-c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm All",
    ):
        subprocess.run(["git", *words.split()], cwd=root, check=True)
    keys = {"path": str(root), "files": ["score.txt"], "command": "cat score.txt", "metric": "score"}
    return {"goal": "Raise the score", "repo.maximize": True} | {f"repo.{key}": keys[key] for key in keys}


def score_file(number):
    """Every fifth is a gain."""
    return f"score: {-number if number % 5 else number}\n"
