"""Between a submission file and a matrix of predictions."""

import csv
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aide_tree.errors import some
from aide_tree.tasks.dataset import several
from aide_tree.tasks.dataset.cells import TEXT, as_arrow, floats, loose
from aide_tree.tasks.dataset.metrics import METRICS, Array
from aide_tree.tasks.dataset.question import Question

Columns = dict[
    str, Any
]  # Of Arrow text. With a DataFrame, reading would be most of our work on a small node.
READ_WHOLE = 1 << 28  # Bytes. Of a larger file, no more than the expected rows are read.


class BadSubmission(Exception):
    """The message tells the script's author what to fix."""


def read_predictions(working: Path, question: Question, ids: pd.Index) -> Array:
    """The predictions that a script left for the rows `ids`, in that order."""
    table = _read(working / "submission.csv", len(ids))
    expected = [question.id, *question.columns]
    if missing := [column for column in expected if column not in table]:
        raise BadSubmission(
            f"submission.csv lacks the columns {some(missing)}; it has {some(table)}. "
            "Give it the columns of sample_submission.csv."
        )
    order = _row_order(_as_index(table[question.id]), ids)
    answers = {name: table[name] for name in question.columns}
    if question.answer == "label":
        labels = _as_index(table[question.columns[0]])
        return _from_labels(labels, working / "probabilities.csv", question.classes)[order]
    if question.answer == "flags":
        return _from_flags(answers, working / "probabilities.csv")[order]
    values, metric = _numbers(answers, "submission.csv")[order], METRICS[question.metric]
    if values.min() < metric.floor:
        bound = "above 0" if metric.floor else "of 0 or more"
        raise BadSubmission(f"{metric.name} needs predictions {bound}, but the lowest is {values.min():g}.")
    if metric.needs == "probabilities":
        if values.min() < -1e-6 or values.max() > 1 + 1e-6:
            raise BadSubmission("submission.csv must hold probabilities between 0 and 1.")
        if question.answer == "probabilities":
            if abs(values.sum(axis=1) - 1).max() > 0.01:
                raise BadSubmission("The probabilities in each row of submission.csv must add up to 1.")
            values = values / values.sum(axis=1, keepdims=True)
        values = values.clip(0, 1)
    return np.hstack([1 - values, values]) if question.answer == "probability" else values


def as_columns(predictions: Array, question: Question) -> dict[str, Array]:
    """The answer columns of a script's submission."""
    if question.answer == "flags":
        predictions = (predictions >= 0.5).astype(int)
    elif question.answer == "label":
        predictions = np.array(question.classes)[predictions.argmax(axis=1)][:, None]
    elif question.answer == "probability":
        predictions = predictions[:, 1:]
    return dict(zip(question.columns, predictions.T, strict=True))


def for_user(predictions: Array, question: Question) -> dict[str, Array]:
    """The answer columns of the user's submission."""
    if question.answer == "flags":
        return several.as_spelled(predictions >= 0.5, question)
    return as_columns(predictions, question)


def locate(found: pd.Index, known: pd.Index) -> Array:
    """Where each found text is among the known ones, or -1. A trip through pandas turns 007 into 7 or 7.0."""
    places = known.get_indexer(found)
    if (lost := places < 0).any():
        spelled = pd.Series(range(len(known)), index=loose(pd.Series(known)))
        spelled = spelled[~spelled.index.duplicated(keep=False)]
        places[lost] = spelled.reindex(loose(pd.Series(found[lost])), fill_value=-1)
    return places


def _read(path: Path, rows: int) -> Columns:
    if not path.is_file():
        raise BadSubmission(f"The script did not write ./working/{path.name}.")
    if plain := _read_plain(path, rows):
        return plain
    try:  # pandas forgives more, such as a comma at the end of each row.
        table = pd.read_csv(path, dtype=str, keep_default_na=False, nrows=rows + 1, index_col=False)
    except ValueError as problem:
        raise BadSubmission(f"{path.name} is not a UTF-8 CSV file: {str(problem).strip()[:200]}") from None
    if len(table) != rows:
        count = f"{len(table):,}" if len(table) < rows else "more"
        raise BadSubmission(
            f"{path.name} needs one row for each of the {rows:,} ids in test.csv; it has {count}."
        )
    return {str(name): as_arrow(cells) for name, cells in table.items()}


def _read_plain(path: Path, rows: int) -> Columns | None:
    """None unless the file is strictly CSV, with that many rows."""
    if path.stat().st_size > READ_WHOLE:
        return None
    with suppress(ValueError, csv.Error), path.open(encoding="utf-8", newline="") as file:
        types = dict.fromkeys(next(csv.reader(file), []), pa.large_string())
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=types),
        )
        if len(table) == rows and table.column_names == list(types):
            return dict(zip(types, table.columns, strict=True))
    return None


def _as_index(cells: Any) -> pd.Index:
    index: pd.Index = pd.Index(pd.array(cells, dtype=TEXT))
    return index


def _row_order(found: pd.Index, ids: pd.Index) -> Array:
    places = locate(found, ids)
    if (places < 0).any():
        raise BadSubmission(
            f"submission.csv has ids that are not in test.csv: {some(found[places < 0])}. Copy the id column."
        )
    if np.bincount(places).max(initial=0) > 1:
        repeated = pd.Index(places).duplicated()
        raise BadSubmission(f"submission.csv repeats the ids {some(found[repeated])}. Write each id once.")
    return places.argsort()


def _numbers(table: Columns, name: str) -> Array:
    values = np.array([floats(cells) for cells in table.values()]).T
    if (bad := ~np.isfinite(values)).any():
        row, column = np.argwhere(bad)[0]
        example = list(table.values())[column][row].as_py()
        raise BadSubmission(
            f"{name} has {bad.sum():,} predictions that are NaN, empty, infinite or not numbers, "
            f"such as {some([example])}. Every prediction must be a finite number."
        )
    return values


def _from_flags(flags: Columns, probabilities: Path) -> Array:
    for word, digit in (("True", "1"), ("False", "0")):
        flags = {name: pc.if_else(pc.equal(cells, word), digit, cells) for name, cells in flags.items()}
    votes = _numbers(flags, "submission.csv")
    if not np.isin(votes, (0, 1)).all():
        raise BadSubmission("submission.csv must hold 0 or 1 for each label.")
    try:
        table = _read(probabilities, len(votes))
        chances = _numbers({name: table[name] for name in flags}, probabilities.name).clip(0, 1)
    except (BadSubmission, KeyError):
        return votes
    return np.where((chances >= 0.5) == votes, chances, 0.49 * chances + 0.51 * votes)


def _from_labels(labels: pd.Index, probabilities: Path, classes: tuple[str, ...]) -> Array:
    chosen = locate(labels, pd.Index(classes))
    if (chosen < 0).any():
        raise BadSubmission(
            f"submission.csv has labels that are not in train.csv: {some(labels[chosen < 0].unique())}. "
            f"Predict one of {some(classes)}."
        )
    votes = np.zeros((len(labels), len(classes)))
    votes[np.arange(len(labels)), chosen] = 1
    try:
        table = _read(probabilities, len(labels))
        places = locate(pd.Index(list(table)), pd.Index(classes))
        chances = np.zeros_like(votes)
        if known := {name: table[name] for name, place in zip(table, places, strict=True) if place >= 0}:
            chances[:, places[places >= 0]] = _numbers(known, probabilities.name).clip(0, 1)
    except BadSubmission:
        return votes  # The file is optional: it only makes the script a better member of the ensemble.
    # The labels are what is scored, so where a threshold overruled the probabilities, the label must lead.
    overruled = chances.argmax(axis=1) != chosen
    chances[overruled] = 0.49 * chances[overruled] + 0.51 * votes[overruled]
    return chances
