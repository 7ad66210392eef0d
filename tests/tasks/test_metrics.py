import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as sk

from aide_tree.tasks.dataset.metrics import METRICS

ON_VALUES = {
    "rmse": sk.root_mean_squared_error,
    "mse": sk.mean_squared_error,
    "rmsle": sk.root_mean_squared_log_error,
    "rmse_log": lambda y, p: sk.root_mean_squared_error(np.log(y), np.log(p)),
    "mae": sk.mean_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "smape": lambda y, p: np.mean([abs(a - b) / ((a + b) / 2) for a, b in zip(y, p, strict=True)]),
    "r2": sk.r2_score,
}
ON_LABELS = {
    "hamming_loss": sk.hamming_loss,
    "f1_micro": lambda y, p: sk.f1_score(y, p, average="micro"),
    "f1_samples": lambda y, p: sk.f1_score(np.eye(9)[y], np.eye(9)[p], average="samples"),
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "f1_macro": lambda y, p: sk.f1_score(y, p, average="macro"),
    "f1_weighted": lambda y, p: sk.f1_score(y, p, average="weighted"),
    "mcc": sk.matthews_corrcoef,
    "qwk": lambda y, p: sk.cohen_kappa_score(y, p, weights="quadratic"),
}
ON_TWO_LABELS = {"f1": sk.f1_score, "precision": sk.precision_score, "recall": sk.recall_score}
ON_CHANCES = {
    "roc_auc": lambda y, p: sk.roc_auc_score(y, p, multi_class="ovr"),
    "average_precision": sk.average_precision_score,
    "log_loss": lambda y, p: sk.log_loss(y, np.maximum(p, 1e-15)),  # Kaggle's floor.
    "brier": sk.brier_score_loss,
}


def test_every_metric_has_a_reference():
    assert set(METRICS) == {*ON_VALUES, *ON_LABELS, *ON_TWO_LABELS, *ON_CHANCES}


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.floats(1e-3, 1e9)] * 2), min_size=2, max_size=30, unique_by=lambda row: row[0])
)
def test_regression_metrics_agree_with_scikit_learn(rows):
    truth, values = np.array(rows).T
    for name, reference in ON_VALUES.items():
        assert METRICS[name](truth, values[:, None]) == pytest.approx(reference(truth, values)), name


@st.composite
def class_rows(draw):
    """Every class occurs, but need not be predicted. Chances tie, and may be 1."""
    classes = draw(st.integers(2, 4))
    truth = np.array([*range(classes), *draw(st.lists(st.integers(0, classes - 1), max_size=20))])
    votes = draw(arrays(int, (len(truth), classes), elements=st.integers(0, 4), fill=st.nothing()))
    votes[:, 0] += ~votes.any(axis=1)
    return truth, votes / votes.sum(axis=1, keepdims=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=40)
@given(class_rows())
def test_class_metrics_agree_with_scikit_learn(rows):
    (truth, chances), two = rows, rows[1].shape[1] == 2
    for name, reference in (ON_LABELS | ON_TWO_LABELS if two else ON_LABELS).items():
        assert METRICS[name](truth, chances) == pytest.approx(reference(truth, chances.argmax(axis=1))), name
    for name, reference in ON_CHANCES.items():
        expected = reference(truth, chances[:, 1] if two and name != "log_loss" else chances)
        assert METRICS[name](truth, chances) == pytest.approx(expected), name


def test_the_interval_covers_the_true_score_95_times_in_100():
    rng, blocks = np.random.default_rng(0), np.arange(400) % 40
    scores = [METRICS["rmse"].score(rng.normal(size=400), np.zeros((400, 1)), blocks) for _ in range(400)]
    assert 0.92 < np.mean([abs(score.value - 1) < score.margin for score in scores]) < 0.98


def test_pairing_finds_a_gain_far_smaller_than_the_interval():
    rng, blocks, metric = np.random.default_rng(0), np.arange(2000) % 40, METRICS["mae"]
    miss = rng.lognormal(size=(2000, 1))
    old, better, same = (
        metric.score(np.zeros(2000), guess, blocks)
        for guess in (miss, miss * 0.99, miss + rng.normal(0, 0.01, miss.shape))
    )
    assert 0 < better.gain_over(old, maximize=False).amount < old.margin
    assert better.gain_over(old, maximize=False).beyond_noise
    assert not same.gain_over(old, maximize=False).beyond_noise
