"""Which of the user's other files a script may read. A file that may hold the labels is withheld."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aide_tree.errors import InputError, some
from aide_tree.files import open_text
from aide_tree.tasks.dataset import media
from aide_tree.tasks.dataset.cells import MISSING, is_numeric, loose, loosely, numbers, spread
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.spelling import respell
from aide_tree.tasks.dataset.tables import read_table

TAKEN_NAMES = ("train.csv", "test.csv", "sample_submission.csv")
ENOUGH_ROWS = 20_000  # To tell whether two columns that are lined up say the same.
_HOLDS_LABELS, _UNCHECKED = "may hold the labels", "cannot be checked for labels"
_FIGURE = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"


def screen(
    others: Listing, train: pd.DataFrame, question: Question, keep: list[str]
) -> tuple[Listing, list[str]]:
    """The files to share, and notes on those withheld."""
    labels, shared, withheld = _Labels(train, question), {}, defaultdict(list)
    for name, path in others.items():
        risk = "" if is_kept(name, keep) else labels.risk(name, path)
        if reason := "would hide one of ours" if name in TAKEN_NAMES else risk:
            withheld[reason].append(name)
        else:
            shared[name] = path
    return shared, [
        f"Withheld from scripts, as it {reason}: {some(names)}. List a file in task.keep to share it."
        for reason, names in withheld.items()
    ]


def is_kept(name: str, keep: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) or name.startswith(f"{pattern}/") for pattern in keep)


class _Labels:
    def __init__(self, train: pd.DataFrame, question: Question) -> None:
        self.train, self.question = train, question
        self.fewest = min(20, len(train) / 2)  # Fewer rows than this can match by chance.
        self.is_label = lru_cache(100_000)(self._is_label)

    @cached_property
    def counts(self) -> "pd.Series[int]":
        return loose(self.train[self.question.target]).value_counts(sort=False)

    @cached_property
    def spellings(self) -> tuple[np.ndarray, set[str]]:
        """The labels that are numbers, in order, and the others."""
        labels = self.counts.index.to_series()
        values = numbers(labels)
        return np.sort(values.dropna().to_numpy()), set(labels[values.isna()])

    @cached_property
    def keys(self) -> "list[pd.Series[str]]":
        """The columns that single out a row."""
        some_rows = spread(len(self.train), 5 * ENOUGH_ROWS)
        return [
            loose(cells)
            for name, cells in self.train.items()
            if name != self.question.target
            and all(part.nunique() > 0.9 * len(part) for part in (cells.iloc[some_rows], cells))
        ]

    def risk(self, name: str, path: Path) -> str:
        """Why the file must be withheld, or ""."""
        if name.startswith(f"{media.FOLDER}/") and self.question.media:
            return ""
        if "/" in name and self._in_path(name):
            return "has a label in its path"
        if media.kind_of(name):
            return ""
        if name.lower().endswith((".csv", ".tsv", ".jsonl", ".parquet")):
            try:
                return _HOLDS_LABELS if self._in_table(respell([read_table(path)])[0]) else ""
            except InputError:
                pass  # It can still be searched as text.
        if name.lower().endswith((".pkl", ".pickle", ".gz", ".bz2", ".xz")) or not (file := open_text(path)):
            return _UNCHECKED
        with file:
            return self._in_text(file)

    def _in_path(self, name: str) -> bool:
        *folders, file = name.split("/")
        parts = {*folders, *(word for word in re.split(r"[._\- ]", file) if not word.isdigit())}
        return not parts.isdisjoint(self.question.classes)

    def _is_label(self, token: str) -> bool:
        values, others = self.spellings
        if not re.fullmatch(_FIGURE, token := loosely(token)):
            return token in others
        at = values.searchsorted(float(token))
        return bool(at < len(values) and values[at] == float(token))

    def _in_text(self, file: TextIO) -> str:
        phrases = [label for label in self.question.classes if not re.fullmatch(r"\w+", label)]
        hits, length, many = 0, 0, max(20, len(self.train) / 20)
        while hits < many and (text := file.read(1 << 20) + file.readline(1 << 20)):
            if "\0" in text:
                return _UNCHECKED
            tokens = Counter(re.findall(rf"{_FIGURE}|\w+", text))
            hits += sum(count for token, count in tokens.items() if self.is_label(token))
            hits += sum(map(text.count, phrases))
            length += tokens.total()
        # A description names the labels a few times. A file for one row may hold its label and little else.
        return _HOLDS_LABELS if hits > 0 and hits >= min(many, length / 3) else ""

    def _lists_labels(self, table: pd.DataFrame) -> bool:
        """Whether a column holds lists of the labels, in any order and with any separator."""
        prefix = f"{self.question.listed[0]}=" if self.question.listed else ""
        label = "|".join(re.escape(name.removeprefix(prefix)) for name in self.question.several)
        is_list = re.compile(rf"(?i)\W*(?:(?:{label})\b\W*){{2,}}+").fullmatch
        return any(sum(map(bool, map(is_list, cells[:1000]))) >= 10 for _, cells in table.items())

    def _in_table(self, table: pd.DataFrame) -> bool:
        target = self.question.target
        if target.lower() in map(str.lower, table.columns):
            return True
        if len(table) < self.fewest:
            return False
        if self.question.marks and self._lists_labels(table):
            return True
        spelled = {str(name): loose(cells) for name, cells in table.items()}
        # A copy in any order, under any name, has each label as often as the original does.
        # One row is lost when there is no header.
        if abs(len(table) - len(self.train)) <= 1:
            everything = pd.concat(spelled.values(), ignore_index=True)
            ours = np.append(0, self.counts)
            for places in _places(everything, self.counts.index.to_series()).reshape(-1, len(table)):
                if abs(np.bincount(places + 1, minlength=len(ours)) - ours).sum() <= 1:
                    return True
        for rows, places in self._alignments(spelled, len(table)):
            if len(rows) >= self.fewest:
                chosen = spread(len(rows), ENOUGH_ROWS)
                truth = self.train[target].iloc[places[chosen]].reset_index(drop=True)
                lined_up = table.iloc[rows[chosen]].reset_index(drop=True)
                if any(_gives_away(cells, truth) for _, cells in lined_up.items()):
                    return True
        return False

    def _alignments(
        self, table: "dict[str, pd.Series[str]]", length: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each way to line up rows of the table with labelled rows: by order, by a key, by shared columns."""
        for skipped in (0, 1):
            both = np.arange(min(length, len(self.train) - skipped))
            yield both, both + skipped
        # All its columns end to end, so that a key is hashed once.
        pairs = [(pd.concat(table.values(), ignore_index=True), key) for key in self.keys]
        if shared := [name for name in table if name in self.train]:
            sides = [table[name] for name in shared], [loose(self.train[name]) for name in shared]
            theirs, ours = (reduce(lambda left, right: left + "\0" + right, side) for side in sides)
            pairs.append((theirs, ours))
        for found, key in pairs:
            places = _places(found, key)
            is_single = np.append(~key.duplicated(keep=False), False)
            for column in places.reshape(-1, length):
                rows = np.flatnonzero(is_single[column])
                rows = rows[~pd.Index(column[rows]).duplicated()]
                yield rows, column[rows]


def _places(found: "pd.Series[str]", known: "pd.Series[str]") -> np.ndarray:
    """Where each cell first is among the known ones, or -1."""
    return np.asarray(pc.index_in(pa.array(found), pa.array(known)).fill_null(-1))


def _gives_away(cells: "pd.Series[str]", truth: "pd.Series[str]") -> bool:
    """Whether the cells are the labels again: copied, rescaled or renamed."""
    present = ~cells.isin(MISSING)
    cells, truth = cells[present], truth[present]
    labels, values = truth.nunique(), cells.nunique()
    if labels < 2 or values < 2:
        return False
    if labels > 10 and is_numeric(cells) and is_numeric(truth):
        step = 1 + len(cells) // 1000  # Some of the rows are enough to clear most columns.
        return (
            not _rank_agreement(cells[::step], truth[::step]) < 0.9 and _rank_agreement(cells, truth) > 0.999
        )
    if values == 2 and 2 < labels < len(truth) / 5:  # One column of a one-hot copy.
        marked = [truth[cells == value] for value in cells.unique()]
        return any(
            len(one) >= 5 and one.nunique() == 1 and truth.eq(one.iloc[0]).sum() == len(one) for one in marked
        )
    if values > labels + 1 or values > len(cells) / 2:
        return False
    misses = len(truth) - cells.groupby([cells, truth]).size().groupby(level=0).max().sum()
    return bool(misses <= 0.05 * (len(truth) - truth.value_counts().max()))


def _rank_agreement(cells: "pd.Series[str]", truth: "pd.Series[str]") -> float:
    with np.errstate(all="ignore"):
        return abs(numbers(cells).rank().corr(numbers(truth).rank()))
