from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from support import Scripted, houses, kaggle_folder, load_task, nodes, reply, script, search

from aide_tree import InputError

TRAIN = houses()[:-30]


def test_a_function_in_a_file_scores_and_the_model_reads_it():
    Path("mine.py").write_text(
        "def overshoot(y_true, y_pred):\n    return (y_pred - y_true).clip(0).mean()\n"
    )
    model = Scripted(reply(script()))
    journal = search(backend=model, steps=1, eval="How far we overshoot", task__metric="mine.py:overshoot")
    assert (journal.task.metric, journal.task.maximize) == ("overshoot", False)
    assert nodes(journal)[0].value == pytest.approx((1000 * TRAIN["size"] - TRAIN.price).clip(0).mean())
    assert "(y_pred - y_true).clip(0)" in model.prompts[0]


@pytest.mark.parametrize(
    ("function", "prediction"),
    [
        (metrics.jaccard_score, "(test['size'] > 120).astype(int)"),
        (metrics.roc_auc_score, "test['size'] / 200"),
    ],
)
def test_a_callable_gets_labels_or_probabilities_as_it_asks(function, prediction):
    kaggle_folder(houses().assign(price=lambda table: (table.price > 130_000).astype(int)))
    journal = search(script(prediction), task__metric=function)
    expected = function(TRAIN.price > 130_000, eval(prediction, {"test": TRAIN}))
    assert (journal.task.maximize, nodes(journal)[0].value) == (True, pytest.approx(expected))


def test_predictions_that_the_function_rejects_are_a_bug():
    journal = search(script("-5"), script(), task__metric=metrics.mean_poisson_deviance)
    assert [node.status for node in nodes(journal)] == ["buggy", "ok"]
    assert np.isfinite(journal.tree.best.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def mine(a, b): return 1", "gives 1 for the truth and 1 for it shuffled"),
        ("def mine(a, b): return a.oops", "fails on values: AttributeError"),
        ("def mime(a, b): return 1", "Did you mean 'mime'"),
        ("def mine(:", "cannot load"),
    ],
)
def test_a_function_that_cannot_score_is_refused(source, message):
    kaggle_folder()
    Path("own.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_task(task__metric="own.py:mine")


@pytest.mark.parametrize(
    ("formula", "classes", "answer"), [("a == b", 12, "label"), ("abs(a - b)", 6, "value")]
)
def test_the_function_shows_whether_whole_numbers_are_classes(formula, classes, answer):
    kaggle_folder(houses().assign(price=np.arange(200) % classes))
    Path("own.py").write_text(f"def mine(a, b): return ({formula}).mean()")
    assert load_task(task__metric="own.py:mine")[1].answer == answer
