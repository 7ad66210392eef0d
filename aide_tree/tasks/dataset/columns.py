"""What each column of a table holds, judged from a sample of its rows."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

Kind = Literal["number", "category", "date", "text", "unused"]

_SAMPLE_CELLS = 300_000
_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "?", "-", "."]
_MOSTLY = 0.95  # A few stray words do not change a column's kind.


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    distinct: int = 0  # Different values in the sample.
    length: float = 0  # Of a text: the mean number of characters.
    days: float = 0  # Of a date: from the first to the last.
    clock: bool = False  # Of a date: whether it gives the time of day.


def describe(table: pd.DataFrame, skip: Collection[str | None]) -> list[Column]:
    """Every cell of `table` is a string. The columns in `skip` come back unused."""
    size = min(len(table), 3000, max(100, _SAMPLE_CELLS // table.shape[1]))
    sample = table.sample(size, random_state=0)
    columns = []
    for name, cells in zip(table.columns, sample.to_numpy(object).T, strict=True):
        if name not in skip and len(set(cells)) == 1:
            # A column that is nearly constant is judged by its exceptions.
            cells = np.append(cells[:1], table[name][table[name] != cells[0]][:size].to_numpy(object))
        columns.append(Column(name, "unused") if name in skip else _column(name, cells))
    return columns


def _column(name: str, cells: np.ndarray) -> Column:
    distinct = len(set(cells))
    if distinct < 2:
        return Column(name, "unused")
    filled = cells[~np.isin(cells, _MISSING)]
    if not len(filled):
        return Column(name, "category", distinct)
    if pd.notna(pd.to_numeric(filled, errors="coerce")).mean() >= _MOSTLY:
        return Column(name, "number", distinct)

    values = pd.Series(filled)
    if values.str.match(r"\d{4}-\d\d").mean() >= _MOSTLY:
        dates = pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True).dropna()
        if len(dates) >= _MOSTLY * len(values):
            days = (dates.max().date() - dates.min().date()).days
            return Column(name, "date", distinct, days=days, clock=dates.dt.hour.nunique() > 2)

    lengths = values.str.len()
    words = values.str.count(" ").mean() + 1
    unique = distinct / len(values)
    if words == 1 and unique > 0.98 and lengths.nunique() == 1 and values.str.contains(r"\d").mean() > 0.9:
        return Column(name, "unused")  # A serial number or a hash.
    if distinct > 10 and (unique > 0.6 or (unique > 0.15 and words > 4)):
        return Column(name, "text", distinct, length=lengths.mean())
    return Column(name, "category", distinct)
