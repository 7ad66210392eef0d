"""Settling the question: from the user's keys first, then the files, then their words, then a model."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aide_tree.config import TaskConfig
from aide_tree.errors import InputError, did_you_mean, some
from aide_tree.tasks.dataset import words
from aide_tree.tasks.dataset.answers import locate, loosely
from aide_tree.tasks.dataset.folder import Data
from aide_tree.tasks.dataset.metrics import METRICS
from aide_tree.tasks.dataset.question import Answer, Question
from aide_tree.tasks.dataset.splits import new_groups_column, time_column
from aide_tree.tasks.dataset.tables import MISSING, is_numeric, numbers

MIN_ROWS = 10
MAX_CLASSES = 1000
_USUAL_TARGETS = ("target", "label", "class", "y", "outcome")
_USUAL_POSITIVES = ("1.0", "yes", "y", "positive", "pos")


@dataclass(frozen=True)
class Wish:
    """What the user wrote."""

    goal: str
    eval: str
    description: str


class Unsettled(InputError):
    """The files and the words leave the target or the metric open. A model may be able to tell."""

    def __init__(self, key: str, doubt: str, choices: str) -> None:
        super().__init__(f"{doubt}. Set task.{key} to one of {choices}.")
        self.key = key


def infer(data: Data, wish: Wish, given: TaskConfig) -> Question:
    for key in ("target", "id", "group", "time"):
        name = getattr(given, key)
        if name and name not in data.train and (key, name) not in (("group", "none"), ("time", "none")):
            hint = did_you_mean(name, data.train.columns) or f" It has {some(data.train.columns, 10)}."
            raise InputError(f"task.{key}: {data.name} has no column {name!r}.{hint}")
    if len(data.train) < MIN_ROWS:
        raise InputError(f"{data.name} has {len(data.train)} rows; validation needs at least {MIN_ROWS}.")
    target = given.target or _target(data, wish)
    labels = data.train[target]
    _require_labels(data, target)
    id_column = _id(data, target, given.id)
    sample = None if data.sample is None else _answer_part(data.sample, id_column, target)
    metric = _metric(data, target, sample, wish, given.metric)
    classes = () if METRICS[metric].needs == "values" else _classes(labels, metric, wish)
    if len(classes) > 2 and metric == "f1":
        metric = "f1_macro"
    answer, columns = _shape(sample, target, classes, metric)
    features = [
        name for name in data.train.columns if name != target and (data.test is None or name in data.test)
    ]
    time = given.time or (None if given.group else time_column(data, features, wish.goal))
    group = given.group or (new_groups_column(data, features) if time in (None, "none") else None)
    group, time = (None if name == "none" else name for name in (group, time))
    return Question(target, id_column, metric, classes, answer, columns, group, time)


def metric_by_name(name: str) -> str:
    named = [name] if name in METRICS else words.metrics_named(name, ())
    if len(named) != 1:
        hint = did_you_mean(name, METRICS) or f" Choose from {', '.join(METRICS)}."
        raise InputError(f"task.metric: there is no metric {name!r}.{hint}")
    return named[0]


def _target(data: Data, wish: Wish) -> str:
    candidates = list(data.train.columns)
    if data.test is not None:
        test = data.test
        unseen = [name for name in candidates if name not in test or test[name].isin(MISSING).all()]
        candidates = [name for name in unseen if data.train[name].ne("").any()] or candidates
    if data.sample is not None:
        asked = list(data.sample.columns[1:] if data.sample.shape[1] > 1 else data.sample.columns)
        if len(named := [name for name in asked if name in candidates]) > 1:
            raise InputError(
                f"The sample submission asks for several targets, {some(named)}; one is supported."
            )
        if asked[0] not in data.train and data.test is not None and set(data.train) <= set(data.test):
            raise InputError(f"The labels are missing: {data.name} has no column {asked[0]!r}. Add it.")
        spelled_out = [name for name in candidates if len(asked) > 1 and set(data.train[name]) == set(asked)]
        candidates = named or spelled_out or candidates
    if len(candidates) == 1:
        return candidates[0]
    plausible = [name for name in candidates if not _is_id(name, data.train[name])]
    for found in (
        words.targets_asked_for(wish.goal, plausible),
        words.targets_asked_for(wish.description, plausible),
        words.columns_mentioned(" ".join(re.findall(r"\b(?:on|of|for) (.+)", wish.eval)), plausible),
        [name for name in plausible if name.lower() in _USUAL_TARGETS[:2]],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            candidates = found
            break
    else:
        usual = [name for name in plausible[-1:] if name.lower() in _USUAL_TARGETS]
        if usual:
            return usual[0]
    raise Unsettled("target", "Cannot tell which column to predict", some(candidates, 10))


def _require_labels(data: Data, target: str) -> None:
    labels = data.train[target]
    # Among words, NA may be a label, such as North America. Among numbers it is a gap.
    missing = labels.isin(MISSING) if is_numeric(labels) else labels.eq("")
    if missing.any():
        raise InputError(
            f"Labels are missing: {target!r} is empty in {missing.sum():,} of {len(labels):,} rows of "
            f"{data.name}, first in row {missing.argmax() + 1}. Fill them in, or move those rows to test.csv."
        )
    if labels.nunique() < 2:
        raise InputError(
            f"{target!r} has only one class, {labels.iloc[0]!r}, so there is nothing to learn. "
            "If it is the wrong column, set task.target."
        )


def _is_id(name: str, cells: "pd.Series[str]") -> bool:
    looks_it = re.search(r"(?i:(?:^|[\W_])(?:id|key|uuid|index)$|^id[\W_]|^unnamed: 0$)|[a-z]I[dD]$", name)
    return bool(looks_it) and cells.is_unique


def _id(data: Data, target: str, given: str | None) -> str:
    """The column that names rows. If none does, an unused name, under which the rows will be numbered."""
    tables = [data.train] if data.test is None else [data.train, data.test]
    unique = [
        name
        for name in data.train.columns
        if name != target and all(name in table and table[name].is_unique for table in tables)
    ]
    if given and given not in unique:
        raise InputError(
            f"task.id: {given!r} must be in every table, with no value twice, and not the target."
        )
    sample = data.sample
    first = sample.columns[0] if sample is not None and sample.shape[1] > 1 else None
    if given or first in unique:
        return str(given or first)
    if first and first not in data.train and (first not in tables[-1] or tables[-1][first].is_unique):
        return str(first)
    unused = (name for name in ("id", "row_id", "row_number") if all(name not in table for table in tables))
    return next((name for name in unique if _is_id(name, data.train[name])), None) or next(unused, "_row")


def _answer_part(sample: pd.DataFrame, id_column: str, target: str) -> pd.DataFrame:
    if target in sample:
        return sample[[target]]
    return sample.drop(columns=id_column if id_column in sample else sample.columns[: sample.shape[1] > 1])


def _metric(data: Data, target: str, sample: pd.DataFrame | None, wish: Wish, given: str | None) -> str:
    labels = data.train[target]
    numeric = is_numeric(labels)
    stated = wish.eval or words.sentences_on_scoring(wish.description)
    named = words.metrics_named(stated, data.train.columns)
    if given:
        metric = metric_by_name(given)
    elif len(named) == 1:
        metric = named[0]
    elif named or wish.eval or re.search(r"(?i)evaluat|metric", stated):
        raise Unsettled("metric", f"Cannot match {stated[:80]!r} to one built-in metric", ", ".join(METRICS))
    else:
        counts = numeric and (numbers(labels) % 1 == 0).all() and labels.nunique() <= min(10, len(labels) / 4)
        is_regression = numeric and not counts
        # A goal that wants "high accuracy" for a price is not naming a metric.
        in_goal = [
            name
            for name in words.metrics_named(wish.goal, data.train.columns)
            if not (is_regression and name in ("accuracy", "precision"))
        ]
        if len(in_goal) > 1:
            raise Unsettled("metric", "Cannot tell the metric from the goal", ", ".join(METRICS))
        holds_labels = sample is None or (sample.shape[1] == 1 and set(sample.iloc[:, 0]) <= set(labels))
        metric = (
            in_goal[0] if in_goal else "rmse" if is_regression else "accuracy" if holds_labels else "log_loss"
        )
    if METRICS[metric].needs != "values":
        return metric
    values = numbers(labels)
    if (bad := ~np.isfinite(values)).any():
        raise InputError(
            f"{metric} needs numbers, but {target!r} is {labels[bad].iloc[0]!r} in row {bad.argmax() + 1}. "
            "Mend the cell, or set task.metric to a metric for classes."
        )
    if metric == "rmse_log" and not given and not 0 < values.min() < 100:
        metric = "rmsle"  # From 100 up the two agree, and at 0 only this one is defined.
    if values.min() < METRICS[metric].floor or (metric == "mape" and (values == 0).any()):
        raise InputError(
            f"{metric} is not defined for all of {target!r}, which has 0 or less. Set task.metric."
        )
    return metric


def _classes(labels: "pd.Series[str]", metric: str, wish: Wish) -> tuple[str, ...]:
    counts = labels.value_counts()
    if len(counts) > min(MAX_CLASSES, len(labels) / 2):
        raise InputError(
            f"{metric} is a metric for classes, but {labels.name!r} has {len(counts):,} different values in "
            f"{len(labels):,} rows (the limit is {MAX_CLASSES:,}, or half the rows). "
            "Set task.target or task.metric."
        )
    classes = sorted(counts.index, key=float if is_numeric(labels) else str)
    if len(classes) > 2:
        if metric in ("precision", "recall"):
            raise InputError(
                f"{metric} needs two classes, but there are {len(classes)}. Try task.metric=f1_macro."
            )
        return tuple(classes)
    said = " ".join(
        re.findall(r"(?i)(?:probability|chance|positive (?:class|label))([^.]*)", f"{wish.eval}. {wish.goal}")
    )
    for found in (
        [label for label in classes if loosely(label).lower() in _USUAL_POSITIVES],
        words.columns_mentioned(said, classes),
        classes[1:] if is_numeric(labels) else [min(reversed(classes), key=counts.__getitem__)],
    ):
        if len(found) == 1:
            return tuple(sorted(classes, key=found[0].__eq__))
    raise AssertionError("the last rule always finds one")


def _shape(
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
