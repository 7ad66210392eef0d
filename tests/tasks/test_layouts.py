"""The ways in which people arrange the same data all give the same submission."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import houses, load_task, nodes, script, search

from aide_tree import InputError

TRAIN, TEST = houses()[:170], houses()[170:].drop(columns="price")
FEATURES, SHUFFLED = TRAIN.drop(columns="price"), TEST.sample(frac=1, random_state=0)
LAYOUTS = {
    "labels apart": {
        "train_features.csv": FEATURES,
        "train_labels.csv": TRAIN[["id", "price"]][::-1],
        "test_features.csv": TEST,
        "test_labels.csv": houses()[170:][["id", "price"]],
    },
    "X and y": {"X_train.csv": FEATURES, "y_train.csv": TRAIN[["price"]], "X_test.csv": TEST},
    "parts": {"train_1.csv": TRAIN[:99], "train_2.csv": TRAIN[99:], "test.csv": TEST},
    "folders": {"train/data.csv": TRAIN, "test/data.csv": TEST},
    "capitals": {"TrainData.CSV": TRAIN, "HouseTest.csv": TEST.rename(columns=str.upper)},
    "id in capitals": {
        "train.csv": TRAIN,
        "test.csv": TEST,
        "sample_submission.csv": pd.DataFrame({"ID": SHUFFLED.id, "price": 0}),
    },
    "two keys": {
        "train.csv": TRAIN.drop(columns="id"),
        "test.csv": TEST.drop(columns="id"),
        "sample_submission.csv": SHUFFLED[["town", "size"]].assign(price=0),
    },
    "a short sample": {
        "train.csv": TRAIN,
        "test.csv": TEST,
        "sample_submission.csv": TEST[["id"]][:3].assign(price=0),
    },
    "long ids": {
        "train.csv": TRAIN.assign(id=TRAIN.id + 10**18),
        "test.csv": TEST.assign(id=TEST.id + 10**18),
    },
}


def write(files):
    for name, table in files.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(Path("data", name), index=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    write(LAYOUTS[layout])
    journal = search(script())
    assert nodes(journal)[0].value == pytest.approx(((TRAIN.price - 1000 * TRAIN["size"]) ** 2).mean() ** 0.5)
    submission = pd.read_csv(journal.folder / "submission.csv").rename(columns=str.lower)
    sizes = (
        submission["size"]
        if "size" in submission
        else (submission.id % 10**18).map(TEST.set_index("id")["size"])
    )
    assert len(submission) == 30
    assert submission.price.tolist() == pytest.approx(1000 * sizes)


def test_a_side_table_with_test_in_its_name_is_not_the_test_file():
    write({"houses.csv": TRAIN, "radon_test.csv": pd.DataFrame({"town": ["Ash"], "radon": 3, "lab": "A"})})
    assert "no test file" in load_task()[0].info.notes[0]


def test_a_test_file_without_the_features_is_refused():
    write({"train.csv": TRAIN, "test.csv": TEST[["id"]]})
    with pytest.raises(InputError, match="none of the features"):
        load_task()


def test_ids_that_follow_the_labels_give_nothing_away():
    write({"sorted.csv": houses().sort_values("price").assign(id=range(200))})
    by_id = script("train['price'].quantile(test['id'].rank(pct=True)).to_numpy()")
    assert nodes(search(by_id))[0].value > houses().price.std()


def test_a_one_hot_copy_of_the_labels_is_withheld():
    write({"train.csv": TRAIN, "truth.csv": pd.get_dummies(TRAIN[["id", "town"]], dtype=int)})
    assert "'truth.csv'" in load_task(goal="Predict the town")[0].info.notes[1]


@pytest.mark.parametrize("names", [("X_train", "y_train", "X_test"), ("X", "y")])
def test_arrays(names):
    arrays = (TRAIN[["size", "id"]].to_numpy(), TRAIN.price.to_numpy(), TEST[["size", "id"]].to_numpy())
    np.savez("arrays.npz", **dict(zip(names, arrays, strict=False)))
    code = script("1000 * test['x0']").replace('"price"', '"target"')
    value = nodes(search(code, data="arrays.npz", goal="Do well"))[0].value
    assert value == pytest.approx(((TRAIN.price - 1000 * TRAIN["size"]) ** 2).mean() ** 0.5)
