"""Several targets at once: numbers, or labels of which a row may have any number."""

import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import yaml

from aide_tree.errors import InputError, some
from aide_tree.tasks.dataset.cells import MISSING, is_numeric
from aide_tree.tasks.dataset.metrics import METRICS, TINY, Array, Formula, Metric
from aide_tree.tasks.dataset.question import Question

MAX_TARGETS = 500
_MARKS = [("0", "1"), ("0.0", "1.0"), ("false", "true"), ("no", "yes"), ("n", "y")]
_AVERAGED = re.compile(
    r"(?i)\b(?:(?:mean )?column.?wise|(?:averaged?|mean) (?:over|across) (?:the |all |both )*(?:\w+ )?"
    r"(?:target|column|label|output|tag)s|mc(?=rmse))"
)


def names_in(setting: str) -> list[str]:
    """The columns that `task.target` names, as in `price` or `[width, height]`."""
    try:
        names = yaml.load(setting, yaml.BaseLoader) if setting.startswith("[") else None
    except yaml.YAMLError:
        names = None
    return list(dict.fromkeys(map(str, names))) if isinstance(names, list) and names else [setting]


def are_asked_for(text: str) -> bool:
    return bool(re.search(r"(?i)multi.?(?:label|output|target)|(?:several|multiple) (?:label|target)s", text))


def is_multi_label(text: str) -> bool:
    many = "several|multiple|(?:one|zero) or more|any number of"
    return bool(re.search(rf"(?i)multi.?label|(?:{many}) (?:label|tag|genre|topic)s", text))


def without_averaging(wording: str) -> str:
    """A metric is averaged over the targets anyway, so saying so does not make it another one."""
    return _AVERAGED.sub("", wording)


def marks_of(labels: pd.DataFrame) -> tuple[str, ...]:
    """How these columns spell no and yes, or nothing if they hold numbers."""
    if labels.shape[1] > MAX_TARGETS:
        raise InputError(f"There are {labels.shape[1]:,} targets; the limit is {MAX_TARGETS}.")
    found = {cell.lower(): cell for _, cells in labels.items() for cell in cells.unique()[:3]}
    if marks := next((marks for marks in _MARKS if set(marks) == found.keys()), None):
        return tuple(found[mark] for mark in marks)
    if wordy := [name for name, cells in labels.items() if not is_numeric(cells)]:
        raise InputError(
            f"Several targets must all be numbers, or all be yes or no, unlike {some(wordy)}. "
            "Predict one in each run, with task.target."
        )
    return ()


def separator_in(column: "pd.Series[str]", is_said: bool) -> str | None:
    """What stands between the labels, if each cell lists any number of them; "[" for a list in brackets."""
    cells = column.drop_duplicates()[:5000]
    is_plural = re.search(r"(?i)(?:tag|label|genre|topic|categorie)s$", str(column.name))
    for separator in "[" if all(cell[:1] + cell[-1:] == "[]" for cell in cells) else "|;, ":
        lists = [_labels_in(cell, separator) for cell in cells if cell not in MISSING]
        labels, sizes = {label for one in lists for label in one}, set(map(len, lists))
        # Classes such as "Paris, Texas" hold a separator too, but are not freely combined.
        is_free = len(sizes) > 1 and (
            separator == "[" or (1.3 * len(labels) <= len(lists) and len(labels) <= 100)
        )
        if max(sizes, default=0) > 1 and (is_said or (is_free and (separator != " " or is_plural))):
            return separator
    return None


def combined(table: pd.DataFrame, question: Question) -> "pd.Series[str]":
    """Each row's labels as one class."""
    return table[question.target].str.cat(table[question.targets[1:]])


def spread_out(cells: "pd.Series[str]", separator: str) -> pd.DataFrame:
    """A column of 0 and 1 for each label that the cells list."""
    codes, distinct = pd.factorize(cells)
    lists = [set(_labels_in(cell, separator)) for cell in distinct]
    labels = sorted(set().union(*lists))
    if len(labels) > MAX_TARGETS:
        raise InputError(f"{cells.name!r} lists {len(labels):,} labels; the limit is {MAX_TARGETS}.")
    columns = {
        f"{cells.name}={label}": np.where([label in one for one in lists], "1", "0")[codes]
        for label in labels
    }
    return pd.DataFrame(columns, dtype=str)


def as_spelled(flags: Array, question: Question) -> dict[str, Array]:
    """Answers of yes and no, in the user's own columns and spelling."""
    if not question.listed:
        return dict(zip(question.columns, np.array(question.marks)[flags.astype(int)].T, strict=True))
    column, separator = question.listed
    labels = np.array([name.removeprefix(f"{column}=") for name in question.targets])
    lists = [labels[row].tolist() for row in flags]
    cells = [
        json.dumps(one, ensure_ascii=False) if separator == "[" else separator.join(one) for one in lists
    ]
    return {column: np.array(cells, dtype=object)}


def strata(truth: Array, question: Question) -> Array:
    """One number a row, to spread evenly over the folds: its rarest label, or its first target."""
    if not question.marks:
        return truth[:, 0]
    return np.asarray((truth / np.maximum(truth.sum(axis=0), 1)).max(axis=1))


def metric_for(question: Question, truth: Array) -> Metric:
    metric = dataclasses.replace(METRICS[question.metric], several=True)
    if question.metric == "log_loss" and (truth.sum(axis=1) == 1).all():  # They are classes, one-hot.
        return dataclasses.replace(metric, formula=_cross_entropy)
    if question.metric in _OF_THE_WHOLE:
        meaning, formula = _OF_THE_WHOLE[question.metric]
        return dataclasses.replace(metric, meaning=meaning, formula=lambda y, p: formula(y > 0, p >= 0.5))
    single = METRICS[question.metric]

    def averaged(truth: Array, predictions: Array) -> Any:
        values = np.array(
            [
                single(y.astype(int), np.column_stack([1 - p, p]))
                if question.marks
                else single(y, p[:, None])
                for y, p in zip(truth.T, predictions.T, strict=True)
            ]
        )
        defined = ~np.isnan(values) | (not question.marks)  # A rare label may be absent from these rows.
        return values[defined].sum() / defined.sum()

    return dataclasses.replace(
        metric, meaning=f"{metric.meaning}, averaged over the targets", formula=averaged
    )


def _labels_in(cell: str, separator: str) -> Sequence[str]:
    if separator == "[":
        return [label for part in cell[1:-1].split(",") if (label := part.strip(" \"'"))]
    return [label for part in cell.split(separator) if (label := part.strip())]


def _cross_entropy(truth: Array, chances: Array) -> Any:
    chances = np.maximum(chances, TINY)
    return -np.log((truth * chances).sum(axis=1) / chances.sum(axis=1)).mean()


def _f1(true: Array, said: Array, axis: int | None) -> Any:
    return 2 * (true & said).sum(axis) / np.maximum(true.sum(axis) + said.sum(axis), 1)


_OF_THE_WHOLE: dict[str, tuple[str, Formula]] = {
    "accuracy": ("share of rows with every label right", lambda y, p: (y == p).all(axis=1).mean()),
    "hamming_loss": ("share of all yes-or-no answers that are wrong", lambda y, p: (y != p).mean()),
    "f1_micro": ("F1 of all labels together", lambda y, p: _f1(y, p, None)),
    "f1_macro": ("mean F1 over the labels", lambda y, p: _f1(y, p, 0).mean()),
    "f1_samples": ("mean F1 over the rows", lambda y, p: _f1(y, p, 1).mean()),
    "f1_weighted": (
        "mean F1 over the labels, weighted by size",
        lambda y, p: _f1(y, p, 0) @ y.sum(0) / y.sum(),
    ),
}
