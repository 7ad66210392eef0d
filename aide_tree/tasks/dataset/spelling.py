"""Rewriting numbers and dates, as spreadsheets spell them, in the one form that scripts expect."""

from typing import Any

import pandas as pd

from aide_tree.errors import InputError
from aide_tree.tasks.dataset.cells import MISSING, TEXT, all_match

_SPACE, _MONEY, _MINUS = " \u00a0\u2009\u202f", "$€£¥₹", "\\-\u2212"
_APOSTROPHES = "'\u2019"
_DIGITS = rf"(?:\d{{1,3}}(?:[{_SPACE}{_APOSTROPHES}]\d{{3}})+|\d*)[\d.,]*(?:[eE][-+]?\d+)?"
_AMOUNT = rf"[+{_MINUS}]?[{_MONEY}]?[{_SPACE}]*[{_MINUS}]?{_DIGITS}[{_SPACE}]?[{_MONEY}%]?"
_MARKED = rf"{_AMOUNT}-?|[{_MONEY}]?[{_SPACE}]*\({_AMOUNT}\)[{_SPACE}]?[{_MONEY}%]?"
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER_WITH = {
    ".": rf"{_PLAIN}|[-+]?[1-9]\d{{0,2}}(?:,\d{{3}})+(?:\.\d*)?",
    ",": r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?(?:[eE][-+]?\d+)?",
}
_CLOCK = r"(?:,? |T)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
_DAY_AND_MONTH = "|".join(rf"\d\d?[{mark}]\d\d?[{mark}](?:\d{{4}}|\d\d)" for mark in "/.-")
_PLAIN_DATE = r"\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9}\.?(?: \d\d?,)? \d{4}"


# What a user's files have shown of their spelling: the decimal mark, and by column whether the day is first.
Habits = dict[str, Any]


def respell(tables: list[pd.DataFrame], habits: Habits | None = None) -> list[pd.DataFrame]:
    """The tables are judged together, so that a column means the same in all of them.

    `habits` settles what they leave open, and learns what they show.
    """
    habits = {} if habits is None else habits
    names = dict.fromkeys(name for table in tables for name in table.columns)
    tables = [table.copy(deep=False) for table in tables]

    def cells_of(name: str) -> "pd.Series[str]":
        parts = [table[name] for table in tables if name in table]
        return pd.concat(parts, ignore_index=True) if parts[1:] else parts[0]

    def rewrite(name: str, cells: "pd.Series[str]") -> None:
        for table in (table for table in tables if name in table):
            table[name], cells = cells.array[: len(table)], cells[len(table) :]

    numeric: dict[str, tuple[set[str], bool]] = {}  # The marks that fit, and whether it is plain already.
    for name in names:
        cells = cells_of(name)
        is_whole = all_match(cells, r"[-+]?\d+")
        if is_whole and "date" not in name.lower():
            continue
        if not is_whole and all_match(cells, _PLAIN):
            numeric[name] = {".", ","} if all_match(cells, _NUMBER_WITH[","]) else {"."}, True
        elif (dates := _iso_dates(name, cells, habits.setdefault("day_first", {}))) is not None:
            rewrite(name, dates)
        elif not is_whole and all_match(cells, _MARKED):
            bare = _bare(cells)
            if marks := {mark for mark, pattern in _NUMBER_WITH.items() if all_match(bare, pattern)}:
                numeric[name] = marks, False
                rewrite(name, bare)
    # 1,234 and 1.234 can be read either way; the columns that cannot show which way these files mean.
    shown = {mark for marks, _ in numeric.values() if len(marks) == 1 for mark in marks}
    shown = shown or set(habits.get("decimal", ""))
    habits["decimal"] = "".join(sorted(shown))
    for name, (marks, is_plain) in numeric.items():
        has_decimal_commas = (marks if len(marks) == 1 else shown) == {","}
        if is_plain and not has_decimal_commas:
            continue
        cells = cells_of(name)
        if has_decimal_commas:
            rewrite(name, cells.str.replace(".", "").str.replace(",", "."))
        elif len(marks) == 2 and "." not in shown and len(unclear := cells[cells.str.contains(",")]):
            raise InputError(
                f"Column {name!r} has numbers such as {unclear.iloc[0]!r}, where the comma may mark "
                "decimals or thousands. Save them without thousands separators and with a decimal point."
            )
        else:
            rewrite(name, cells.str.replace(",", ""))
    return tables


def dates(column: "pd.Series[str]") -> "pd.Series[pd.Timestamp] | None":
    """A respelled column as times, if that is what it holds."""
    if not all_match(column, r"\d{4}-\d\d(?:-\d\d?(?:[ T].*)?)?"):
        return None
    times = _parsed(column, format="ISO8601", utc=True)
    return times if column[times.isna()].isin(MISSING).all() else None


def _parsed(cells: "pd.Series[str]", **how: Any) -> "pd.Series[pd.Timestamp]":
    """Each spelling is read once, and only so many at a time are Python objects."""
    codes, spellings = pd.factorize(cells, use_na_sentinel=False)
    parts = (pd.Series(spellings[at : at + 100_000]) for at in range(0, len(spellings), 100_000))
    times = pd.concat([pd.to_datetime(part, errors="coerce", **how) for part in parts])
    return pd.Series(times.array.take(codes), cells.index, name=cells.name)


def _bare(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Only the sign, the digits and their marks. Accountants write (5) or 5- for -5, and $- for 0."""
    cells = cells.mask(cells.isin(MISSING), "")
    if all_match(cells, r"[-+]?[\d.,]+"):
        return cells
    cells = cells.str.replace(f"[{_SPACE}{_MONEY}{_APOSTROPHES}%]", "", regex=True).str.replace("\u2212", "-")
    return cells.mask(cells == "-", "0").str.replace(r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True)


def _iso_dates(name: str, cells: "pd.Series[str]", known: dict[str, bool]) -> "pd.Series[str] | None":
    if all_match(cells, r"\d{4}-?Q[1-4]"):
        quarters = cells[~cells.isin(MISSING)].unique()
        return cells.map({text: f"{text[:4]}-{3 * int(text[-1]) - 2:02}-01" for text in quarters}).fillna("")
    is_open = all_match(cells, f"(?:{_DAY_AND_MONTH})(?:{_CLOCK})?")
    if not (
        is_open
        or all_match(cells, f"(?:{_PLAIN_DATE})(?:{_CLOCK})?")
        or ("date" in name.lower() and all_match(cells, r"(?:19|20)\d{6}"))
    ):
        return None
    # Apart, days and times of day have few spellings, however many rows there are.
    is_gap, days = cells.isin(MISSING), cells.str.replace(f"{_CLOCK}$", "", regex=True)
    day_first = _is_day_first(name, days[~is_gap].drop_duplicates(), known) if is_open else False
    if day_first is None:
        return None
    times = _parsed(days, format="mixed", dayfirst=day_first)
    if (has_clock := days != cells).any():
        clocks = cells.str.replace(f"^.*?({_CLOCK})$", r"2000-01-01\1", regex=True).where(
            has_clock, "2000-01-01"
        )
        times += _parsed(clocks, format="mixed") - pd.Timestamp("2000-01-01")
    if (times.isna() & ~is_gap).any():
        return None
    codes, moments = pd.factorize(times, use_na_sentinel=False)
    return pd.Series(moments.astype(TEXT).fillna("").take(codes))


def _is_day_first(name: str, days: "pd.Series[str]", known: dict[str, bool]) -> bool | None:
    """None if they are not dates at all."""
    parts = days.str.extract(r"(\d+)(.)(\d+)")
    first, second = parts[0].astype(int), parts[2].astype(int)
    if min(first.min(), second.min()) < 1 or min(first.max(), second.max()) > 12:
        return None
    # Nobody writes the month first with dots.
    day_first = first.max() > 12 or (second.max() <= 12 and set(parts[1]) == {"."})
    # Monthly data falls on the first of each month, year after year.
    monthly = days.str.extract(r"(\d+)$")[0].nunique() > 1 and 1 in (first.max(), second.max())
    day_first = day_first or (monthly and first.max() == 1 and second.max() <= 12)
    if name in known and max(first.max(), second.max()) <= 12:
        day_first = known[name]
    elif not day_first and not monthly and second.max() <= 12 and (first != second).any():
        raise InputError(
            f"Column {name!r} has dates such as {days[first != second].iloc[0]!r}, where the day or "
            "the month may come first. Save them as YYYY-MM-DD."
        )
    known[name] = bool(day_first)
    return known[name]
