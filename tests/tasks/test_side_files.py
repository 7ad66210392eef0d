import json
import sqlite3
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import houses, kaggle_folder, load_task, nodes, script, search

from aide_tree import InputError

LIST_INPUT = """
import pathlib
print(sorted(str(path) for path in pathlib.Path("input").glob("*") for path in [path, *path.glob("**/*")]))
"""


@pytest.mark.parametrize("labels", ["numbers", "classes"])
def test_no_copy_of_the_labels_reaches_a_script(labels):
    table = houses()
    if labels == "classes":
        table["price"] = (table.price > 130_000).astype(int)
    data, train = kaggle_folder(table), table[:-30]
    (data / "old" / ".cache").mkdir(parents=True)
    shuffled = table.sample(frac=1, random_state=0)
    train.to_csv(data / "old" / "leak_backup.csv")
    train.to_csv(data / "old" / ".cache" / "leak_hidden.csv")
    shuffled.rename(columns={"id": "key", "price": "y"})[["key", "y"]].to_csv(data / "leak_renamed.csv")
    shuffled.assign(z=shuffled.price * 3 + 1)[["size", "town", "z"]].to_csv(
        data / "leak_scaled.tsv", sep="\t"
    )
    train[["price"]].to_csv(data / "leak_column.csv", header=False, index=False)
    (data / "leak_map.json").write_text(json.dumps(dict(zip(train.id, train.price, strict=True))))
    (data / "leak_notes.md").write_text(train.to_string())
    np.save(data / "leak_array.npy", train.price)
    train.to_pickle(data / "leak_frame.pkl")
    train.to_sql("houses", sqlite3.connect(data / "leak.db"))
    train.to_csv(data / "leak_packed.csv.gz")
    (data / "leak_link.dat").symlink_to("train.csv")
    with zipfile.ZipFile(data / "leak.zip", "w") as archive:
        archive.write(data / "train.csv", "inner/leak_zipped.csv")
    pd.DataFrame({"town": ["Ash", "Elm", "Oak"], "people": [9, 5, 7]}).to_csv(data / "old" / "towns.csv")
    pd.DataFrame({"id": table.id, "floors": table.id % 3}).to_csv(data / "floors.csv", index=False)
    (data / "README.md").write_text("Each row is a house. The price is what to predict.")

    journal = search(script(before=LIST_INPUT))
    seen = nodes(journal)[0].output
    assert "leak" not in seen
    assert all(name in seen for name in ("input/old/towns.csv", "input/floors.csv", "input/README.md"))
    assert any("Withheld" in note for note in journal.task.notes)


def test_a_withheld_file_can_be_kept():
    np.save(kaggle_folder() / "vectors.npy", np.eye(3))
    code = script(before="import numpy; print(numpy.load('input/vectors.npy').shape)")
    assert "(3, 3)" in nodes(search(code, task__keep="[vectors.npy]"))[0].output


def test_folders_named_after_classes_are_withheld():
    data = kaggle_folder(target="town")
    (data / "photos" / "Oak").mkdir(parents=True)
    (data / "photos" / "Oak" / "1.png").write_bytes(b"\x89PNG")
    assert (
        "label in its path: 'photos/Oak/1.png'"
        in load_task(goal="Predict the town", eval="accuracy")[0].info.notes[1]
    )


def test_data_inside_an_archive_is_found_and_cannot_escape():
    Path("data").mkdir()
    with tarfile.open("data/all.tar.gz", "w:gz") as archive:
        archive.add(kaggle_folder(folder="loose"), "set")
        archive.add("loose/train.csv", "../../escaped.csv")
    assert "170 rows in set/train.csv, 30 test rows" in load_task()[0].info.notes[0]
    assert not list(Path().rglob("escaped.csv"))


def test_an_archive_that_grows_without_end_is_refused():
    with zipfile.ZipFile(kaggle_folder() / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        archive.writestr("zeros.csv", bytes(270 << 20))
    with pytest.raises(InputError, match=r"big\.zip: it grows more than"):
        load_task()


@pytest.mark.parametrize(("rows", "withheld"), [(25, True), (0, False)])
def test_a_few_labels_are_found_among_many_rows_of_a_side_table(rows, withheld):
    table = houses(30_000)
    data = kaggle_folder(table)
    noise = pd.DataFrame({"key": table.id + 10**6, "y": table.price.to_numpy()[::-1] + 0.001})
    leak = pd.DataFrame({"key": table.id, "y": 2 * table.price})[9000 : 9000 + rows]
    pd.concat([noise, leak]).sample(frac=1, random_state=0).to_csv(data / "other.csv", index=False)
    assert any("other.csv" in note for note in load_task()[0].info.notes) == withheld


def test_granting_the_data_itself_marks_the_scores_unverified():
    journal = search(
        script(before="open('" + str(Path("data/train.csv").absolute()) + "')"), exec__read="[data]"
    )
    assert nodes(journal)[0].status == "ok"
    assert "exec.read" in journal.task.unverified
