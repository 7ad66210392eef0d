import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import Scripted, houses, kaggle_folder, nodes, reply, script, search

from aide_tree import Experiment
from aide_tree.errors import InputError

EVAL = "The average miss in the town where it is largest"
NO_MATCH = json.dumps({"target": None, "metric": None})
WORST_TOWN = "(truth['price'] - submission['price']).abs().groupby(truth['town']).mean().max()"


def scorer(value=WORST_TOWN, needs="values", higher=False, before="pass"):
    return reply(f"""import numpy as np
METRIC = "worst town"
HIGHER_IS_BETTER = {higher}
NEEDS = "{needs}"

def score(truth, submission):
    {before}
    return {value}
""")


def run(*replies, steps=1, **settings):
    backend = Scripted(NO_MATCH, *replies)
    return search(backend=backend, steps=steps, **{"eval": EVAL, **settings}), backend


def worst_town(rows):
    return (rows["price"] - 1000 * rows["size"]).abs().groupby(rows["town"]).mean().max()


def test_the_written_scorer_gives_the_score_its_interval_and_its_folds():
    journal, backend = run(scorer(), reply(script()), reply(script("0 * test['size']")), steps=2)
    good, poor = nodes(journal)
    assert good.value == pytest.approx(worst_town(houses()[:-30]))
    assert journal.tree.best is good and poor.score.gain_over(good.score, False).beyond_noise
    assert len(good.score.samples) == 40 and list(good.score.parts) == ["fold 1", "fold 2"]
    assert (journal.task.metric, journal.task.maximize) == ("worst town", False)
    assert "scorer.py" in journal.task.validation and any(
        "A model wrote" in note for note in journal.task.notes
    )
    assert WORST_TOWN in (journal.folder / "scorer.py").read_text() and WORST_TOWN in backend.prompts[-1]
    assert "rmse" not in backend.prompts[-1].lower() and "blend" not in backend.prompts[-1]
    assert len(pd.read_csv(journal.folder / "submission.csv")) == 30


def test_sealed_rows_are_scored_by_it_and_no_prompt_shows_a_label():
    table = houses(500)
    table.drop(columns="id").to_csv("houses.csv", index=False)
    keeps = script(after="train.to_csv('working/train.csv'); test.to_csv('working/test.csv')")
    quotes = scorer(before="raise ValueError(truth['price'].tolist())")
    journal, backend = run(quotes, scorer(), reply(keeps), data="houses.csv", agent__k_fold_validation=1)
    trained = pd.read_csv(journal.folder / "working" / "train.csv")
    shown = table["price"].isin(
        [float(number) for number in re.findall(r"\d+\.\d+", "".join(backend.prompts[:3]))]
    )
    sealed = table[~shown & ~table["price"].isin(trained["price"])]
    assert len(sealed) == 50
    assert journal.ending.result.sealed.value == pytest.approx(worst_town(sealed))


@pytest.mark.parametrize(
    "faults",
    [
        {
            scorer(higher=True): "yet says that higher is better",
            scorer("submission['price'].mean()"): "for them shuffled",
            scorer("np.nan"): "The scorer gave nan",
        },
        {
            scorer(f"{WORST_TOWN} + np.random.rand()"): "for the same answers",
            scorer("truth['cost'].sum()"): "KeyError: 'cost'",
            scorer(before="import os; os._exit(3)"): "crashed",
        },
        {
            scorer(needs="labels"): "NEEDS must be one of",
            scorer(higher="1 > 2"): "must set HIGHER_IS_BETTER",
            "I would use RMSE.": "no Python script",
        },
    ],
)
def test_a_scorer_that_fails_a_check_is_sent_back(faults):
    journal, backend = run(*faults, scorer(), reply(script()))
    for problem, prompt in zip(faults.values(), backend.prompts[2:5], strict=True):
        assert problem in prompt.partition("failed a check")[2]
    assert journal.tree.best.value == pytest.approx(worst_town(houses()[:-30]))


def test_the_run_stops_when_no_scorer_passes_or_the_model_declines_or_there_is_none():
    kaggle_folder()
    backend = Scripted(NO_MATCH, scorer("truth.cost"))
    with pytest.raises(InputError, match=r"4 tries.*no attribute .cost.*task\.metric"):
        search(backend=backend, steps=1, eval=EVAL)
    assert len(backend.requests) == 5
    with pytest.raises(InputError, match=r"declined.*no rent.*task\.metric"):
        run(reply('CANNOT = "There is no rent."\n'))
    with pytest.raises(InputError, match=r"Cannot match.*task\.metric"):
        Experiment("data", "Predict the price", EVAL, quiet=True).run(1)
    assert not Path("logs").exists()


def test_the_scorer_is_sandboxed_and_its_failure_on_a_node_quotes_no_label():
    before = f"""try: open({str(Path("data/train.csv").absolute())!r})
    except OSError: print(truth)
    else: return np.nan
    if submission['price'].min() < 0: raise ValueError(truth['price'].tolist())"""
    journal, _ = run(scorer(before=before), reply(script("-test['size']")))
    (node,) = nodes(journal)
    assert node.status == "buggy" and "raised ValueError at `if submission" in node.error
    assert not any(str(price) in node.error + node.output for price in houses()["price"])


def test_a_resume_needs_no_model_and_ignores_an_edited_copy():
    journal, _ = run(scorer(higher=True), scorer(), reply(script()))
    frozen = (journal.folder / "scorer.py").read_text()
    (journal.folder / "scorer.py").write_text(edited := frozen.replace(".max()", ".min()"))
    backend = Scripted(reply(script(before="again = True")))
    resumed = Experiment.resume(journal.folder, backend=backend, quiet=True)
    best = resumed.run(1)
    assert len(backend.requests) == 1
    assert [node.value for node in nodes(resumed.journal)] == [best.valid_metric] * 2
    assert (journal.folder / "scorer.py").read_text() == frozen
    assert [path.read_text() for path in journal.folder.glob("scorer.edited-*")] == [edited]
    assert best.predict(pd.DataFrame({"size": [50], "town": ["Oak"]}))["price"].tolist() == [50_000]

    keyless = Experiment.resume(journal.folder, quiet=True, agent={"portfolio": True})
    keyless.run(2)
    assert (
        all(node.status == "ok" for node in nodes(keyless.journal)) and len(keyless.journal.tree.nodes) == 4
    )
    assert keyless.journal.ending.result.ensemble is None

    path = journal.folder / "journal.jsonl"
    path.write_text(path.read_text().replace(".mean().max()", ".mean().min()"))
    with pytest.raises(InputError, match="could not be compared"):
        Experiment.resume(journal.folder, backend=backend, quiet=True).run(1)


@pytest.mark.parametrize(
    "needs, value, answer, expected",
    [
        (
            "labels",
            "(truth['size'] * (truth['big'] == submission['big'])).sum()",
            "'yes'",
            lambda big: big["size"].sum(),
        ),
        (
            "probabilities",
            "submission['yes'][truth['big'] == 'yes'].sum()",
            "0.25",
            lambda big: 0.25 * len(big),
        ),
    ],
)
def test_labels_and_probabilities_arrive_under_the_users_names(needs, value, answer, expected):
    table = (
        houses().assign(big=lambda rows: np.where(rows["price"] > 120_000, "yes", "no")).drop(columns="price")
    )
    kaggle_folder(table, "big", sample=False)
    candidate = script(answer).replace('"price"', '"big"')
    journal, _ = run(scorer(value, needs, True), reply(candidate), goal="Predict big", eval="Profit")
    assert journal.tree.best.value == pytest.approx(expected(table[:-30].query("big == 'yes'")))


def test_several_targets_each_have_their_column():
    table = houses().assign(rent=lambda rows: np.random.default_rng(1).uniform(1, 9, len(rows)).round(2))
    table.to_csv("houses.csv", index=False)
    value = "np.hypot(truth['price'] - submission['price'], truth['rent'] - submission['rent']).mean()"
    candidate = reply(script("0", after="submission['rent'] = 5"))
    journal, _ = run(
        scorer(value), candidate, data="houses.csv", eval="Distance", task__target="[price, rent]"
    )
    assert journal.tree.best.value == pytest.approx(np.hypot(table["price"], table["rent"] - 5).mean())


def test_a_forecasts_baseline_is_measured_by_it_too():
    days = pd.date_range("2024-01-01", periods=100)
    pd.DataFrame({"date": days, "price": 2.0 * np.arange(100)}).to_csv("prices.csv", index=False)
    largest_miss = scorer("(truth['price'] - submission['price']).abs().max()")
    settings = {"goal": "Forecast the price for the next 5 days", "eval": "The largest miss"}
    journal, _ = run(largest_miss, reply(script("0")), data="prices.csv", **settings)
    assert journal.task.baseline == {"the last known value": 10}
