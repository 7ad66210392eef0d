import importlib.util
import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from support import aide, load_task, need, nodes, search

from aide_tree import Experiment, InputError

BY_BRIGHTNESS = """import os, pandas as pd
from PIL import Image
train, test = pd.read_csv("input/train.csv"), pd.read_csv("input/test.csv")
paths = ["input/" + name for name in test["row_file"]]
print(test.to_csv(), os.listdir("input"), [os.path.realpath(path).split("/")[-3:] for path in paths])
submission = pd.read_csv("input/sample_submission.csv")
submission["label"] = ["bright" if Image.open(path).getpixel((0, 0)) > 100 else "gloomy" for path in paths]
submission.to_csv("working/submission.csv", index=False)
"""


def picture(name, label, number):
    Path("data", name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (6, 6), number + (200 if label == "bright" else 0)).save(Path("data", name))


def write(layout):
    labels = ["bright"] * 12 + ["gloomy"] * 12
    names = [f"{label}/{n}.png" if layout != "ids" else f"{label}.{n}" for n, label in enumerate(labels)]
    for number, (name, label) in enumerate(zip(names, labels, strict=True)):
        picture(f"train/{name}.png" if layout == "ids" else f"train/{name}", label, number)
    picture("test/a.png", "gloomy", 1)
    picture("test/b.png", "bright", 1)
    if layout != "folders":
        column, asked = ("id", ["a", "b"]) if layout == "ids" else ("photo", ["a.png", "b.png"])
        pd.DataFrame({column: names, "label": labels}).to_csv("data/train.csv", index=False)
        pd.DataFrame({column: asked}).to_csv("data/test.csv", index=False)


@pytest.mark.parametrize(
    ("layout", "ids"), [("folders", ["test/a.png", "test/b.png"]), ("paths", [1, 2]), ("ids", ["a", "b"])]
)
def test_scripts_see_the_pictures_and_no_label_in_a_name(layout, ids):
    write(layout)
    journal = search(BY_BRIGHTNESS, goal="Tell them apart", eval="accuracy")
    (node,) = nodes(journal)
    assert node.value == 1
    assert "bright" not in node.output
    submission = pd.read_csv(journal.folder / "submission.csv")
    assert (list(submission.iloc[:, 0]), list(submission.label)) == (ids, ["gloomy", "bright"])


def test_a_missing_picture_is_named():
    write("paths")
    Path("data/train/gloomy/23.png").unlink()
    with pytest.raises(InputError, match=r"missing or in two places: 'gloomy/23\.png'"):
        load_task(goal="Tell them apart")


def test_both_portfolio_scripts_run_and_new_pictures_are_predicted():
    need(importlib.util.find_spec("torch"), "the torch extra")
    write("folders")
    experiment = Experiment(
        "data", "Tell them apart", "accuracy", agent={"k_fold_validation": 2, "search": {"prune": False}}
    )
    best = experiment.run(steps=2)
    assert [(node.hint, node.status) for node in nodes(experiment.journal)] == [
        ("pixels", "ok"),
        ("convolutions", "ok"),
    ]
    assert list(best.predict(pd.DataFrame({"file": ["data/test/b.png"]})).label) == ["bright"]


def test_the_digits_example(tmp_path):
    words = [
        "goal=Recognise the digit in each picture",
        "eval=accuracy",
        "agent.steps=1",
        "agent.k_fold_validation=1",
    ]
    done = aide("data_dir=example_tasks/digits", *words, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert done.returncode == 0, done.stderr
    assert json.loads(aide("show", "logs/0-digits", "--json").stdout)["valid_metric"] > 0.95
    assert (pd.read_csv("logs/0-digits/submission.csv").label == load_digits().target[::6]).mean() > 0.95
