"""The built-in metrics. They are plain NumPy because an ensemble calls them thousands of times.

Predictions are always a matrix: one column per target, or one per class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aide_tree.tree import Score

Array = NDArray[Any]
Formula = Callable[[Array, Array], Any]
TINY = 1e-15


@dataclass(frozen=True)
class Metric:
    name: str
    meaning: str
    formula: Formula
    needs: Literal["values", "labels", "probabilities", "ranking"]
    maximize: bool = False
    floor: float = -np.inf  # Truth and predictions must not lie below this.
    several: bool = False  # Then the truth too has a column per target.

    def __call__(self, truth: Array, predictions: Array) -> float:
        if self.needs == "values" and not self.several:
            predictions = predictions[:, 0]
        with np.errstate(all="ignore"):
            return float(self.formula(truth, predictions))

    def score(self, truth: Array, predictions: Array, blocks: Array) -> Score:
        """The value, with one jackknife sample per block of rows, which works for any metric."""
        value = self(truth, predictions)
        rests = [blocks != block for block in np.unique(blocks)]
        if len(rests) < 3:
            return Score(value)
        without = np.array([self(truth[rest], predictions[rest]) for rest in rests])
        with np.errstate(all="ignore"):
            samples = len(rests) * value - (len(rests) - 1) * without
        return Score(value, samples.tolist() if np.isfinite(samples).all() else ())

    def smooth_loss(self, truth: Array, predictions: Array) -> float:
        """What to fit ensemble weights to. Counts and ranks move in steps, and weights overfit those."""
        if self.needs in ("labels", "ranking") and self.several:
            return float(_mse(truth, predictions))
        if self.needs in ("labels", "ranking") and truth.ndim == 1:
            return float(_squared_miss(truth, predictions))
        return self(truth, predictions) * (-1 if self.maximize else 1)


def _mse(truth: Array, values: Array) -> Any:
    return np.mean((truth - values) ** 2)


def _smape(truth: Array, values: Array) -> Any:
    return np.mean(2 * abs(truth - values) / np.maximum(abs(truth) + abs(values), TINY))


def _given_to_truth(truth: Array, chances: Array) -> Array:
    return np.take_along_axis(chances, truth[:, None], axis=1)[:, 0]


def _squared_miss(truth: Array, chances: Array) -> Any:
    return (
        np.einsum("ij,ij->", chances, chances) / len(truth) - 2 * _given_to_truth(truth, chances).mean() + 1
    )


def _brier(truth: Array, chances: Array) -> Any:
    return _squared_miss(truth, chances) / (2 if chances.shape[1] == 2 else 1)


def _log_loss(truth: Array, chances: Array) -> Any:
    return -np.log(np.maximum(_given_to_truth(truth, chances), TINY)).mean()


def _accuracy(truth: Array, chances: Array) -> Any:
    return np.mean(chances.argmax(axis=1) == truth)


def _counts(truth: Array, chances: Array) -> tuple[Array, Array, Array]:
    """For each class: how often it was rightly predicted, was true, and was predicted."""
    chosen, classes = chances.argmax(axis=1), chances.shape[1]
    right, true, said = (np.bincount(of, minlength=classes) for of in (truth[chosen == truth], truth, chosen))
    return right.astype(float), true.astype(float), said.astype(float)


def _recalls(truth: Array, chances: Array) -> Array:
    right, true, _ = _counts(truth, chances)
    return right / true


def _precision(truth: Array, chances: Array) -> Any:
    right, _, said = _counts(truth, chances)
    return right[1] / max(said[1], 1)


def _f1s(truth: Array, chances: Array) -> Array:
    right, true, said = _counts(truth, chances)
    return np.asarray(2 * right / (true + said))


def _f1_weighted(truth: Array, chances: Array) -> Any:
    return _f1s(truth, chances)[truth].mean()


def _mcc(truth: Array, chances: Array) -> Any:
    right, true, said = _counts(truth, chances)
    rows = len(truth)
    spread = np.sqrt((rows**2 - said @ said) * (rows**2 - true @ true))
    return (right.sum() * rows - true @ said) / spread if spread else 0.0


def _qwk(truth: Array, chances: Array) -> Any:
    chosen = chances.argmax(axis=1)
    by_chance = truth.var() + chosen.var() + (truth.mean() - chosen.mean()) ** 2
    return 1 - _mse(truth, chosen) / by_chance


def _roc_auc(hit: Array, scores: Array) -> Any:
    hits, ranks = hit.sum(), pd.Series(scores).rank().to_numpy()
    return (ranks[hit].sum() - hits * (hits + 1) / 2) / (hits * (len(hit) - hits))


def _average_precision(hit: Array, scores: Array) -> Any:
    _, level = np.unique(-scores, return_inverse=True)
    hits = np.bincount(level, weights=hit)
    return hits @ (hits.cumsum() / np.bincount(level).cumsum()) / hits.sum()


def _one_against_rest(formula: Formula) -> Formula:
    def averaged(truth: Array, scores: Array) -> Any:
        classes = [1] if scores.shape[1] == 2 else np.unique(truth)
        return np.mean([formula(truth == label, scores[:, label]) for label in classes])

    return averaged


# fmt: off
METRICS = {metric.name: metric for metric in [
    Metric("rmse", "root mean squared error", lambda y, p: np.sqrt(_mse(y, p)), "values"),
    Metric("mse", "mean squared error", _mse, "values"),
    Metric("rmsle", "root mean squared error of log(1 + value)",
           lambda y, p: np.sqrt(_mse(np.log1p(y), np.log1p(p))), "values", floor=0),
    Metric("rmse_log", "root mean squared error of log(value)",
           lambda y, p: np.sqrt(_mse(np.log(y), np.log(p))), "values", floor=TINY),
    Metric("mae", "mean absolute error", lambda y, p: np.mean(abs(y - p)), "values"),
    Metric("mape", "mean absolute error as a fraction of the true value",
           lambda y, p: np.mean(abs((y - p) / y)), "values"),
    Metric("smape", "symmetric mean absolute percentage error, as a fraction", _smape, "values"),
    Metric("r2", "share of variance explained", lambda y, p: 1 - _mse(y, p) / y.var(), "values", True),
    Metric("accuracy", "share of right labels", _accuracy, "labels", True),
    Metric("hamming_loss", "share of wrong labels", lambda y, p: 1 - _accuracy(y, p), "labels"),
    Metric("balanced_accuracy", "mean recall over the classes",
           lambda y, p: np.nanmean(_recalls(y, p)), "labels", True),
    Metric("precision", "precision of the positive class", _precision, "labels", True),
    Metric("recall", "recall of the positive class", lambda y, p: _recalls(y, p)[1], "labels", True),
    Metric("f1", "F1 of the positive class", lambda y, p: np.nan_to_num(_f1s(y, p)[1]), "labels", True),
    Metric("f1_macro", "mean F1 over the classes", lambda y, p: np.nanmean(_f1s(y, p)), "labels", True),
    Metric("f1_micro", "F1 of all classes together", _accuracy, "labels", True),
    Metric("f1_samples", "mean F1 over the rows", _accuracy, "labels", True),
    Metric("f1_weighted", "mean F1 over the classes, weighted by size", _f1_weighted, "labels", True),
    Metric("mcc", "Matthews correlation", _mcc, "labels", True),
    Metric("qwk", "quadratic weighted kappa", _qwk, "labels", True),
    Metric("roc_auc", "area under the ROC curve", _one_against_rest(_roc_auc), "ranking", True),
    Metric("average_precision", "average precision", _one_against_rest(_average_precision), "ranking", True),
    Metric("log_loss", "cross-entropy of the probabilities", _log_loss, "probabilities"),
    Metric("brier", "squared error of the probabilities", _brier, "probabilities"),
]}
# fmt: on
