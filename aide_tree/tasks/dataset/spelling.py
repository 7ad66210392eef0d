"""Rewriting numbers and dates, as spreadsheets spell them, in the one form that scripts expect."""

import re
from typing import Any

import pandas as pd

from aide_tree.errors import InputError
from aide_tree.tasks.dataset.tables import MISSING

_SIGNS = str.maketrans({"\u2212": "-"} | dict.fromkeys("$€£¥% \u00a0\u202f\u2019'"))
_MARKED = (
    r"[-+\u2212]?[$€£¥]?\s?[-\u2212]?(?:\d{1,3}(?:[\s'\u2019]\d{3})+|\d*)[\d.,]*(?:[eE][-+]?\d+)?\s?[$€£¥%]?"
)
_NUMBER_WITH = {
    ".": r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:[eE][-+]?\d+)?",
    ",": r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?(?:[eE][-+]?\d+)?",
}
_CLOCK = r"(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)?"
_DAY_AND_MONTH = re.compile(rf"(\d\d?)([/.-])(\d\d?)\2(?:\d{{4}}|\d\d){_CLOCK}")
_PLAIN_DATE = re.compile(
    r"(?:\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9}\.?(?: \d\d?,)? \d{4})"
    + _CLOCK
)


# What a user's files have shown of their spelling: the decimal mark, and by column whether the day is first.
Habits = dict[str, Any]


def respell(tables: list[pd.DataFrame], habits: Habits | None = None) -> list[pd.DataFrame]:
    """The tables are judged together, so that a column means the same in all of them.

    `habits` settles what they leave open, and learns what they show.
    """
    habits = {} if habits is None else habits
    names = dict.fromkeys(name for table in tables for name in table.columns)
    spellings: dict[str, pd.Series[str]] = {}
    numeric: dict[str, tuple[pd.Series[str], set[str]]] = {}
    for name in names:
        cells = pd.concat([table[name] for table in tables if name in table]).drop_duplicates()
        cells = cells[~cells.isin(MISSING)]
        cells.index = pd.Index(cells)
        if cells.empty:
            continue
        if (dates := _iso_dates(name, cells, habits.setdefault("day_first", {}))) is not None:
            spellings[name] = dates
        elif (plain := _plain_marks(cells)) is not None:
            numeric[name] = cells[:0], plain
        elif _all_match(cells, _MARKED):
            bare = cells.str.translate(_SIGNS)
            if marks := _decimal_marks(bare):
                numeric[name] = bare, marks
    # 1,234 and 1.234 can be read either way; the columns that cannot show which way these files mean.
    shown = {mark for _, marks in numeric.values() if len(marks) == 1 for mark in marks}
    shown = shown or set(habits.get("decimal", ""))
    habits["decimal"] = "".join(sorted(shown))
    for name, (bare, marks) in numeric.items():
        if (marks if len(marks) == 1 else shown) == {","}:
            spellings[name] = bare.str.replace(".", "").str.replace(",", ".")
        elif len(marks) == 2 and "." not in shown and len(unclear := bare[bare.str.contains(",")]):
            raise InputError(
                f"Column {name!r} has numbers such as {unclear.iloc[0]!r}, where the comma may mark "
                "decimals or thousands. Save them without thousands separators and with a decimal point."
            )
        else:
            spellings[name] = bare.str.replace(",", "")
    changed = {name: new for name, new in spellings.items() if (new != new.index).any()}
    tables = [table.copy(deep=False) for table in tables]
    for table in tables:
        for name in changed.keys() & set(table.columns):
            table[name] = table[name].map(changed[name]).fillna("")
    return tables


def dates(column: "pd.Series[str]") -> "pd.Series[pd.Timestamp] | None":
    """A respelled column as times, if that is what it holds."""
    present = column[~column.isin(MISSING)]
    if present.empty or not _all_match(present, r"\d{4}-\d\d(?:-\d\d?(?:[ T].*)?)?"):
        return None
    times = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
    return times if times.count() == len(present) else None


def _plain_marks(cells: "pd.Series[str]") -> set[str] | None:
    """A short cut for most columns, which need no change: whole numbers, or what can only be decimals."""
    text = "".join(cells.tolist())
    if re.search(r"[^\d.eE+-]", text):
        return None
    marks = _decimal_marks(cells[:100])
    return marks if marks == {"."} or "." not in text else None


def _decimal_marks(cells: "pd.Series[str]") -> set[str]:
    return {mark for mark, pattern in _NUMBER_WITH.items() if _all_match(cells, pattern)}


def _all_match(cells: "pd.Series[str]", pattern: str | re.Pattern[str]) -> bool:
    return all(map(re.compile(pattern).fullmatch, cells.tolist()))


def _iso_dates(name: str, cells: "pd.Series[str]", known: dict[str, bool]) -> "pd.Series[str] | None":
    day_first = False
    if _all_match(cells, _DAY_AND_MONTH):
        parts = cells.str.extract(_DAY_AND_MONTH.pattern)
        first, second = parts[0].astype(int), parts[2].astype(int)
        if min(first.min(), second.min()) < 1 or min(first.max(), second.max()) > 12:
            return None
        # Nobody writes the month first with dots.
        day_first = first.max() > 12 or (second.max() <= 12 and set(parts[1]) == {"."})
        # Monthly data falls on the first of each month, year after year.
        monthly = cells.str[-4:].nunique() > 1 and 1 in (first.max(), second.max())
        day_first = day_first or (monthly and first.max() == 1 and second.max() <= 12)
        if name in known and max(first.max(), second.max()) <= 12:
            day_first = known[name]
        elif not day_first and not monthly and second.max() <= 12 and (first != second).any():
            raise InputError(
                f"Column {name!r} has dates such as {cells[first != second].iloc[0]!r}, where the day or "
                "the month may come first. Save them as YYYY-MM-DD."
            )
        known[name] = bool(day_first)
    elif _all_match(cells, r"\d{4}-?Q[1-4]"):
        return cells.map({quarter: f"{quarter[:4]}-{3 * int(quarter[-1]) - 2:02}-01" for quarter in cells})
    elif not _all_match(
        cells, r"(?:19|20)\d{6}" if "date" in name.lower() and cells.iloc[0].isdigit() else _PLAIN_DATE
    ):
        return None
    times = pd.to_datetime(cells, format="mixed", dayfirst=day_first, errors="coerce")
    return None if times.isna().any() else times.astype(str)
