"""Rows that count more than others. Their weights travel with the truth, as a second column."""

import dataclasses
import re
from functools import partial

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.tasks.dataset.cells import numbers
from aide_tree.tasks.dataset.metrics import Array, Metric

# scikit-learn's function for each metric that can be weighted.
_FUNCTIONS = {
    "rmse": "root_mean_squared_error",
    "mse": "mean_squared_error",
    "rmsle": "root_mean_squared_log_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "r2": "r2_score",
    "accuracy": "accuracy_score",
    "f1": "f1_score",
    "roc_auc": "roc_auc_score",
    "log_loss": "log_loss",
}


def weight_column(columns: pd.Index, wording: str) -> tuple[str | None, str]:
    """The column that `eval` says to weight by, or that is named for it, and the rest of the wording."""
    for name in sorted(columns, key=len, reverse=True):
        # At the end of a sentence only: "weighted by size squared" is something else.
        phrase = rf"(?i)\bweighted by (?:the )?[\"'`]?{re.escape(name)}[\"'`]?(?: column)?(?=[.;)]|\s*$)"
        rest, said = re.subn(phrase, "", wording)
        if said:
            return name, rest
    return next((name for name in columns if re.fullmatch(r"(?i)sample.?weights?", name)), None), wording


def with_weights(truth: Array, column: "pd.Series[str]") -> Array:
    weights = numbers(column).to_numpy()
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(f"task.weight: {column.name!r} must hold a number of 0 or more in every row.")
    return np.column_stack([truth, weights])


def weighted(metric: Metric, column: str, classes: int) -> Metric:
    from sklearn import metrics

    is_plain = metric.needs == "values" or not (metric.several or (metric.name == "roc_auc" and classes > 2))
    if metric.name not in _FUNCTIONS or not is_plain:
        raise InputError(
            f"Rows cannot be weighted in this {metric.name}. Set task.weight=none, or another metric."
        )
    function = getattr(metrics, _FUNCTIONS[metric.name])
    if metric.name == "log_loss":
        function = partial(function, labels=range(classes))

    def formula(truth: Array, predictions: Array) -> float:
        labels, weights = truth[:, :-1] if metric.several else truth[:, 0], truth[:, -1]
        if not weights.any():
            return np.nan
        if metric.needs in ("labels", "ranking"):
            predictions = predictions.argmax(axis=1) if metric.needs == "labels" else predictions[:, 1]
        return float(function(labels.astype(int) if classes else labels, predictions, sample_weight=weights))

    meaning = f"{metric.meaning}, with each row weighted by {column!r}"
    return dataclasses.replace(metric, name=f"weighted {metric.name}", meaning=meaning, formula=formula)
