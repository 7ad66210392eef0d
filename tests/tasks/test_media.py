import importlib.util
import json
import shutil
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
        if layout == "sample only":
            pd.DataFrame({column: asked, "label": "bright"}).to_csv("data/sample_submission.csv", index=False)
        else:
            pd.DataFrame({column: asked}).to_csv("data/test.csv", index=False)


@pytest.mark.parametrize(
    ("layout", "ids"),
    [
        ("folders", ["test/a.png", "test/b.png"]),
        ("paths", ["a.png", "b.png"]),
        ("ids", ["a", "b"]),
        ("sample only", ["a.png", "b.png"]),
    ],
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


@pytest.mark.parametrize("pattern", ["train/{label}.{n}.png", "seg_train/{label}/{n}.png"])
def test_classes_in_folders_or_names_beside_a_sample_and_a_list_of_classes(pattern):
    for number in range(24):
        label = ["bright", "gloomy"][number % 2]
        picture(pattern.format(label=label, n=number), label, number)
    picture("test1/0.png", "bright", 0)
    picture("test1/1.png", "bright", 0)
    Path("data/sample_submission.csv").write_text("id,species\n1,bright\n0,gloomy\n")
    Path("data/class_names.csv").write_text("number,name\n0,Bright\n1,Gloomy\n")
    task, question = load_task(goal="Tell them apart")
    assert (question.id, question.target, set(question.classes)) == ("id", "species", {"bright", "gloomy"})
    assert (len(task.rows.labelled), len(task.rows.unlabelled)) == (24, 2)


def test_small_numbers_do_not_name_pictures():
    for number in range(30):
        picture(f"images/{number}.png", "bright", number)
    table = pd.DataFrame(
        {"rooms": [1, 2, 3] * 10, "image_id": range(30), "price": [n * n % 31 for n in range(30)]}
    )
    table.to_csv("data/train.csv", index=False)
    assert load_task()[1].media == ("image", "image_id")
    table.drop(columns="image_id").to_csv("data/train.csv", index=False)
    shutil.rmtree("scratch")
    assert load_task()[1].media is None
