"""Which of the user's other files a script may read. A file that may hold the labels is withheld."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePath

import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.files import decode
from aide_tree.tasks.dataset import media
from aide_tree.tasks.dataset.answers import loosely
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.spelling import respell
from aide_tree.tasks.dataset.tables import MISSING, is_numeric, numbers, read_table

TAKEN_NAMES = ("train.csv", "test.csv", "sample_submission.csv")
_HOLDS_LABELS = "may hold the labels"


def screen(
    others: Listing, train: pd.DataFrame, question: Question, keep: list[str]
) -> tuple[Listing, list[str]]:
    """The files to share, and notes on those withheld."""
    labels, shared, withheld = _Labels(train, question), {}, defaultdict(list)
    for name, path in others.items():
        kept = any(fnmatch.fnmatch(name, pattern) or name.startswith(f"{pattern}/") for pattern in keep)
        risk = "" if kept else labels.risk(name, path)
        if reason := "would hide one of ours" if name in TAKEN_NAMES else risk:
            withheld[reason].append(name)
        else:
            shared[name] = path
    return shared, [
        f"Withheld from scripts, as it {reason}: {some(names)}. List a file in task.keep to share it."
        for reason, names in withheld.items()
    ]


class _Labels:
    def __init__(self, train: pd.DataFrame, question: Question) -> None:
        self.train, self.question = train, question

    @cached_property
    def spellings(self) -> set[str]:
        return {loosely(label) for label in self.train[self.question.target].unique()}

    @cached_property
    def keys(self) -> list[pd.Index]:
        """The columns that single out a row."""
        columns = (cells for name, cells in self.train.items() if name != self.question.target)
        return [pd.Index(cells.map(loosely)) for cells in columns if cells.nunique() > 0.9 * len(cells)]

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
        with path.open("rb") as file:
            text = None if b"\0\0" in file.read(1 << 16) else decode(path.read_bytes())
        if text is None or "\0" in text or name.lower().endswith((".pkl", ".pickle", ".gz", ".bz2", ".xz")):
            return "cannot be checked for labels"
        return _HOLDS_LABELS if self._in_text(text) else ""

    def _in_path(self, name: str) -> bool:
        *folders, file = PurePath(name).parts
        parts = {*folders, *(word for word in re.split(r"[._\- ]", file) if not word.isdigit())}
        return not parts.isdisjoint(self.question.classes)

    def _in_text(self, text: str) -> bool:
        tokens = re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|\w+", text)
        hits = sum(loosely(token) in self.spellings for token in tokens)
        hits += sum(text.count(label) for label in self.question.classes if not re.fullmatch(r"\w+", label))
        # A description names the labels a few times. A file for one row may hold its label and little else.
        return hits > 0 and hits >= min(max(20, len(self.train) / 20), len(tokens) / 3)

    def _in_table(self, table: pd.DataFrame) -> bool:
        target = self.question.target
        if target.lower() in map(str.lower, table.columns):
            return True
        if len(table) < min(20, len(self.train) / 2):
            return False
        truth = self.train[target]
        for _, cells in table.items():
            # A copy in any order, under any name, has each label as often as the original does.
            ours, theirs = (column.map(loosely).value_counts() for column in (truth, cells))
            if ours.sub(theirs, fill_value=0).abs().sum() <= 1:  # One row is lost when there is no header.
                return True
        return any(
            _gives_away(cells.iloc[rows].reset_index(drop=True), truth.iloc[places].reset_index(drop=True))
            for rows, places in self._alignments(table)
            if len(rows) >= min(20, len(self.train) / 2)
            for _, cells in table.items()
        )

    def _alignments(self, table: pd.DataFrame) -> Iterator[tuple[pd.Index, pd.Index]]:
        """Each way to line up rows of the table with labelled rows: by order, by a key, by shared columns."""
        for skipped in (0, 1):
            both = pd.RangeIndex(min(len(table), len(self.train) - skipped))
            yield both, both + skipped
        pairs = [(pd.Index(cells.map(loosely)), key) for key in self.keys for _, cells in table.items()]
        if shared := [name for name in table.columns if name in self.train]:
            theirs, ours = (
                pd.MultiIndex.from_frame(side[shared].map(loosely)) for side in (table, self.train)
            )
            pairs.append((theirs, ours))
        for found, key in pairs:
            single = ~key.duplicated(keep=False)
            places = key[single].get_indexer(found)
            first = (places >= 0) & ~pd.Index(places).duplicated()
            yield table.index[first], self.train.index[single][places[first]]


def _gives_away(cells: "pd.Series[str]", truth: "pd.Series[str]") -> bool:
    """Whether the cells are the labels again: copied, rescaled or renamed."""
    present = ~cells.isin(MISSING)
    cells, truth = cells[present], truth[present]
    if truth.nunique() < 2 or cells.nunique() < 2:
        return False
    if truth.nunique() > 10 and is_numeric(cells) and is_numeric(truth):
        return abs(numbers(cells).rank().corr(numbers(truth).rank())) > 0.999
    if cells.nunique() == 2 and 2 < truth.nunique() < len(truth) / 5:  # One column of a one-hot copy.
        marked = [truth[cells == value] for value in cells.unique()]
        return any(
            len(one) >= 5 and one.nunique() == 1 and truth.eq(one.iloc[0]).sum() == len(one) for one in marked
        )
    if cells.nunique() > truth.nunique() + 1 or cells.nunique() > len(cells) / 2:
        return False
    misses = len(truth) - pd.crosstab(cells, truth).max(axis=1).sum()
    return bool(misses <= 0.05 * (len(truth) - truth.value_counts().max()))
