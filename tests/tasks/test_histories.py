import json

import numpy as np
import pandas as pd
import pytest
from support import kaggle_folder, load_task, nodes, script, search

DAYS = pd.date_range("2023-01-01", periods=420)
GOAL = "Forecast the price"


def forecast():
    """400 labelled days and 20 to predict."""
    price = np.random.default_rng(0).normal(100, 10, 420).round(3)
    return kaggle_folder(pd.DataFrame({"id": range(420), "day": DAYS, "price": price}), test_rows=20)


def events(days):
    return pd.DataFrame({"when": days, "what": "x"})


def test_each_fold_and_the_sealed_rows_see_only_the_past_of_a_table_that_ends_with_the_labels():
    data = forecast()
    (data / "more").mkdir()
    (data / "more" / "note.md").write_text("Hello")
    events(DAYS[:400] + pd.Timedelta(hours=18)).to_csv(data / "more" / "visits.csv", index=False)
    events(DAYS[:402]).to_parquet(data / "late.parquet")
    events(DAYS[5:410:27]).rename(columns={"when": "day"})[:-1].to_csv(data / "strikes.csv", index=False)
    events(DAYS[::27]).to_csv(data / "holidays.csv", index=False)
    events(DAYS[:400]).to_csv(data / "kept.csv", index=False)
    check = """
last, visits = pd.Timestamp(train.day.max()), pd.read_csv("input/more/visits.csv")
assert visits.when.max()[:10] == train.day.max()
assert pd.read_parquet("input/late.parquet").when.max() == last + pd.Timedelta(days=2)
assert pd.read_csv("input/strikes.csv").day.max() <= train.day.max()
assert [len(pd.read_csv(f"input/{name}.csv")) for name in ("holidays", "kept")] == [16, 400]
open("input/more/note.md")
"""
    journal = search(script("100", before=check), goal=GOAL, task__keep="[kept.csv]")
    assert nodes(journal)[0].status == "ok", nodes(journal)[0].output
    assert journal.ending.result.sealed
    assert "final fit on all" in journal.ending.result.notes[-1]
    assert "'late.parquet', 'strikes.csv', 'more/visits.csv'" in journal.task.notes[1]


@pytest.mark.parametrize(
    ("name", "encoding", "head", "row"),
    [
        ("a.csv", "cp1252", "Export of 01.01.2023\r\n\r\nTag;Café\r\n", "{:%d.%m.%Y};déjà vu\r\n"),
        ("a.tsv", "utf-16", "day\tnote\n", '{:%Y-%m-%d}\t5" pipe\n'),
        ("a.csv", "utf-8", "note,day\n", '"two\nlines",{:%Y-%m-%d}\n'),
        ("a.jsonl", "utf-8", "", '{{"day": "{:%Y-%m-%d}", "note": "a\\nb"}}\n'),
    ],
)
def test_a_cut_table_keeps_its_own_form(tmp_path, name, encoding, head, row):
    data = forecast()
    (data / name).write_text(head + "".join(map(row.format, DAYS[:400])), encoding, newline="")
    task, _ = load_task(goal=GOAL)
    fold = task.split.folds[0]
    cut = task._histories.write(tmp_path / "side", fold, data)[f"input/{name}"]
    assert cut.read_bytes() == (head + "".join(map(row.format, DAYS[: len(fold.train)]))).encode(encoding)


def test_a_dated_table_that_cannot_be_cut_is_withheld_and_a_lookup_is_left_whole():
    data = forecast()
    (data / "visits.json").write_text(json.dumps([{"day": str(day)} for day in DAYS[:400]]))
    pd.DataFrame({"id": range(420), "made": DAYS - pd.Timedelta(days=90)}).to_csv(data / "made.csv")
    notes = load_task(goal=GOAL)[0].info.notes
    assert len(notes) == 2
    assert "cannot be cut at one: 'visits.json'." in notes[1]
