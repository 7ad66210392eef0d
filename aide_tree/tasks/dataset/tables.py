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
from aide_tree.tasks.dataset.delimited import CELLS_AT_ONCE, read_parts

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".npy")
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "?", "-")
SHARE_OF_MEMORY = 0.25  # For one table. The rest is for working on it, and for the scripts.
CELL_BYTES = 8  # In memory, besides its text.
JSON_GROWTH = 8  # It is parsed whole, into Python objects.
MAX_WORKBOOK = 200_000_000  # Bytes, unpacked. That many take about a minute to read.
_TEXT_TYPES = (pd.StringDtype("pyarrow", np.nan), pd.ArrowDtype(pa.large_string()))
_GAPS = pa.array(MISSING, pa.large_string())
_NUMBER = r"(?i:\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)\s*)"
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


def write_table(table: pd.DataFrame, path: Path, rows: np.ndarray | None = None) -> None:
    """What `to_csv` would write, much sooner. `rows`, in ascending order, spares a copy of those rows."""
    rows = np.arange(len(table)) if rows is None else rows
    columns = [_arrow(cells) for _, cells in table.items()]
    step = max(1, CELLS_AT_ONCE // len(columns))
    with path.open("wb") as file:
        file.write(table[:0].to_csv(index=False, lineterminator="\n").encode(errors="replace"))
        for part in (rows[at : at + step] for at in range(0, len(rows), step)):
            first, last = part.min(), part.max()
            places = pa.array(part - first)
            file.write(_lines([cells[first : last + 1].take(places).combine_chunks() for cells in columns]))


def _lines(columns: list[Any]) -> Any:
    quote, comma, newline, nothing = pa.array(['"', ",", "\n", ""], pa.large_string())
    for at, cells in enumerate(columns):
        content = _content(cells).to_pybytes()
        if len(columns) == 1 or any(mark in content for mark in b'",\r\n'):
            quoted = pc.binary_join_element_wise(
                quote, pc.replace_substring(cells, '"', '""'), quote, nothing
            )
            needs_it = pc.match_substring_regex(cells, '[",\r\n]' + "|^$" * (len(columns) == 1))
            columns[at] = pc.if_else(needs_it, quoted, cells)
    columns[-1] = pc.binary_join_element_wise(columns[-1], nothing, newline)
    return _content(pc.binary_join_element_wise(*columns, comma))


def _arrow(column: "pd.Series[Any]") -> Any:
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
        cells = pc.replace_with_mask(cells, ~usual, pa.array(column[~usual].astype(str), pa.string()))
    else:
        cells = pa.array(column if column.dtype.kind in "iuU" else column.astype(str))
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    return cells.cast(pa.large_string()).fill_null("")


def _content(cells: Any) -> Any:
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
    columns = [_arrow(cells) for _, cells in frame.items()]
    return pa.table(columns, list(map(str, frame.columns))).to_pandas()  # type: ignore[no-any-return]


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
    cells = _arrow(column)
    try:
        cells[:1000].cast(pa.float64())  # Failing is slow, so fail on a few.
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.if_else(pc.match_substring_regex(cells, f"^{_NUMBER}$"), cells, None)
        values = pc.ascii_trim_whitespace(cells).cast(pa.float64())
    return pd.Series(values.to_numpy(), column.index, name=column.name)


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
    cells = column.astype(str).reset_index(drop=True)
    is_word = r"(?:[!-~][ -~]*)?[b-dghjkmo-qv-xzB-DGHJKMO-QV-XZ/:@#](?:[ -~]*[!-~])?"  # No number has these.
    rest = cells[~cells.str.fullmatch(rf"(?:-?(?:0|[1-9][0-9]*)|{is_word})")]
    if len(rest):
        values = numbers(rest)
        usual = values.abs().between(1e-4, 1e9)  # There Arrow spells a number as Python does.
        spelled = pa.array(values[usual]).cast(pa.large_string()).to_pandas().set_axis(rest.index[usual])
        codes, others = pd.factorize(rest[~usual])
        unusual = pd.Series([loosely(text) for text in others], dtype=str).take(codes)
        cells = pd.concat(
            [cells.drop(rest.index), spelled, unusual.set_axis(rest.index[~usual])]
        ).sort_index()
    return pd.Series(cells.array, column.index, name=column.name)


def is_numeric(column: "pd.Series[str]") -> bool:
    return all_match(column, _NUMBER)


def all_match(column: "pd.Series[str]", pattern: str) -> bool:
    """Whether some cell is not missing, and all such match. The pattern is RE2's: no lookarounds."""
    cells, found = _arrow(column), False
    for part in filter(len, (cells[:1000], cells[1000:])):  # Most columns fail early.
        matches = pc.match_substring_regex(part, f"^(?:{pattern})$")
        if not (pc.all(matches).as_py() or pc.all(pc.or_(matches, pc.is_in(part, _GAPS))).as_py()):
            return False
        found = found or not pc.all(pc.is_in(part, _GAPS)).as_py()
    return found


def spread(count: int, most: int) -> np.ndarray:
    """Row numbers in ascending order: all of them, or always the same `most` at random."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def _require_room(path: Path, size: float) -> None:
    if size > (limit := measure().memory * SHARE_OF_MEMORY):
        raise InputError(
            f"{path.name} would take {size / 1e6:,.0f} MB or more, and this machine's memory allows "
            f"a table of {limit / 1e6:,.0f} MB. Use a sample of its rows."
        )


def _size_like(first: pd.DataFrame, rows: int) -> float:
    """The bytes that so many rows would take in memory."""
    return sum(_arrow(cells).nbytes for _, cells in first.items()) * rows / max(len(first), 1)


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
        trimmed = [_trimmed(_arrow(cells)) for _, cells in part.items()]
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
        if title or len(_content(cells)):
            columns[title or f"Unnamed: {at}"] = pd.array(cells, dtype="str")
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
