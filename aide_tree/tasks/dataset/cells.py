"""Columns of text: what their cells hold, and writing them out. Arrow does the work, a column at a time."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aide_tree.errors import InputError
from aide_tree.tasks.dataset.delimited import CELLS_AT_ONCE

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "?", "-")
# What `str` means to pandas 3. To pandas 2, which AutoGluon needs, it means objects, with "nan" for a gap.
TEXT = pd.StringDtype("pyarrow", np.nan)
_TEXT_TYPES = (TEXT, pd.ArrowDtype(pa.large_string()))
_THREADS = min(4, os.cpu_count() or 1)
_GAPS = pa.array(MISSING, pa.large_string())
_NUMBER = r"(?i:\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)\s*)"


def write_table(table: pd.DataFrame, path: Path, rows: np.ndarray | None = None) -> None:
    """What `to_csv` would write, much sooner. `rows`, in ascending order, spares a copy of those rows."""
    rows = np.arange(len(table)) if rows is None else rows
    columns = [as_arrow(cells) for _, cells in table.items()]
    step = max(1, CELLS_AT_ONCE // len(columns))

    def lines_of(part: np.ndarray) -> Any:
        first, last = part.min(), part.max()
        span, places = [cells[first : last + 1] for cells in columns], pa.array(part - first)
        if not np.array_equal(part, np.arange(first, last + 1)):
            span = [cells.take(places) for cells in span]
        return _lines([cells.combine_chunks() for cells in span])

    with path.open("wb") as file:
        file.write(table[:0].to_csv(index=False, lineterminator="\n").encode(errors="replace"))
        file.writelines(_in_threads(lines_of, [rows[at : at + step] for at in range(0, len(rows), step)]))


def _in_threads(work: Callable[[Any], Any], parts: list[Any]) -> Iterator[Any]:
    """Like `map`, with a few parts under way at a time. Arrow lets other threads run."""
    yield from map(work, parts[:1])
    with ThreadPoolExecutor(_THREADS) as pool:
        for at in range(1, len(parts), _THREADS):
            yield from pool.map(work, parts[at : at + _THREADS])


def _lines(columns: list[Any]) -> Any:
    quote, comma, newline, nothing = pa.array(['"', ",", "\n", ""], pa.large_string())
    for at, cells in enumerate(columns):
        content = bytes_of(cells).to_pybytes()
        if len(columns) == 1 or any(mark in content for mark in b'",\r\n'):
            quoted = pc.binary_join_element_wise(
                quote, pc.replace_substring(cells, '"', '""'), quote, nothing
            )
            needs_it = pc.match_substring_regex(cells, '[",\r\n]' + "|^$" * (len(columns) == 1))
            columns[at] = pc.if_else(needs_it, quoted, cells)
    columns[-1] = pc.binary_join_element_wise(columns[-1], nothing, newline)
    return bytes_of(pc.binary_join_element_wise(*columns, comma))


def as_arrow(column: "pd.Series[Any]") -> Any:
    """Its cells as Arrow text, spelled as `to_csv` spells them. That is how pandas holds text already."""
    if column.dtype in _TEXT_TYPES:
        cells = column.array.__arrow_array__()
        return cells.fill_null("") if cells.null_count else cells
    if column.dtype in (np.float32, np.float64):
        values = column.to_numpy()
        # Arrow is many times quicker, and in this range differs only in writing 1.0 as 1.
        usual = (values == 0) | ((abs(values) > 1e-4) & (abs(values) < 1e6))
        cells = pa.array(values).cast(pa.string())
        ending = pc.if_else(pc.match_substring(cells, "."), "", ".0")
        cells = pc.binary_join_element_wise(cells, ending, "")
        cells = pc.replace_with_mask(cells, ~usual, pa.array(column[~usual].astype(TEXT), pa.string()))
    else:
        cells = pa.array(column if column.dtype.kind in "iuU" else column.astype(TEXT))
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    return cells.cast(pa.large_string()).fill_null("")


def bytes_of(cells: Any) -> Any:
    """The bytes of all the cells, end to end."""
    _, offsets, content = cells.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[cells.offset, cells.offset + len(cells)]]
    return content[start:end]


def as_table(rows: Any) -> pd.DataFrame:
    """A DataFrame as it is, or anything array-like with each row flattened into x0, x1 and so on."""
    if isinstance(rows, pd.DataFrame):
        return rows.rename(columns=str).reset_index(drop=True)
    array = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
    if not array.ndim or not array.size:
        raise InputError("Expected an array or a DataFrame with at least one row.")
    return pd.DataFrame(array.reshape(len(array), -1)).add_prefix("x")


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The cells that saving it as CSV and reading it back would give."""
    columns = [as_arrow(cells) for _, cells in frame.items()]
    table = pa.table(columns, list(map(str, frame.columns)))
    return table.to_pandas(types_mapper=lambda _: TEXT)  # type: ignore[no-any-return]


def typed(texts: Iterable[str]) -> np.ndarray:
    """Numbers or truth values if every text is plainly one, which 007 is not."""
    texts = list(texts)
    if texts and set(texts) <= {"True", "False"}:
        return np.array([text == "True" for text in texts])
    if all(re.fullmatch(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?", text) for text in texts):
        return np.asarray(pd.to_numeric(texts))
    return np.array(texts, dtype=object)


def numbers(column: "pd.Series[str]") -> "pd.Series[float]":
    """NaN where a cell is not a number."""
    return pd.Series(floats(as_arrow(column)), column.index, name=column.name)


def floats(cells: Any) -> np.ndarray:
    """`numbers`, for Arrow text."""
    try:
        cells[:1000].cast(pa.float64())  # Failing is slow, so fail on a few.
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.if_else(pc.match_substring_regex(cells, f"^{_NUMBER}$"), cells, None)
        values = pc.ascii_trim_whitespace(cells).cast(pa.float64())
    return np.asarray(values.to_numpy())


def loosely(text: str) -> str:
    """One spelling for all the ways to write the same number or truth value."""
    if whole := re.fullmatch(r"(-?)0*(\d+)(?:\.0*)?", text):  # As a float, a long id would lose digits.
        return whole[1] + whole[2]
    try:
        return repr(float(text)).removesuffix(".0")
    except ValueError:
        return {"true": "1", "false": "0"}.get(text.strip().lower(), text.strip())


def loose(column: "pd.Series[str]") -> "pd.Series[str]":
    """`loosely` for each cell. Only unusual spellings go through Python."""
    cells = column.astype(TEXT).reset_index(drop=True)
    is_word = r"(?:[!-~][ -~]*)?[b-dghjkmo-qv-xzB-DGHJKMO-QV-XZ/:@#](?:[ -~]*[!-~])?"  # No number has these.
    rest = cells[~cells.str.fullmatch(rf"(?:-?(?:0|[1-9][0-9]*)|{is_word})")]
    if len(rest):
        values = numbers(rest)
        usual = values.abs().between(1e-4, 1e9)  # There Arrow spells a number as Python does.
        spelled = pd.Series(
            pd.array(pa.array(values[usual]).cast(pa.large_string()), TEXT), rest.index[usual]
        )
        codes, others = pd.factorize(rest[~usual])
        unusual = pd.Series([loosely(text) for text in others], dtype=TEXT).take(codes)
        cells = pd.concat(
            [cells.drop(rest.index), spelled, unusual.set_axis(rest.index[~usual])]
        ).sort_index()
    return pd.Series(cells.array, column.index, name=column.name)


def is_numeric(column: "pd.Series[str]") -> bool:
    return all_match(column, _NUMBER)


def all_match(column: "pd.Series[str]", pattern: str) -> bool:
    """Whether some cell is not missing, and all such match. The pattern is RE2's: no lookarounds."""

    def fits(part: Any) -> bool:
        matches = pc.match_substring_regex(part, f"^(?:{pattern})$")
        return bool(pc.all(matches).as_py() or pc.all(pc.or_(matches, pc.is_in(part, _GAPS))).as_py())

    cells, step = as_arrow(column), 100_000
    # Most columns fail early.
    parts = [cells[:2000], *(cells[at : at + step] for at in range(2000, len(cells), step))][: len(cells)]
    return all(_in_threads(fits, parts)) and not all(pc.all(pc.is_in(part, _GAPS)).as_py() for part in parts)


def spread(count: int, most: int) -> np.ndarray:
    """Row numbers in ascending order: all of them, or always the same `most` at random."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
