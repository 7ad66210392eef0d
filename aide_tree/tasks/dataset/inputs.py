"""The `input/` folders that scripts see, and the submission that the user gets."""

import os
import re
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.tasks.dataset.answers import as_columns, for_user, locate
from aide_tree.tasks.dataset.cells import MISSING, is_numeric, loose, numbers, spread, write_table
from aide_tree.tasks.dataset.data import Data, spelled_like
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.media import kind_of
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.weights import with_weights

_DOCUMENT = re.compile(r"(?i)\.(md|rst|pdf|html|names)$|^(readme|licen[cs]e|(data.)?description)[^/]*$")


@dataclass(frozen=True)
class View:
    """One `input/` folder."""

    folder: Path
    ids: pd.Index  # Of the rows to predict, in the order asked for, which is not the order in the file.
    side: Listing = field(default_factory=dict)  # Inputs that take the place of the shared ones.


class Rows:
    """The labelled rows followed by the test rows, numbered together."""

    def __init__(self, data: Data, question: Question, seed: int, weight: str | None) -> None:
        self.question, self._seed, self._weight = question, seed, weight
        train, test, key = data.train, data.test, question.id
        if test is None:
            test = train.iloc[:0]
        self.labelled = np.arange(len(train))
        self.unlabelled = np.arange(len(test)) + len(train)
        # What the real test rows lack, validation must lack too.
        self.asked = [
            name
            for name in train.columns
            if name in test
            and name not in (*question.targets, *data.unknown)
            and (test.empty or not test[name].isin(MISSING).all())
        ]
        self.train_only = [name for name in train.columns if name not in (*self.asked, *question.targets)]
        if set(self.asked) <= {key} and self.train_only and not question.time:
            raise InputError(f"The test file has none of the features, such as {some(self.train_only)}.")
        self.table = pd.concat([train, test[self.asked]], ignore_index=True)
        if key not in train:
            # In random order, as a file that is sorted by label would give labels away by their number.
            order = np.random.default_rng(seed).permutation(len(self.table))
            self.table = pd.concat([pd.Series(order + 1, name=key).astype(str), self.table], axis=1)
            self.asked.insert(0, key)
        else:
            files = [name for name in data.others if not _DOCUMENT.search(name)]
            self._hide_order_of_ids(
                shares_files=any(not (kind_of(name) and question.media) for name in files)
            )
            if not test.empty and not loose(self.table[key]).is_unique:
                # Both files count from the start, and one test.csv is going to hold rows from each.
                ids = self.table[key]
                start = max(map(int, ids)) + 1 if ids.str.fullmatch(r"\d+").all() else None
                fresh = [
                    f"test_{old}" if start is None else str(start + at) for at, old in enumerate(test[key])
                ]
                self.table[key] = [*ids[: len(train)], *fresh]
        self.train = self.table.iloc[: len(train)]
        self._form, self._places = _submission_form(data, question)
        own = train if test.empty else test
        numbered = self._form.get(key, pd.RangeIndex(1, len(own) + 1))
        self._own_ids = pd.Index(own.get(key, numbered)).astype(str)
        self.habits = data.habits

    def _hide_order_of_ids(self, shares_files: bool) -> None:
        """In a file that was sorted by label and then numbered, the id is the answer. Deal the ids anew."""
        question, train = self.question, self.table.iloc[: len(self.labelled)]
        some_rows = spread(len(train), 20_000)
        ids, labels = train[question.id].iloc[some_rows], train[question.target].iloc[some_rows]
        if question.time or shares_files:  # There the ids mean something.
            return
        # Ids such as P007 count by their digits. Names have none, and may be all that there is to learn from.
        ids = numbers(ids if is_numeric(ids) else ids.str.replace(r"^\D+", "", regex=True))
        if ids.isna().any():
            return
        if question.classes or question.marks:
            in_order = labels.iloc[ids.argsort()]
            by_chance = len(labels) * (1 - (labels.value_counts(normalize=True) ** 2).sum())
            is_sorted = (in_order != in_order.shift()).sum() < by_chance / 3
        else:
            is_sorted = abs(ids.rank().corr(numbers(labels).rank())) > 0.9
        if is_sorted:
            dealt = np.random.default_rng(self._seed).permutation(train[question.id].to_numpy())
            self.table[question.id] = [*dealt, *self.table[question.id][len(train) :]]

    @property
    def truth(self) -> Array:
        """What a metric compares predictions with."""
        return with_weights(self.labels, self.train[self._weight]) if self._weight else self.labels

    @cached_property
    def labels(self) -> Array:
        if self.question.several:
            return np.column_stack([numbers(self.train[name]) for name in self.question.several])
        labels, classes = self.train[self.question.target], self.question.classes
        return pd.Index(classes).get_indexer(pd.Index(labels)) if classes else numbers(labels).to_numpy()

    def write_view(self, folder: Path, train: Array, asked: Array) -> View:
        ids = pd.Index(self.table[self.question.id].iloc[asked])
        if not self.question.time:  # Or a row's place would tell its label, and whether it is scored.
            asked = np.random.default_rng(self._seed).permutation(asked)
        write_tables(folder, self.question, self.train, self.table[self.asked].iloc[asked], train)
        return View(folder, ids)

    def write_whole_view(self, folder: Path) -> View:
        """All labelled rows, and the test rows under their own ids. With no test rows, the labelled again."""
        test = (self.table[len(self.labelled) :] if len(self.unlabelled) else self.train)[self.asked]
        test = test.assign(**{self.question.id: self._own_ids})
        write_tables(folder, self.question, self.train, test)
        return View(folder, pd.Index(self._own_ids))

    def submission(self, predictions: Array) -> str:
        """The user's file, from predictions for the test rows, or for the labelled rows if there are none."""
        form = self._form.copy()
        for name, values in for_user(predictions[self._places], self.question).items():
            form[_as_in(form, name)] = values
        return str(form[~np.isnan(predictions[self._places, 0])].to_csv(index=False))


def write_tables(
    folder: Path, question: Question, known: pd.DataFrame, test: pd.DataFrame, rows: Array | None = None
) -> None:
    """Of the `known` rows only `rows` are shown, if given."""
    if question.classes:
        guess = np.full((len(test), len(question.classes)), 1 / len(question.classes))
    else:
        labels = known[question.targets].iloc[slice(None) if rows is None else rows]
        guess = np.tile(labels.apply(numbers).median().to_numpy(), (len(test), 1))
    sample = pd.DataFrame({question.id: test[question.id], **as_columns(guess, question)})
    folder.mkdir(parents=True, exist_ok=True)
    write_table(known, folder / "train.csv", rows)
    write_table(test, folder / "test.csv")
    write_table(sample, folder / "sample_submission.csv")


def mirror(shared: Listing, folder: Path, copy: bool) -> dict[str, Path]:
    """Gather the shared files, once for all jobs, in a folder that holds nothing else."""
    for parent in {name.rpartition("/")[0] for name in shared}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name, path in shared.items():
        try:
            (shutil.copyfile if copy else os.link)(path, f"{folder}/{name}")
        except OSError:  # Links cannot cross file systems.
            shutil.copyfile(path, folder / name)
    return {f"input/{top}": folder / top for top in {name.split("/")[0] for name in shared}}


def _submission_form(data: Data, question: Question) -> tuple[pd.DataFrame, Array]:
    """The rows of the submission, as the user spells them, and which predicted row each one takes."""
    rows, key = data.train_as_saved if data.test_as_saved is None else data.test_as_saved, question.id
    in_order = np.arange(len(rows))
    if data.sample is None or data.test is None:
        names = [name for name in question.row_names if name in rows]
        return rows[names] if names else pd.DataFrame({key: in_order + 1}), in_order
    sample = data.sample
    answers = question.listed[:1] if question.listed else question.columns
    named = sample.drop(columns=[_as_in(sample, name) for name in answers])
    keys = spelled_like(named, rows)
    keys = keys.loc[:, keys.columns.isin(rows.columns)]
    if keys.shape[1]:
        theirs, ours = (pd.Index(_row_names(table[keys.columns])) for table in (keys, rows))
        if theirs.equals(ours):
            return sample, in_order
        if not ours.is_unique:
            raise InputError(f"The sample submission's {some(keys.columns)} cannot tell the test rows apart.")
        places = locate(theirs, ours)
        if (places < 0).any():
            raise InputError(
                f"The sample submission has ids that are not test rows: {some(theirs[places < 0])}."
            )
        if len(set(places)) == len(rows):
            return sample, places
    elif len(sample) == len(rows):
        return sample, in_order
    if keys.shape[1] < named.shape[1]:
        raise InputError(
            f"The sample submission has {len(sample):,} rows, but the test file has {len(rows):,}."
        )
    # The sample shows only a few rows.
    return rows[keys.columns].set_axis(named.columns, axis=1).reindex(columns=sample.columns), in_order


def _as_in(table: pd.DataFrame, name: str) -> str:
    return (
        name if name in table else next((own for own in table.columns if own.lower() == name.lower()), name)
    )


def _row_names(keys: pd.DataFrame) -> "pd.Series[str]":
    first = keys.iloc[:, 0]
    return first.str.cat(keys.iloc[:, 1:], sep=", ") if keys.shape[1] > 1 else first
