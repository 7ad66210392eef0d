"""Reading a table as text, cell for cell, so that ids such as 007 and labels such as NA survive."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aide_tree.errors import InputError, some
from aide_tree.files import open_text
from aide_tree.interpreter.resources import measure
from aide_tree.tasks.dataset.cells import (
    MISSING,
    TEXT,
    all_match,
    as_arrow,
    as_table,
    as_text,
    bytes_of,
)
from aide_tree.tasks.dataset.delimited import read_parts

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".npy")
SHARE_OF_MEMORY = 0.25  # For one table. The rest is for working on it, and for the scripts.
CELL_BYTES = 8  # In memory, besides its text.
JSON_GROWTH = 8  # It is parsed whole, into Python objects.
MAX_WORKBOOK = 200_000_000  # Bytes, unpacked. That many take about a minute to read.
_LAST_ROW = r"(?i)(?:grand )?totals?:?|```|\x1a"  # The last ends a file from an old Windows program.
_FORMULA_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


def read_table(path: Path) -> pd.DataFrame:
    """Every cell is a string, and "" when empty. Raises InputError for what is not a table."""
    try:
        table = _gathered(_BINARY_READERS.get(path.suffix.lower(), _from_text)(path), path.name)
    except (InputError, MemoryError):
        raise
    except Exception as problem:  # Each library has errors of its own for a damaged file.
        reason = " ".join(str(problem).split()).removeprefix("Error tokenizing data. C error: ")
        raise InputError(f"Cannot read {path.name} as a table: {reason[:200]}") from None
    return _only_data(table)


def _require_room(path: Path, size: float) -> None:
    if size > (limit := measure().memory * SHARE_OF_MEMORY):
        raise InputError(
            f"{path.name} would take {size / 1e6:,.0f} MB or more, and this machine's memory allows "
            f"a table of {limit / 1e6:,.0f} MB. Use a sample of its rows."
        )


def _size_like(first: pd.DataFrame, rows: int) -> float:
    """The bytes that so many rows would take in memory."""
    return sum(as_arrow(cells).nbytes for _, cells in first.items()) * rows / max(len(first), 1)


def _from_text(path: Path) -> Iterator[pd.DataFrame]:
    size, is_json = path.stat().st_size, "json" in path.suffix.lower()
    with path.open("rb") as raw:
        start = raw.read(1 << 20)
    cells = (start.count(b"\n") + max(map(start.count, b",;\t|"))) * size / max(len(start), 1)
    _require_room(path, JSON_GROWTH * size if is_json else size + (CELL_BYTES - 1) * cells)
    with open_text(path) or io.StringIO("\0") as file:
        if "\0" in (text := file.read(1 << 20)):
            raise InputError(f"{path.name} is not a text file. Save it as CSV.")
        if not text.strip():
            raise InputError(f"{path.name} is empty.")
        file.seek(0)
        yield from [_from_json(file.read())] if is_json else read_parts(file)


def _from_workbook(path: Path) -> Iterator[pd.DataFrame]:
    """The sheet with the most cells: the others tend to hold notes."""
    with zipfile.ZipFile(path) as book:
        size = sum(part.file_size for part in book.infolist() if part.filename.endswith(".xml"))
    if size > MAX_WORKBOOK:
        raise InputError(
            f"{path.name} holds {size / 1e6:,.0f} MB unpacked, and the limit for a workbook is "
            f"{MAX_WORKBOOK / 1e6:,.0f} MB. Save it as CSV."
        )
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    sheet = max(sheets.values(), key=lambda sheet: sheet.size)
    for name, cells in sheet.items():  # Plain days come with a time of midnight.
        if not cells.str.fullmatch(r"\d{4}-\d\d-\d\d (?!00:00:00$).+").any():
            sheet[name] = cells.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1", regex=True)
    return read_parts(io.StringIO("sep=,\n" + sheet.to_csv(index=False, header=False), newline=None))


def _from_parquet(path: Path) -> Iterator[pd.DataFrame]:
    from pyarrow.parquet import ParquetFile

    def frame(rows: Any) -> Any:  # As floats, long ids would lose digits.
        return rows.to_pandas(integer_object_nulls=True, ignore_metadata=True)

    with path.open("rb") as raw:
        file = ParquetFile(raw)
        about, names = (
            file.metadata,
            [name for name in file.schema_arrow.names if name != "__index_level_0__"],
        )
        _require_room(path, sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups)))
        if about.num_rows:
            _require_room(path, _size_like(frame(next(file.iter_batches(100))), about.num_rows))
        yield pd.concat([as_text(frame(file.read([name]).select([name]))) for name in names], axis=1)


def _from_array(path: Path) -> Iterator[pd.DataFrame]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    some_cells = array.reshape(-1, order="A")[:1000]
    _require_room(path, _size_like(pd.DataFrame(some_cells), array.size))
    table = pd.DataFrame(array) if array.dtype.names else as_table(array)
    is_labels = list(table.columns) == ["x0"] and "x" not in re.split(r"[\W_]", path.stem.lower())
    yield as_text(table.set_axis(["target"], axis=1) if is_labels else table)


_BINARY_READERS = {".xlsx": _from_workbook, ".parquet": _from_parquet, ".npy": _from_array}


def _from_json(text: str) -> pd.DataFrame:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    values, blank = [], re.compile(r"\s*")
    at = blank.match(text).end()  # type: ignore[union-attr]
    while at < len(text):  # One value for JSON, and one a line for JSON Lines.
        value, at = decoder.raw_decode(text, at)
        at = blank.match(text, at).end()  # type: ignore[union-attr]
        values.append(value)
    records = values[0] if len(values) == 1 else values
    if isinstance(records, dict) and {"columns", "data"} <= records.keys() <= {"columns", "data", "index"}:
        records = [dict(zip(records["columns"], row, strict=True)) for row in records["data"]]
    elif isinstance(records, dict):  # Such as {"count": 2, "items": [{...}, {...}]}.
        lists = [value for value in records.values() if isinstance(value, list)]
        records = lists[0] if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]) else records
    if not isinstance(records, list | dict):
        raise ValueError("it holds no list of records")
    table = pd.DataFrame(records, dtype=object).fillna("").reset_index(drop=True)
    return table.map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell).astype(str)


def _gathered(parts: Iterable[pd.DataFrame], name: str) -> pd.DataFrame:
    """One table, without stray spaces, empty rows and nameless empty columns."""
    titles: list[str] = []
    pieces: dict[int, list[Any]] = {}
    for part in parts:
        titles = [str(title).strip() for title in part.columns]
        trimmed = [_trimmed(as_arrow(cells)) for _, cells in part.items()]
        filled = np.zeros(len(part), bool)
        for cells in trimmed:
            filled |= filled.all() or pc.binary_length(cells).to_numpy() > 0
        for at, cells in enumerate(trimmed if filled.any() else ()):
            pieces.setdefault(at, []).extend((cells if filled.all() else cells.filter(filled)).chunks)
    if not pieces:
        raise InputError(f"{name} is empty: it has no rows under its header.")
    columns = {}
    for at, title in enumerate(titles):
        if title in columns:
            raise InputError(f"{name} has two columns named {some([title])}. Rename one.")
        cells = pa.concat_arrays(pieces.pop(at))  # Rows are picked far sooner from one piece.
        pa.default_memory_pool().release_unused()
        if title or len(bytes_of(cells)):
            columns[title or f"Unnamed: {at}"] = pd.array(cells, dtype=TEXT)
    return pd.DataFrame(columns, copy=False)


def _trimmed(cells: Any) -> Any:
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(cells, "#")).as_py():
        return pc.if_else(pc.is_in(cells, pa.array(_FORMULA_ERRORS)), "", cells)
    return cells


def _only_data(table: pd.DataFrame) -> pd.DataFrame:
    """Without a first row of units and a last row of totals."""
    first = table.iloc[:, 0]
    if (
        len(table) > 2
        and re.fullmatch(_LAST_ROW, first.iloc[-1])
        and first.str.fullmatch(_LAST_ROW).sum() == 1
    ):
        table = table[:-1]
    return table[1:].reset_index(drop=True) if len(table) > 2 and _starts_with_units(table) else table


def _starts_with_units(table: pd.DataFrame) -> bool:
    """Whether the first row has words such as kg above columns of numbers, and no number above any."""
    figure = r"[^\pL\d]*\d[^\pL]*(?:[eET][^\pL]+)?"  # In any spelling, dates included.
    if table.iloc[0].isin(["", "-"]).all():
        return True
    units, others = [], []
    for _, cells in table.items():
        if not all_match(cells[1:1000], figure):
            others.append(cells.iloc[0])
        elif all_match(cells[:1], figure):
            return False
        elif cells.iloc[0] not in MISSING:
            units.append(cells.iloc[0])
    # One word, such as "unknown", beside ordinary cells is a row of data.
    return len(set(units)) > 1 or (bool(units) and all(cell in MISSING or cell[0] in "([" for cell in others))
