import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import Scripted, load_task, nodes, reply, search

from aide_tree import Experiment, InputError

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(260, 3)).round(3), columns=["a", "b", "c"])
SIZES = pd.DataFrame(
    {"width": 10 + 2 * X.a + X.b, "depth": X.b - 1.3 * X.c, "height": 50 + X.a + 9 * X.c}
).round(3)
FLAGS = pd.DataFrame({"fun": X.a > 0, "sad": X.b > 0.3, "odd": X.c + X.a > 1, "old": X.c < 0}).astype(int)


def folder(answers, test=True, sample=None):
    table = pd.concat([pd.Series(range(260), name="id"), X, answers], axis=1)
    Path("data").mkdir()
    table[:230].to_csv("data/train.csv", index=False)
    if test:
        table[230:].drop(columns=answers.columns).to_csv("data/test.csv", index=False)
    if sample is not None:
        table[230:][["id"]].assign(**dict.fromkeys(answers, sample)).to_csv(
            "data/sample_submission.csv", index=False
        )


def listed(spell):
    return pd.DataFrame({"tags": [spell(sorted(FLAGS.columns[row > 0])) for row in FLAGS.to_numpy()]})


def answering(columns, more=""):
    return f"""import pandas as pd
test = pd.read_csv("input/test.csv")
assert list(test) == ["id", "a", "b", "c"]
out = pd.DataFrame({{"id": test.id, **{columns}}})
{more}
out.to_csv("working/submission.csv", index=False)
"""


def keyless(**settings):
    return Experiment("data", quiet=True, agent={"k_fold_validation": 2}, **settings).run(steps=3)


@pytest.mark.parametrize(
    ("layout", "settings"),
    [
        ({"sample": 0}, {"goal": "Model the boxes"}),
        ({}, {"goal": "Predict the width, depth and height of each box"}),
        ({"test": False}, {"goal": "Predict width, depth, and height from a and b."}),
        ({"test": False}, {"goal": "Predict width, depth & height"}),
        ({"test": False}, {"goal": "Predict width, depth, height"}),
        ({"test": False, "sample": 0}, {"goal": "Model the boxes"}),
        ({"test": False}, {"task__target": "[width,depth,height]"}),
        ({"test": False}, {"task__target": ["width", "depth", "height"]}),
    ],
)
def test_several_targets_are_found_and_none_is_a_feature(layout, settings):
    folder(SIZES, **layout)
    task, question = load_task(eval="mean column-wise RMSE", **settings)
    assert (question.several, question.metric) == (("width", "depth", "height"), "rmse")
    assert task.rows.asked == ["id", "a", "b", "c"]


def test_numbers_are_scored_one_target_at_a_time():
    folder(SIZES, sample=0)
    journal = search(answering('{"height": 50, "width": 10, "depth": test.b}'), eval="MCRMSE")
    guess = pd.DataFrame({"width": 10, "depth": X.b, "height": 50})
    assert nodes(journal)[0].value == pytest.approx(metrics.root_mean_squared_error(SIZES[:230], guess[:230]))
    submission = pd.read_csv(journal.folder / "submission.csv")
    assert submission[SIZES.columns].to_numpy() == pytest.approx(guess[230:].to_numpy())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("accuracy", metrics.accuracy_score),
        ("Hamming loss", metrics.hamming_loss),
        ("F1", lambda y, p: metrics.f1_score(y, p, average="macro")),
        ("micro F1", lambda y, p: metrics.f1_score(y, p, average="micro")),
        ("weighted F1", lambda y, p: metrics.f1_score(y, p, average="weighted")),
        ("sample-averaged F1", lambda y, p: metrics.f1_score(y, p, average="samples", zero_division=0)),
        ("recall", lambda y, p: metrics.recall_score(y, p, average="macro")),
        ("ROC AUC averaged over the labels", metrics.roc_auc_score),
        ("log loss", lambda y, p: metrics.log_loss(y.ravel(), p.ravel())),
    ],
)
def test_metrics_for_labels_agree_with_scikit_learn(words, expected):
    folder(FLAGS, sample=0)
    task, question = load_task(eval=words)
    truth, chances = FLAGS[:230].to_numpy(), 0.3 * FLAGS[:230].to_numpy() + 0.7 * rng.random((230, 4))
    answer = chances >= 0.5 if question.answer == "flags" else chances
    assert task._metric(task.rows.truth, chances) == pytest.approx(expected(truth, answer))


def test_one_hot_classes_get_the_log_loss_of_classes():
    classes = X.to_numpy().argmax(axis=1)
    folder(pd.DataFrame(np.eye(3, dtype=int)[classes], columns=["win", "tie", "loss"]), sample=0.33)
    task, _ = load_task(eval="log loss")
    chances = rng.dirichlet([1, 1, 1], 230)
    assert task._metric(task.rows.truth, chances) == pytest.approx(metrics.log_loss(classes[:230], chances))
    assert keyless(goal="Who wins?", eval="log loss").valid_metric < 0.4


def test_the_portfolio_predicts_several_numbers_and_the_run_resumes():
    folder(SIZES, sample=0)
    best = keyless(goal="Predict the sizes", eval="R2")
    assert best.valid_metric > 0.95
    assert metrics.r2_score(SIZES[230:], best.predict(X[230:])[SIZES.columns]) > 0.95
    assert Experiment.resume(best.folder, quiet=True).run(steps=1).valid_metric > 0.95


def test_labels_come_back_as_the_user_spells_them():
    folder(FLAGS.replace({0: "No", 1: "Yes"}), sample="No")
    submission = pd.read_csv(keyless(goal="Tag each story", eval="macro F1").folder / "submission.csv")
    assert list(submission) == ["id", *FLAGS]
    assert set(submission.fun) == {"No", "Yes"}
    assert (submission[FLAGS.columns].eq("Yes").to_numpy() == FLAGS[230:].to_numpy()).mean() > 0.85


@pytest.mark.parametrize("spell", ["|".join, " ".join, json.dumps])
def test_labels_listed_in_one_cell_go_back_into_one(spell):
    folder(listed(spell), sample=spell(["fun"]))
    perfect = """{"tags=fun": test.a > 0, "tags=sad": test.b > 0.3,
        "tags=odd": test.c + test.a > 1, "tags=old": test.c < 0}"""
    journal = search(answering(perfect), goal="Predict the tags", eval="micro F1")
    assert nodes(journal)[0].value == 1
    submission = pd.read_csv(journal.folder / "submission.csv", keep_default_na=False)
    assert submission.to_dict("list") == {"id": list(range(230, 260)), "tags": list(listed(spell).tags[230:])}


@pytest.mark.parametrize(
    "classes",
    [
        ["very good", "good", "bad", "very bad"],
        ["Paris, Texas", "Paris", "Rome"],
        ["[0, 18]", "[19, 40]"],
        [
            f"{rank}{field} {job}"
            for rank in ("", "Senior ")
            for field in ("Data", "Web", "Test")
            for job in ("Engineer", "Lead")
        ],
    ],
)
def test_classes_that_hold_a_separator_stay_classes(classes):
    folder(pd.DataFrame({"kind": rng.choice(classes, 260)}))
    assert set(load_task(goal="Predict the kind. Each has one or more loans.")[1].classes) == set(classes)


def test_the_ensemble_of_labels_is_reproduced_by_its_script():
    folder(FLAGS, sample=0)
    scripts = [
        answering(
            '{"fun": test.a, "sad": test.b - 0.3, "odd": test.c + test.a - 1, "old": -test.c}',
            f"""import numpy as np
names = ["fun", "sad", "odd", "old"]
out[names] = 1 / (1 + np.exp(-3 * out[names].add({sign} * np.sin(test.id), axis=0)))
out.to_csv("working/probabilities.csv", index=False)
out[names] = (out[names] >= 0.5).astype(int)""",
        )
        for sign in (1, -1)
    ]
    journal = search(*scripts, eval="accuracy")
    assert journal.ending.result.ensemble.score.value > 0.9 > journal.tree.best.value
    subprocess.run([sys.executable, "ensemble/run.py"], cwd=journal.folder, check=True)
    ours, again = (
        pd.read_csv(journal.folder / name) for name in ("submission.csv", "working/submission.csv")
    )
    assert ours.equals(again)


def test_solve_gets_and_returns_a_column_for_each_target():
    code = "def solve(X_train, y_train, X_val, y_val):\n    return (X_val[:, :2] > [0, 0.3]) * 0.9\n"
    best = Experiment.from_arrays(
        X.to_numpy(),
        FLAGS[["fun", "sad"]].to_numpy(),
        task={"metric": metrics.hamming_loss},
        backend=Scripted(reply(code)),
        agent={"portfolio": False},
        generate_report=False,
        quiet=True,
    ).run(steps=1)
    assert best.valid_metric == 0
    assert best.predict([[1, 0, 0]]).to_numpy().tolist() == [[1, 0]]


def test_a_side_file_with_any_one_target_is_withheld():
    folder(SIZES, sample=0)
    SIZES[["height"]].to_csv("data/notes.csv", index=False)
    assert any("notes.csv" in note and "Withheld" in note for note in load_task()[0].info.notes)


def test_targets_of_mixed_kinds_are_refused_by_name():
    folder(SIZES.assign(colour=rng.choice(["red", "tan", "blue"], 260)), sample=0)
    with pytest.raises(InputError, match=r"all be numbers.*'colour'.*task\.target"):
        load_task()


def test_a_key_settles_whether_cells_list_labels():
    folder(listed(lambda labels: ",".join(str(len(label) + ord(label[1])) for label in labels) or "1"))
    assert len(load_task(goal="Predict the tags", task__multi_label=True)[1].several) == 5
    folder_of_words = listed(lambda labels: "|".join(labels) or "none").join(X)
    folder_of_words.to_csv("words.csv", index=False)
    assert not load_task("words.csv", goal="Predict the tags", task__multi_label=False)[1].several


def test_a_last_word_may_belong_to_both_targets_and_a_goal_may_ask_for_probabilities():
    folder(FLAGS[["fun", "sad"]].add_suffix("_story"), test=False)
    _, question = load_task(goal="Predict the probability of fun and sad story")
    assert (question.several, question.metric) == (("fun_story", "sad_story"), "log_loss")


def test_every_guess_in_a_forecasts_sample_is_a_target_and_none_is_known():
    days = pd.date_range("2020-01-01", periods=270).astype(str)
    Path("data").mkdir()
    SIZES.assign(date=days[:260])[["date", "width", "depth"]].to_csv("data/train.csv", index=False)
    pd.DataFrame({"date": days[260:], "Width": 0, "depth": 0}).to_csv(
        "data/sample_submission.csv", index=False
    )
    task, question = load_task(goal="Forecast both")
    assert (question.several, task.rows.asked) == (("width", "depth"), ["date"])
    assert task.rows.submission(np.ones((10, 2))).startswith("date,Width,depth\n2020-09-17,1.0,1.0")


def test_a_key_that_is_constant_in_the_test_rows_is_no_target():
    table = X.assign(shop=np.arange(260) % 26, year=2010 + np.arange(260) // 26, sales=SIZES.width)
    Path("data").mkdir()
    table[:234].to_csv("data/train.csv", index=False)
    table[234:].assign(sales=None).to_csv("data/test.csv", index=False)
    table[234:][["shop", "year"]].assign(sales=0).to_csv("data/sample_submission.csv", index=False)
    assert load_task(goal="Model the shops")[1].targets == ["sales"]


KINDS = pd.Series(X.to_numpy().argmax(axis=1)).map(dict(enumerate(["ant", "bee", "cod"])))


@pytest.mark.parametrize(
    ("answers", "copy"),
    [
        (listed("|".join), listed(lambda labels: "+".join(rng.permutation(labels))).add_suffix("_again")),
        (
            listed("|".join),
            listed(lambda labels: "|".join(str(ord(one[1])) for one in labels)).add_suffix("_ids"),
        ),
        (FLAGS, listed("|".join)),
        (KINDS.to_frame("kind"), pd.get_dummies(KINDS, dtype=int)),
    ],
)
def test_labels_in_another_form_are_withheld_as_columns_and_as_a_file(answers, copy):
    folder(answers.join(copy), test=False)
    pd.concat([pd.Series(range(230), name="id"), copy[:230]], axis=1).to_csv("data/more.csv", index=False)
    task, _ = load_task(task__target=list(answers))
    assert task.rows.asked == ["id", "a", "b", "c"]
    assert any("Withheld from scripts" in note and "more.csv" in note for note in task.info.notes)
