"""Settling the question: from the user's keys first, then the files, then their words, then a model."""

import dataclasses
import re

import pandas as pd

from aide_tree.config import TaskConfig
from aide_tree.errors import InputError, did_you_mean, some
from aide_tree.tasks.dataset import marking, several, timeline, words
from aide_tree.tasks.dataset.cells import MISSING, is_numeric, loosely
from aide_tree.tasks.dataset.data import Data, placeholders, spelled_like
from aide_tree.tasks.dataset.groups import group_column
from aide_tree.tasks.dataset.metrics import METRICS
from aide_tree.tasks.dataset.own_metric import Function
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.wish import Unsettled, Wish

MIN_ROWS = 10
_USUAL_TARGETS = ("target", "label", "class", "y", "outcome")


def infer(data: Data, wish: Wish, given: TaskConfig, function: Function | None = None) -> Question:
    named = [given.target] if given.target in data.train else several.names_in(given.target or "")
    others = [(key, getattr(given, key)) for key in ("id", "group", "time", "weight")]
    for key, name in [*(("target", name) for name in named), *others]:
        if name and name not in data.train and (name != "none" or key in ("target", "id")):
            hint = did_you_mean(name, data.train.columns) or f" It has {some(data.train.columns, 10)}."
            raise InputError(f"task.{key}: {data.name} has no column {name!r}.{hint}")
    if len(data.train) < MIN_ROWS:
        raise InputError(f"{data.name} has {len(data.train)} rows; validation needs at least {MIN_ROWS}.")
    targets = [name for name in named if name] or _targets(data, wish)
    target, text = targets[0], f"{wish.goal}\n{wish.description}"
    if used := {given.group, given.time}.intersection(targets):
        raise InputError(f"{used.pop()!r} is the target, so the rows cannot be split by it.")
    is_said = (
        several.is_multi_label(f"{text}\n{wish.eval}") if given.multi_label is None else given.multi_label
    )
    separator = None
    if (
        len(targets) == 1
        and given.multi_label is not False
        and (is_said or not is_numeric(data.train[target][:1000]))
    ):
        separator = several.separator_in(data.train_as_saved[target], is_said)
    if separator or targets[1:]:
        question = _for_several(data, targets, separator, wish, given, function)
    else:
        question = _for_one(data, target, wish, given, function)
    features = [
        name
        for name in data.train.columns
        if name not in (*targets, *question.several) and (data.test is None or name in data.test)
    ]
    time = given.time or (None if given.group else timeline.time_column(data, features, target, text))
    group = given.group or (group_column(data, features, text) if time in (None, "none") else None)
    group, time = (None if name == "none" else name for name in (group, time))
    if time and time not in features:
        raise InputError(f"task.time: the test file has no column {time!r}.")
    series = timeline.series_columns(data.train, features, time) if time else None
    if given.horizon and series is None:
        raise InputError(
            "task.horizon needs evenly spaced times, with one row for each series. Set task.time."
        )
    horizon = given.horizon or 0
    if (
        time
        and series is not None
        and (data.test is not None or timeline.is_pure_forecast(data, target, text))
    ):
        horizon = horizon or timeline.horizon(data, time, text)
    if given.solve and not re.fullmatch(r"frame|\d+(?:x\d+)*", given.solve):
        raise InputError(f"task.solve must be frame or a shape such as 8x8, not {given.solve!r}.")
    return dataclasses.replace(
        question, group=group, time=time, series=series, horizon=horizon, solve=given.solve
    )


def _for_one(data: Data, target: str, wish: Wish, given: TaskConfig, function: Function | None) -> Question:
    _require_labels(data, target)
    id_column = _id(data, [target], given.id)
    sample = None if data.sample is None else _answer_part(data, data.sample, id_column, target)
    metric = marking.choose_metric(data, target, sample, wish, function or given.metric)
    classes: tuple[str, ...] = ()
    if METRICS[metric].needs != "values":
        data.train[target] = data.train_as_saved[target]  # A label such as 5% is a name, not a number.
        classes = marking.find_classes(data.train[target], metric)
    if len(classes) == 2:
        positive = marking.positive_class(data.train[target], sample, wish, given.positive)
        classes = tuple(sorted(classes, key=positive.__eq__))
    if len(classes) > 2 and metric == "f1":
        metric = "f1_macro"
    return Question(
        target, id_column, metric, classes, *marking.answer_shape(sample, target, classes, metric)
    )


def _for_several(
    data: Data,
    targets: list[str],
    separator: str | None,
    wish: Wish,
    given: TaskConfig,
    function: Function | None,
) -> Question:
    id_column, sample = _id(data, targets, given.id), data.sample
    if sample is not None and (
        lacking := [name for name in targets if name not in spelled_like(sample, data.train)]
    ):
        raise InputError(f"The sample submission has no column for {some(lacking)}.")
    marks: tuple[str, ...]
    if separator:
        labels, marks = several.spread_out(data.train_as_saved[targets[0]], separator), ("0", "1")
    else:
        for target in targets:
            _require_labels(data, target, may_be_constant=True)
        labels = data.train[targets]
        marks = several.marks_of(labels)
    wish = dataclasses.replace(
        wish,
        eval=several.without_averaging(wish.eval),
        description=several.without_averaging(wish.description),
    )
    metric = marking.choose_for_several(data, labels, marks, bool(separator), wish, function or given.metric)
    needs = METRICS[metric].needs
    if marks:
        for name, cells in labels.items():
            data.train[name] = cells.str.lower().eq(marks[1].lower()).astype(int).astype(str)
    names = tuple(labels.columns)
    return Question(
        names[0],
        id_column,
        metric,
        classes=(),
        answer="value" if needs == "values" else "flags" if needs == "labels" else "chances",
        columns=names,
        several=names,
        marks=() if needs == "values" else marks,
        listed=(targets[0], separator) if separator else None,
    )


def _targets(data: Data, wish: Wish) -> list[str]:
    train, test, sample = data.train, data.test, data.sample
    plausible = [name for name in train.columns if not _is_id(name, train[name]) and train[name].ne("").any()]
    # In a test file the target is absent, or else empty or filled with a placeholder.
    absent = [name for name in plausible if test is not None and name not in test]
    blank = [
        name
        for name in plausible
        if test is not None and name in test and test[name].eq(test[name].iloc[0]).all()
    ]
    empty = [name for name in blank if test is not None and test[name].iloc[0] in MISSING]
    if sample is not None:
        sample = spelled_like(sample, train)
        asked = list(sample.columns[1:] if sample.shape[1] > 1 else sample.columns)
        # A constant in the test file may be a key, such as the one year that is asked about.
        named = [name for name in asked if name in absent + empty] or [
            name for name in asked if name in blank
        ][-1:]
        named = named or [name for name in placeholders(sample, train) if name in plausible and test is None]
        named = named or [name for name in asked[-1:] if name in plausible]
        spelled_out = [name for name in absent if len(asked) > 1 and set(train[name]) == set(asked)]
        if named or spelled_out:
            return named or spelled_out[:1]
        if test is not None and not absent and not blank:
            raise InputError(f"The labels are missing: {data.name} has no column {asked[0]!r}. Add it.")
    listed = words.targets_listed(wish.goal, plausible) or words.targets_listed(wish.description, plausible)
    if listed and (test is None or set(listed) <= {*absent, *blank}):
        return listed
    wordy = [name for name in plausible if not is_numeric(train[name][:100])]
    in_words = (
        words.targets_asked_for(wish.goal, plausible, wordy)
        or words.targets_asked_for(wish.description, plausible, wordy)
        or words.columns_mentioned(" ".join(re.findall(r"\bon (.+)", wish.eval)), plausible)
    )
    in_files = absent or empty
    usual = [name for name in in_files or plausible if name.lower() in _USUAL_TARGETS[:2]]
    last = [name for name in plausible[-1:] if name.lower() in _USUAL_TARGETS]
    agreed = [name for name in in_words if name in absent + blank]
    # Where the words ask for one column and the files point to another, neither is taken on trust.
    candidates = agreed or in_words + in_files * bool(in_words) or usual or in_files or last or plausible
    if len(candidates) == 1 or (candidates == in_files and several.are_asked_for(wish.goal)):
        return candidates
    raise Unsettled("target", "Cannot tell which column to predict", some(candidates, 10))


def _require_labels(data: Data, target: str, may_be_constant: bool = False) -> None:
    labels = data.train[target]
    # Among words, NA may be a label, such as North America. Among numbers, or yes and no, it is a gap.
    spellings = {loosely(label).lower() for label in labels.unique()[:20] if label not in MISSING}
    has_gaps = is_numeric(labels) or spellings in ({"yes", "no"}, {"y", "n"}, {"0", "1"})
    missing = labels.isin(MISSING if has_gaps else ("", "NaN", "nan", "#N/A", "<NA>"))
    if missing.any():
        raise InputError(
            f"Labels are missing: {target!r} is empty in {missing.sum():,} of {len(labels):,} rows of "
            f"{data.name}, first in row {missing.argmax() + 1}. Fill them in, or move those rows to test.csv."
        )
    if labels.nunique() < 2 and not may_be_constant:
        raise InputError(
            f"{target!r} has only one class, {labels.iloc[0]!r}, so there is nothing to learn. "
            "If it is the wrong column, set task.target."
        )


def _is_id(name: str, cells: "pd.Series[str]") -> bool:
    looks_it = re.search(r"(?i:(?:^|[\W_])(?:id|key|uuid|index)$|^id[\W_]|^unnamed: 0$)|[a-z]I[dD]$", name)
    return bool(looks_it) and cells.is_unique


def _is_unique(cells: "pd.Series[str]") -> bool:
    return cells[:20_000].is_unique and cells.is_unique  # Most columns soon show that they are not.


def _id(data: Data, targets: list[str], given: str | None) -> str:
    """The column that names rows. If none does, an unused name, under which the rows will be numbered."""
    tables = [data.train] if data.test is None else [data.train, data.test]

    def is_unique(name: str | None) -> bool:
        return name not in targets and all(name in table and _is_unique(table[name]) for table in tables)

    if given and not is_unique(given):
        raise InputError(
            f"task.id: {given!r} must be in every table, with no value twice, and not the target."
        )
    sample = None if data.sample is None else spelled_like(data.sample, data.train)
    first = sample.columns[0] if sample is not None and sample.shape[1] > 1 else None
    if given or is_unique(first):
        return str(given or first)
    if first and first not in data.train and (first not in tables[-1] or tables[-1][first].is_unique):
        return str(first)
    unused = (name for name in ("id", "row_id", "row_number") if all(name not in table for table in tables))
    ids = (name for name in data.train.columns if _is_id(name, data.train[name]) and is_unique(name))
    return next(ids, None) or next(unused, "_row")


def _answer_part(data: Data, sample: pd.DataFrame, id_column: str, target: str) -> pd.DataFrame:
    names = spelled_like(sample, data.train).columns
    if target in names:
        return sample.loc[:, names == target]
    keys = names.isin([id_column, *data.train.columns])
    if keys.all():
        raise InputError(f"The sample submission has no column for the predictions, only {some(names)}.")
    return sample.loc[:, ~keys] if keys.any() else sample.iloc[:, int(len(names) > 1) :]
