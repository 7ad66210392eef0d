"""Dated side tables that will not exist for the period to predict. A fold sees only their past."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.files import open_text
from aide_tree.tasks.dataset.data import spelled_like
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.inputs import Rows, mirror
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.side_files import is_kept
from aide_tree.tasks.dataset.spelling import dates, respell
from aide_tree.tasks.dataset.splits import Fold, Split
from aide_tree.tasks.dataset.tables import TABLE_SUFFIXES, read_table
from aide_tree.tasks.dataset.timeline import moments

Cut = Callable[[float, Path], None]  # Writes the table up to a moment, in its own format.


@dataclass(frozen=True)
class History:
    cut: Cut
    lead: float  # How far it reaches beyond the labelled rows. Each fold gets as much.
    stops_short: bool  # Of the first row to predict.


class Histories:
    def __init__(self, shared: Listing, rows: Rows, split: Split, keep: list[str]) -> None:
        self._tables: dict[str, History] = {}
        self._rows, self._split, self._when = rows, split, np.empty(0)
        withheld = []
        for name, path in shared.items() if rows.question.time else ():
            if name.lower().endswith(TABLE_SUFFIXES) and not is_kept(name, keep):
                try:
                    self._consider(name, path)
                except InputError:
                    withheld.append(name)
        self.shared = {name: path for name, path in shared.items() if name not in withheld}
        self.names = list(self._tables)
        told = {
            "Each fold sees only its past, as it does not cover the period to predict": self.names,
            "Withheld from scripts, as it has dates but cannot be cut at one": withheld,
        }
        self.notes = [
            f"{what}: {some(names)}. List a file in task.keep to share it whole."
            for what, names in told.items()
            if names
        ]

    def write(self, folder: Path, fold: Fold, mirrored: Path) -> dict[str, Path]:
        """The inputs that differ for this fold from the `mirrored` ones."""
        tops = {name.split("/")[0] for name in self.names}
        beside = {
            name: mirrored / name
            for name in self.shared
            if name.split("/")[0] in tops and name not in self._tables
        }
        mirror(beside, folder, copy=False)
        for name, history in self._tables.items():
            last = self._when[fold.train].max()
            until = last + history.lead
            if history.stops_short:  # Months differ in length.
                until = min(until, np.nextafter(self._when[self._when > last].min(initial=math.inf), last))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            history.cut(until, folder / name)
        return {f"input/{top}": folder / top for top in tops}

    def _consider(self, name: str, path: Path) -> None:
        try:
            table = spelled_like(read_table(path), self._rows.train)
        except InputError:
            return
        if not (dated := self._dated(table)):
            return
        last, (first_asked, last_asked) = self._last_and_asked()
        known = np.unique(dated[1][np.isfinite(dated[1])])
        # The last holiday may come well before the last day to predict, but no sooner than holidays do.
        if known[-1] >= first_asked and known[-1] + np.diff(known).max(initial=0) >= last_asked:
            return
        cut = _cutter(path, table, *dated)
        self._tables[name] = History(cut, max(0, known[-1] - last), known[-1] < first_asked)

    def _dated(self, table: pd.DataFrame) -> tuple[str, Array] | None:
        """The column that says when each row happened, and its moments."""
        train, time = self._rows.train, self._rows.question.time
        assert time
        has_dates = dates(train[time][:100]) is not None
        names = [time] if time in table else list(table.columns) * has_dates
        if time not in table and any(
            name in train and cells.is_unique and train[name][:1000].isin(cells).mean() > 0.9
            for name, cells in table.items()
        ):
            return None  # A row for each shop or item. The day that a shop opened is one of its traits.
        found = {}
        for name in names:
            if name == time or table[name][:100].str.match(r".*\d[-/. ]\w+[-/. ,]|\d{4}-|\d{8}$").any():
                cells = respell([table[[name]]], {"day_first": dict(self._rows.habits.get("day_first", {}))})
                if (dates(cells[0][name]) is not None) == has_dates:
                    found[name] = moments(cells[0][name])
        usable = {
            name: one.to_numpy() for name, one in found.items() if one is not None and one.nunique() > 1
        }
        # Of an order's dates, the day that it was placed comes first.
        return min(usable.items(), key=lambda item: np.nanmax(item[1]), default=None)

    def _last_and_asked(self) -> tuple[float, tuple[float, float]]:
        """The last labelled moment, and the span to predict: the test rows', or else one like a fold's."""
        rows, fold = self._rows, self._split.folds[-2]
        if not len(self._when):
            self._when = np.asarray(moments(rows.table[str(rows.question.time)]))
        last, asked = self._when[rows.labelled].max(), self._when[rows.unlabelled]
        if not (asked > last).any():
            asked = last + self._when[fold.held] - self._when[fold.train].max()
        return last, (asked[asked > last].min(), np.nanmax(asked))


def _cutter(path: Path, table: pd.DataFrame, column: str, when: Array) -> Cut:
    """What is left is byte for byte the user's, so a script reads it as it reads the whole."""
    if path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        if parquet.read_metadata(path).num_rows == len(table):
            return lambda until, target: parquet.write_table(
                parquet.read_table(path).filter(~(when > until)), target
            )
    elif path.suffix.lower() != ".json" and (file := open_text(path)):
        file.close()
        encoding = file.encoding
        spans_lines = "json" not in path.suffix and any(
            cells.str.contains("\n", regex=False).any() for _, cells in table.items()
        )

        def records() -> list[str]:
            with path.open(encoding=encoding, errors="replace", newline="") as text:
                return re.findall(r'(?:"[^"]*"|.)*\n?', text.read()) if spans_lines else list(text)

        # From the end, so that titles and the header are what is left over.
        lines, cells, row = records(), table[column].tolist(), len(table) - 1
        of_lines = np.full(len(lines), -math.inf)
        for at in reversed(range(len(lines))):
            if row >= 0 and cells[row] in lines[at] and lines[at].strip(",;|\t\r\n "):
                of_lines[at], row = when[row], row - 1

        def cut(until: float, target: Path) -> None:
            with target.open("w", encoding=encoding, errors="replace", newline="") as text:
                text.writelines(compress(records(), (~(of_lines > until)).tolist()))

        if row < 0:
            return cut
    raise InputError(f"Cannot tell the rows of {path.name} apart.")
