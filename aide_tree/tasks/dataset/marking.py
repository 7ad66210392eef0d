"""Settling how answers are marked: the metric, the classes, and the shape of a submission."""

import re

import numpy as np
import pandas as pd

from aide_tree.errors import InputError, did_you_mean, some
from aide_tree.tasks.dataset import own_metric, words
from aide_tree.tasks.dataset.answers import locate
from aide_tree.tasks.dataset.cells import is_numeric, loosely, numbers
from aide_tree.tasks.dataset.data import Data, spelled_like
from aide_tree.tasks.dataset.metrics import METRICS
from aide_tree.tasks.dataset.question import Answer
from aide_tree.tasks.dataset.wish import Unsettled, Wish
from aide_tree.tasks.dataset.written import NoLabelTable

MAX_CLASSES = 1000
_ASKS_HOW_LIKELY = re.compile(r"(?i)probabilit|chance|how likely|likelihood")
_USUAL_POSITIVES = ("1", "yes", "y", "positive", "pos")


def metric_by_name(name: str) -> str:
    named = [name] if name in METRICS else words.metrics_named(name, ())
    if len(named) != 1:
        hint = did_you_mean(name, METRICS) or f" Choose from {', '.join(METRICS)}."
        raise InputError(f"task.metric: there is no metric {name!r}.{hint}")
    return named[0]


def choose_metric(
    data: Data, target: str, sample: pd.DataFrame | None, wish: Wish, given: str | own_metric.Function | None
) -> str:
    labels = data.train[target]
    numeric = is_numeric(labels)
    counts = (
        numeric
        and labels[:1000].nunique() <= 10
        and (numbers(labels) % 1 == 0).all()
        and labels.nunique() <= min(10, len(labels) / 4)
    )
    counts = counts and not (
        labels.nunique() > 2 and re.search(r"(?i)forecast|how many|number of", wish.goal)
    )
    is_regression = (
        numeric and not counts and not re.search(r"(?i)classif|class folders", wish.goal + data.name)
    )
    holds_labels = sample is None or (
        sample.shape[1] == 1 and not is_regression and set(sample.iloc[:, 0].unique()) <= set(labels.unique())
    )
    if _ASKS_HOW_LIKELY.search(wish.goal) and labels.nunique() == 2:
        holds_labels = False
    usual = "rmse" if is_regression else "accuracy" if holds_labels else "log_loss"
    if callable(given):
        # The question gets a built-in metric that is answered in the same shape as the user's own.
        wants_values = numeric and not own_metric.wants_labels(given, numbers(labels).to_numpy())
        metric = "rmse" if wants_values else "accuracy"
        if own_metric.wants_probabilities(given) or usual == "log_loss":
            metric = "log_loss"
    else:
        metric = _stated(data, wish, given, is_regression) or usual
    return _defined_for(data.train[[target]], metric, bool(given))


def choose_for_several(
    data: Data,
    labels: pd.DataFrame,
    marks: tuple[str, ...],
    are_listed: bool,
    wish: Wish,
    given: str | own_metric.Function | None,
) -> str:
    shown = (
        marks
        if data.sample is None or are_listed
        else spelled_like(data.sample, data.train)[labels.columns[0]].unique()
    )
    usual = (
        "rmse"
        if not marks
        else "f1_macro"
        if set(shown) <= set(marks) and not _ASKS_HOW_LIKELY.search(wish.goal)
        else "log_loss"
    )
    if callable(given):
        metric = "log_loss" if marks and own_metric.wants_probabilities(given) else usual
    else:
        metric = _stated(data, wish, given, is_regression=not marks) or usual
    needs = METRICS[metric].needs
    if needs != "values" and not marks:
        raise InputError(
            f"{metric} needs targets that are all yes or no, unlike {some(labels)}. Set task.metric."
        )
    if needs != "labels" and are_listed and (needs == "values" or data.sample is not None):
        raise InputError(f"{metric} cannot score a list of labels. Try task.metric=f1_micro.")
    return _defined_for(labels, "f1_macro" if metric == "f1" else metric, bool(given))


def _stated(data: Data, wish: Wish, given: str | None, is_regression: bool) -> str | None:
    if given:
        return metric_by_name(given)
    stated = wish.eval or words.sentences_on_scoring(wish.description)
    named = words.metrics_named(stated, data.train.columns)
    if len(named) == 1:
        return named[0]
    if named or wish.eval or re.search(r"(?i)evaluat|metric", stated):
        choices = f"{', '.join(METRICS)}, or to path.py:function"
        raise Unsettled("metric", f"Cannot match {stated[:80]!r} to one built-in metric", choices)
    # A goal that wants "high accuracy" for a price is not naming a metric.
    in_goal = [
        name
        for name in words.metrics_named(wish.goal, data.train.columns)
        if not (is_regression and name in ("accuracy", "precision"))
    ]
    if in_goal[1:] or in_goal == ["other"]:
        raise Unsettled("metric", "Cannot tell the metric from the goal", ", ".join(METRICS))
    return in_goal[0] if in_goal else None


def _defined_for(labels: pd.DataFrame, metric: str, is_given: bool) -> str:
    if METRICS[metric].needs != "values":
        return metric
    for target, cells in labels.items():
        values = numbers(cells)
        if (bad := ~np.isfinite(values)).any():
            raise InputError(
                f"{metric} needs numbers, but {target!r} is {cells[bad].iloc[0]!r} in row "
                f"{bad.argmax() + 1}. Mend the cell, or set task.metric to a metric for classes."
            )
        if metric == "rmse_log" and not is_given and not 0 < values.min() < 100:
            metric = "rmsle"  # From 100 up the two agree, and at 0 only this one is defined.
        if values.min() < METRICS[metric].floor or (metric == "mape" and (values == 0).any()):
            raise InputError(
                f"{metric} is not defined for all of {target!r}, which has 0 or less. Set task.metric."
            )
    return metric


def find_classes(labels: "pd.Series[str]", metric: str) -> tuple[str, ...]:
    counts = labels.value_counts()
    if len(counts) > min(MAX_CLASSES, len(labels) / 2):
        raise NoLabelTable(
            f"{metric} is a metric for classes, but {labels.name!r} has {len(counts):,} different values in "
            f"{len(labels):,} rows (the limit is {MAX_CLASSES:,}, or half the rows). "
            "Set task.target or task.metric."
        )
    if len(counts) > 2 and metric in ("precision", "recall"):
        raise InputError(
            f"{metric} needs two classes, but there are {len(counts)}. Try task.metric=f1_macro."
        )
    numeric = numbers(labels).notna().all()
    if len(counts) > 2 and metric == "qwk" and not numeric:
        raise InputError(f"qwk needs to know the order of {some(counts.index)}. Write the labels as numbers.")
    return tuple(sorted(counts.index, key=float if numeric else str))


def positive_class(
    labels: "pd.Series[str]", sample: pd.DataFrame | None, wish: Wish, given: str | None
) -> str:
    classes = sorted(labels.unique())
    if given and given not in classes:
        raise InputError(f"task.positive must be one of {some(classes)}, not {given!r}.")
    text, cue = f"{wish.eval}. {wish.goal}", r"(?:class|label|probability of|is|=)\s*[\"']?"
    for found in (
        [given] if given else [],
        [label for label in classes if sample is not None and list(sample.columns) == [label]],
        words.labels_mentioned(wish.eval, classes, after=cue),
        [label for label in classes if loosely(label).lower() in _USUAL_POSITIVES and "2" not in classes],
        words.labels_mentioned(text, classes, after=cue),
        [] if is_numeric(labels) else words.labels_mentioned(wish.eval, classes),
        [] if is_numeric(labels) else words.labels_mentioned(text, classes),
    ):
        if len(found) == 1:
            return str(found[0])
    return str(max(classes, key=float) if is_numeric(labels) else labels.value_counts().index[-1])


def answer_shape(
    sample: pd.DataFrame | None, target: str, classes: tuple[str, ...], metric: str
) -> tuple[Answer, tuple[str, ...]]:
    needs = METRICS[metric].needs
    if sample is None:
        return (
            _one_column(needs, (target,))
            if needs in ("values", "labels") or len(classes) == 2
            else ("probabilities", classes)
        )
    names = sample.columns
    if len(names) == 1 and (needs in ("values", "labels") or len(classes) == 2):
        return _one_column(needs, (names[0],))
    for spelled in (names, names.str.replace(r"^[^_]+_", "", regex=True)):  # Such as Status_C for class C.
        places = locate(spelled, pd.Index(classes, dtype=str))
        if classes and sorted(places) == list(range(len(classes))):
            return "probabilities", tuple(names[places.argsort()])
    wanted = f"a column for each of {some(classes)}" if classes else "one column of numbers"
    raise InputError(
        f"{metric} needs {wanted}, but the sample submission has {some(names)}. Mend it, or set task.metric."
    )


def _one_column(needs: str, columns: tuple[str]) -> tuple[Answer, tuple[str, ...]]:
    return "value" if needs == "values" else "label" if needs == "labels" else "probability", columns
