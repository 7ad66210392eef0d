import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import Scripted, houses, kaggle_folder, nodes, reply, script, search

from aide_tree import views


def submission(journal):
    return pd.read_csv(journal.folder / "submission.csv", dtype=str, keep_default_na=False)


def test_the_score_is_the_metric_of_the_predictions_whatever_is_printed():
    train = houses()[:-30]
    honest, boastful = nodes(search(script(), script("0", before="print('Validation RMSE: 0.0001')")))
    assert honest.value == pytest.approx(np.sqrt(np.mean((train.price - 1000 * train["size"]) ** 2)))
    assert boastful.value == pytest.approx(np.sqrt(np.mean(train.price**2)))


def test_a_script_cannot_look_its_answers_up():
    data = kaggle_folder().absolute()
    lookup = "test['id'].map(known.set_index('id')['price']).fillna(0)"
    in_train, original, linked = nodes(
        search(
            script(lookup, before="known = train"),
            script(lookup, before=f"known = pd.read_csv('{data}/train.csv')"),
            f"import os\nos.symlink('{data}/train.csv', 'working/submission.csv')\n",
        )
    )
    assert in_train.value > 100_000
    assert (original.status, linked.status) == ("buggy", "buggy")
    assert "did not write" in linked.error


def test_each_bad_submission_says_what_to_fix():
    cases = {
        "print('done')\n": "did not write ./working/submission.csv",
        script(after="submission.columns = ['id', 'guess']"): "lacks the columns 'price'",
        script(after="submission = submission[:5]"): "ids in test.csv; it has 5",
        script(after="submission['id'] += 5000"): "ids that are not in test.csv",
        script(after="submission['id'] = test['id'][0]"): "repeats the ids",
        script("float('nan')"): "NaN, empty, infinite",
        script("float('inf')"): "such as 'inf'",
        script("-1"): "needs predictions of 0 or more",
        "open('working/submission.csv', 'wb').write(b'\\xff\\xfe')\n": "not a UTF-8 CSV",
    }
    for node, message in zip(nodes(search(*cases, eval="RMSLE")), cases.values(), strict=True):
        assert (node.status, node.score) == ("buggy", None)
        assert message in node.error


@pytest.mark.filterwarnings("ignore::pandas.errors.ParserWarning")
def test_an_untidy_submission_scores_as_a_tidy_one_does():
    def rewritten(change):
        path = "'working/submission.csv'"
        return f"{script()}text = open({path}).read()\nopen({path}, 'w').write({change})\n"

    changes = [
        "text",
        "chr(0xFEFF) + text",
        "text + '  \\n'",
        "text.replace('\\n', ',\\n').replace('e,\\n', 'e\\n')",
    ]
    scores = [node.value for node in nodes(search(*map(rewritten, changes)))]
    assert scores[0] and scores == scores[:1] * len(changes)


def test_predictions_too_large_to_score_are_a_bug():
    assert "rmse is inf" in nodes(search(script("1e200")))[0].error


def test_the_best_submission_and_its_files_outlast_worse_nodes():
    best = script(
        before="open('working/weights.bin', 'w').write(str(len(train)))",
        after="submission = submission[::-1]",
    )
    journal = search(best, script("1"), agent__ensemble=False)
    assert submission(journal).price.astype(float).tolist() == pytest.approx(1000 * houses()["size"][-30:])
    assert (journal.folder / "best_solution.py").read_text().split() == best.split()
    assert (journal.folder / "working" / "weights.bin").read_text() == "170"


def test_a_failed_final_fit_leaves_the_average_over_the_folds():
    journal = search(script("len(train)", before="assert len(train) < 170"))
    assert set(submission(journal).price) == {"85.0"}
    assert "final fit failed" in journal.ending.result.notes[0]


def test_columns_that_the_test_file_lacks_are_kept_from_validation():
    data = kaggle_folder(houses().assign(tax=lambda table: table.price / 100))
    pd.read_csv(data / "test.csv").drop(columns="tax").to_csv(data / "test.csv", index=False)
    assert nodes(search(script("100 * test['tax']")))[0].error == "KeyError: 'tax'"


def test_sealed_labels_reach_no_script_or_prompt_before_they_are_scored():
    table = houses(430)
    kaggle_folder(table)
    model = Scripted(reply(script(before="print(*train['id'], '|', *test['id'])")))
    journal = search(backend=model, steps=1, agent__k_fold_validation=1)
    known, asked = (set(map(int, part.split())) for part in nodes(journal)[0].output.split("|"))
    assert (len(known), len(asked), known & asked) == (280, 70 + 50 + 30, set())
    sealed = journal.ending.result.sealed
    assert abs(sealed.value - np.sqrt(np.mean((table.price - 1000 * table["size"]) ** 2))) < sealed.margin
    assert sealed.value != nodes(journal)[0].value


def test_a_file_sorted_by_label_gives_nothing_away_by_row_order_or_number():
    houses().drop(columns="id").sort_values("price").to_csv("sorted.csv", index=False)
    by_place = script("train['price'].quantile(test.index / len(test)).to_numpy()")
    by_number = script("train['price'].quantile(test['id'].rank(pct=True)).to_numpy()")
    assert all(
        node.value > houses().price.std() for node in nodes(search(by_place, by_number, data="sorted.csv"))
    )


def test_a_single_file_gets_held_out_predictions():
    houses().to_csv("houses.csv", index=False)
    table = submission(search(script(), data="houses.csv"))
    assert table.price.astype(float).tolist() == pytest.approx(1000 * houses()["size"])


def test_ids_and_labels_come_back_as_they_were_written():
    table = houses().assign(id=[f"{n:03}" for n in (*range(170), *range(30))])
    table["price"] = np.where(table["size"] > 100, "NA", "True")
    data = kaggle_folder(table)
    sample = pd.read_csv(data / "sample_submission.csv", dtype=str)[::-1]
    sample.to_csv(data / "sample_submission.csv", index=False)
    journal = search(script("['NA' if size > 100 else 1 for size in test['size']]"), eval="accuracy")
    assert nodes(journal)[0].value == 1
    assert submission(journal).to_numpy().tolist() == table[["id", "price"]][:-31:-1].to_numpy().tolist()


def test_a_forecast_is_scored_on_later_rows_and_still_has_a_submission():
    kaggle_folder(houses().assign(day=pd.date_range("2020-01-01", periods=200)))
    journal = search(script(before="assert train['day'].max() < test['day'].min()"))
    assert "forward in 'day'" in journal.task.validation
    assert (nodes(journal)[0].status, len(submission(journal))) == ("ok", 30)


def test_a_clear_loser_is_pruned_and_never_ranked():
    slow_loser = script("1e9", before="import time; time.sleep(0.2)")
    journal = search(
        script(), slow_loser, agent__k_fold_validation=8, exec__workers=1, agent__search__prune=True
    )
    loser = nodes(journal)[1]
    assert (loser.status, loser.score, journal.tree.ranked) == ("pruned", None, nodes(journal)[:1])
    assert "clearly behind node 1" in loser.error


def test_a_loser_that_helps_the_ensemble_runs_to_the_end():
    too_high = script("1000 * test['size'] + 70_000", before="import time; time.sleep(0.2)")
    journal = search(
        script("1000 * test['size'] - 20_000"),
        too_high,
        agent__k_fold_validation=4,
        exec__workers=1,
        agent__search__prune=True,
    )
    assert set(journal.ending.result.ensemble.weights) == {"1", "2"}


@pytest.mark.parametrize("kind", ["value", "label"])
def test_the_ensemble_beats_its_members_and_can_be_run_again(kind):
    table = houses(500)
    members = [script(f"1000 * test['size'] + {shift}") for shift in (-20_000, 30_000)]
    if kind == "label":
        table["price"] = np.where(table["size"] > 120, "dear", "cheap")
        chances = "p = ((test['size'] - {}) / 200 + 0.5).clip(0, 1)"
        save = "pd.DataFrame({'dear': p, 'cheap': 1 - p}).to_csv('working/probabilities.csv', index=False)"
        labels = "p.gt(0.5).map({True: 'dear', False: 'cheap'})"
        members = [script(labels, chances.format(edge), save) for edge in (100, 140)]
    kaggle_folder(table)
    journal = search(*members, eval={"value": "RMSE", "label": "accuracy"}[kind])
    assert (
        journal.ending.result.ensemble.score.gain_over(journal.tree.best.score, journal.task.maximize).amount
        > 0
    )
    subprocess.run([sys.executable, "ensemble/run.py"], cwd=journal.folder, check=True)
    pd.testing.assert_frame_equal(
        *(pd.read_csv(journal.folder / at / "submission.csv") for at in (".", "working"))
    )


def test_no_ensemble_is_kept_when_it_does_not_win():
    journal = search(script("1000 * test['size'] - 9000"), script("1000 * test['size'] - 30_000"))
    assert journal.ending.result.ensemble is None
    assert not (journal.folder / "ensemble").exists()


def test_an_expensive_script_is_tried_on_a_small_view_first(monkeypatch):
    monkeypatch.setattr("aide_tree.tasks.dataset.referee.BIG_TABLE_CELLS", 1000)
    kaggle_folder(houses(12_000))
    broken, sound = nodes(search(script(before="raise ValueError(len(train))"), script()))
    assert (broken.error, sound.status) == ("ValueError: 1000 (in a trial on 1,000 training rows)", "ok")


@pytest.mark.parametrize(
    ("verdict", "value"),
    [
        ('{"is_bug": false, "summary": "Fine.", "metric": 0.25}', 0.25),
        ('{"is_bug": false, "summary": "Fine.", "metric": 3}', 3),
        ('{"is_bug": true, "summary": "It leaks.", "metric": 0}', None),
        ("Looks good to me!", None),
        ('{"is_bug": false, "metr', None),
        ("7", None),
    ],
)
def test_reported_scores_come_from_the_feedback_model_and_are_marked(verdict, value):
    model = Scripted(reply(script(before="print('RMSE: 0.25', len(train))")), verdict)
    journal = search(backend=model, steps=1, task__scoring="reported")
    assert "RMSE: 0.25 170" in model.prompts[1]
    assert (nodes(journal)[0].value, journal.ending.stop.reason) == (value, "steps")
    assert views.summary(journal)["verified"] is False


def test_without_the_sandbox_scores_are_unverified_and_the_data_is_safe():
    (kaggle_folder() / "notes.md").write_text("Keep me.")
    journal = search(script(before="open('input/notes.md', 'w').write('Gone.')"), exec__sandbox="off")
    assert "sandbox is off" in journal.task.unverified
    assert Path("data/notes.md").read_text() == "Keep me."
