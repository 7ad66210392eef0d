"""Settling the question: from the user's keys first, then the files, then their words, then a model."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aide_tree.config import TaskConfig
from aide_tree.errors import InputError, did_you_mean, some
from aide_tree.tasks.dataset import timeline, words
from aide_tree.tasks.dataset.answers import locate, loosely
from aide_tree.tasks.dataset.data import Data, spelled_like
from aide_tree.tasks.dataset.groups import group_column
from aide_tree.tasks.dataset.metrics import METRICS
from aide_tree.tasks.dataset.question import Answer, Question
from aide_tree.tasks.dataset.tables import MISSING, is_numeric, numbers

MIN_ROWS = 10
MAX_CLASSES = 1000
# With a user's own function, the question gets a built-in metric that is answered in the same shape.
OWN_ANSWERS, OWN_PROBABILITIES = "<own, on answers>", "<own, on probabilities>"
_USUAL_TARGETS = ("target", "label", "class", "y", "outcome")
_USUAL_POSITIVES = ("1", "yes", "y", "positive", "pos")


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
    if target in (given.group, given.time):
        raise InputError(f"{target!r} is the target, so the rows cannot be split by it.")
    _require_labels(data, target)
    id_column = _id(data, target, given.id)
    sample = None if data.sample is None else _answer_part(data, data.sample, id_column, target)
    metric = _metric(data, target, sample, wish, given.metric)
    classes: tuple[str, ...] = ()
    if METRICS[metric].needs != "values":
        data.train[target] = data.train_as_saved[target]  # A label such as 5% is a name, not a number.
        classes = _classes(data.train[target], metric)
    if len(classes) == 2:
        positive = _positive(data.train[target], sample, wish, given.positive)
        classes = tuple(sorted(classes, key=positive.__eq__))
    if len(classes) > 2 and metric == "f1":
        metric = "f1_macro"
    answer, columns = _shape(sample, target, classes, metric)
    features = [
        name for name in data.train.columns if name != target and (data.test is None or name in data.test)
    ]
    text = f"{wish.goal}\n{wish.description}"
    time = given.time or (None if given.group else timeline.time_column(data, features, text))
    group = given.group or (group_column(data, features, text) if time in (None, "none") else None)
    group, time = (None if name == "none" else name for name in (group, time))
    if time and time not in features:
        raise InputError(f"task.time: the test file has no column {time!r}.")
    series = timeline.series_columns(data.train, features, time) if time else None
    if given.horizon and series is None:
        raise InputError(
            "task.horizon needs evenly spaced times, with one row for each series. Set task.time."
        )
    horizon = 0 if series is None or not time else given.horizon or timeline.horizon(data, time, text)
    return Question(target, id_column, metric, classes, answer, columns, group, time, series, horizon)


def metric_by_name(name: str) -> str:
    named = [name] if name in METRICS else words.metrics_named(name, ())
    if len(named) != 1:
        hint = did_you_mean(name, METRICS) or f" Choose from {', '.join(METRICS)}."
        raise InputError(f"task.metric: there is no metric {name!r}.{hint}")
    return named[0]


def _target(data: Data, wish: Wish) -> str:
    train, test, sample = data.train, data.test, data.sample
    plausible = [name for name in train.columns if not _is_id(name, train[name]) and train[name].ne("").any()]
    # In a test file the target is absent, or else empty or filled with a placeholder.
    absent = [name for name in plausible if test is not None and name not in test]
    blank = [name for name in plausible if test is not None and name in test and test[name].nunique() == 1]
    if sample is not None:
        sample = spelled_like(sample, train)
        asked = list(sample.columns[1:] if sample.shape[1] > 1 else sample.columns)
        named = [name for name in asked if name in absent + blank] or [
            n for n in asked[-1:] if n in plausible
        ]
        if len(named) > 1 and (named := [name for name in named if name in absent] or named)[1:]:
            raise InputError(
                f"The sample submission asks for several targets, {some(named)}; one is supported."
            )
        spelled_out = [name for name in absent if len(asked) > 1 and set(train[name]) == set(asked)]
        if named or spelled_out:
            return (named or spelled_out)[0]
        if test is not None and not absent and not blank:
            raise InputError(f"The labels are missing: {data.name} has no column {asked[0]!r}. Add it.")
    wordy = [name for name in plausible if not is_numeric(train[name][:100])]
    in_words = (
        words.targets_asked_for(wish.goal, plausible, wordy)
        or words.targets_asked_for(wish.description, plausible, wordy)
        or words.columns_mentioned(" ".join(re.findall(r"\bon (.+)", wish.eval)), plausible)
    )
    empty = [name for name in blank if test is not None and test[name].iloc[0] in MISSING]
    in_files = absent or empty
    usual = [name for name in in_files or plausible if name.lower() in _USUAL_TARGETS[:2]]
    last = [name for name in plausible[-1:] if name.lower() in _USUAL_TARGETS]
    agreed = [name for name in in_words if name in absent + blank]
    # Where the words ask for one column and the files point to another, neither is taken on trust.
    candidates = agreed or in_words + in_files * bool(in_words) or usual or in_files or last or plausible
    if len(candidates) == 1:
        return candidates[0]
    raise Unsettled("target", "Cannot tell which column to predict", some(candidates, 10))


def _require_labels(data: Data, target: str) -> None:
    labels = data.train[target]
    # Among words, NA may be a label, such as North America. Among numbers, or yes and no, it is a gap.
    spellings = {loosely(label).lower() for label in labels.unique() if label not in MISSING}
    has_gaps = is_numeric(labels) or spellings in ({"yes", "no"}, {"y", "n"}, {"0", "1"})
    missing = labels.isin(MISSING if has_gaps else ("", "NaN", "nan", "#N/A", "<NA>"))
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
    sample = None if data.sample is None else spelled_like(data.sample, data.train)
    first = sample.columns[0] if sample is not None and sample.shape[1] > 1 else None
    if given or first in unique:
        return str(given or first)
    if first and first not in data.train and (first not in tables[-1] or tables[-1][first].is_unique):
        return str(first)
    unused = (name for name in ("id", "row_id", "row_number") if all(name not in table for table in tables))
    return next((name for name in unique if _is_id(name, data.train[name])), None) or next(unused, "_row")


def _answer_part(data: Data, sample: pd.DataFrame, id_column: str, target: str) -> pd.DataFrame:
    names = spelled_like(sample, data.train).columns
    if target in names:
        return sample.loc[:, names == target]
    keys = names.isin([id_column, *data.train.columns])
    if keys.all():
        raise InputError(f"The sample submission has no column for the predictions, only {some(names)}.")
    return sample.loc[:, ~keys] if keys.any() else sample.iloc[:, int(len(names) > 1) :]


def _metric(data: Data, target: str, sample: pd.DataFrame | None, wish: Wish, given: str | None) -> str:
    labels = data.train[target]
    numeric = is_numeric(labels)
    stated = wish.eval or words.sentences_on_scoring(wish.description)
    named = words.metrics_named(stated, data.train.columns)
    counts = numeric and (numbers(labels) % 1 == 0).all() and labels.nunique() <= min(10, len(labels) / 4)
    is_regression = numeric and not counts and not re.search(r"(?i)classif", wish.goal)
    holds_labels = sample is None or (sample.shape[1] == 1 and set(sample.iloc[:, 0]) <= set(labels))
    if re.search(r"(?i)probabilit|chance|how likely|likelihood", wish.goal) and labels.nunique() == 2:
        holds_labels = False
    usual = "rmse" if is_regression else "accuracy" if holds_labels else "log_loss"
    if given in (OWN_ANSWERS, OWN_PROBABILITIES):
        metric = usual if given == OWN_ANSWERS else "log_loss"
    elif given:
        metric = metric_by_name(given)
    elif len(named) == 1:
        metric = named[0]
    elif named or wish.eval or re.search(r"(?i)evaluat|metric", stated):
        choices = f"{', '.join(METRICS)}, or to path.py:function"
        raise Unsettled("metric", f"Cannot match {stated[:80]!r} to one built-in metric", choices)
    else:
        # A goal that wants "high accuracy" for a price is not naming a metric.
        in_goal = [
            name
            for name in words.metrics_named(wish.goal, data.train.columns)
            if not (is_regression and name in ("accuracy", "precision"))
        ]
        if len(in_goal) > 1:
            raise Unsettled("metric", "Cannot tell the metric from the goal", ", ".join(METRICS))
        metric = in_goal[0] if in_goal else usual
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


def _classes(labels: "pd.Series[str]", metric: str) -> tuple[str, ...]:
    counts = labels.value_counts()
    if len(counts) > min(MAX_CLASSES, len(labels) / 2):
        raise InputError(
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


def _positive(labels: "pd.Series[str]", sample: pd.DataFrame | None, wish: Wish, given: str | None) -> str:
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
