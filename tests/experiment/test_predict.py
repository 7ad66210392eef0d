import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import Scripted, aide, houses, kaggle_folder, reply, script, search

from aide_tree import Experiment


def test_the_command_applies_the_ensemble_without_the_original_data():
    journal = search(*(script(f"1000 * test['size'] + {shift}") for shift in (-20_000, 30_000)))
    shutil.rmtree("data")
    Path("new.csv").write_text("town;SIZE;id;note\nOak;100,5;007;x\nElm;50;008;y\n")
    done = aide("predict", journal.folder, "new.csv", "-o", "out.csv")
    assert done.returncode == 0, done.stderr
    weights = journal.ending.result.ensemble.weights
    shift = -20_000 * weights["1"] + 30_000 * weights["2"]
    out = pd.read_csv("out.csv", dtype={"id": str})
    assert (list(out.id), list(out.price)) == (
        ["007", "008"],
        pytest.approx([100_500 + shift, 50_000 + shift]),
    )

    Path("new.csv").write_text("id,town\n1,Oak\n")
    for out, message in (("out.csv", "lack the columns 'size'"), ("new.csv", "other than the input")):
        refused = aide("predict", journal.folder, "new.csv", "-o", out)
        assert (refused.returncode, message in refused.stderr) == (2, True)


def test_a_solution_predicts_for_a_frame_under_its_index():
    kaggle_folder(houses().assign(price=lambda table: (table.price > 130_000).astype(int)))
    model = Scripted(reply(script("(test['size'] > 120).astype(int)")))
    best = Experiment("data", "Predict the price", "accuracy", backend=model, agent={"portfolio": False}).run(
        1
    )
    new = pd.DataFrame({"size": [180.0, 60.0, None], "town": ["Oak", "Elm", None]}, index=[7, 7, 3])
    pd.testing.assert_frame_equal(best.predict(new), pd.DataFrame({"price": [1, 0, 0]}, index=new.index))
