import numpy as np
import pandas as pd
from support import houses, kaggle_folder, load_task, nodes, script, search

SHOW_COLUMNS = script("1", before="print(*train)")


def test_the_target_in_another_form_is_withheld_unless_kept():
    price = houses().price
    close = price + np.random.default_rng(1).normal(0, 500, 200)
    kaggle_folder(
        houses().assign(copy=price, thousands=(price / 1000).round(2), log=np.log(price), close=close)
    )
    journal = search(SHOW_COLUMNS)
    assert nodes(journal)[0].output.split() == ["id", "size", "town", "price", "close"]
    assert "'copy', 'thousands', 'log'" in journal.task.notes[1]
    assert "log" in nodes(search(SHOW_COLUMNS, task__keep="[log]"))[0].output


def test_renamed_classes_are_withheld():
    kaggle_folder(houses().assign(code=lambda table: table.town.map({"Ash": 7, "Elm": 2, "Oak": 4})), "town")
    assert "another form: 'code'" in load_task(goal="Predict the town")[0].info.notes[1]


def test_duplicate_rows_do_not_straddle_a_fold():
    pd.concat([houses(200)] * 2).assign(id=range(400)).to_csv("twice.csv", index=False)
    split = load_task("twice.csv")[0].split
    for fold in split.folds:
        assert set(fold.train % 200).isdisjoint(np.concatenate([fold.held, split.sealed]) % 200)


def test_rows_that_are_equal_by_chance_are_not_duplicates():
    table = houses().assign(size=lambda table: table["size"] > 100)
    table.assign(price=(table.price > 130_000).astype(int)).to_csv("coarse.csv", index=False)
    assert "duplicate" not in load_task("coarse.csv")[0].info.validation


def test_the_goal_can_name_the_groups():
    houses().assign(street_id=np.repeat(range(20), 10)).to_csv("houses.csv", index=False)
    assert load_task("houses.csv", goal="Predict the price in new streets")[1].group == "street_id"
    assert load_task("houses.csv")[1].group is None
