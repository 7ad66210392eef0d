"""Reading a table as text, cell for cell, so that ids such as 007 and labels such as NA survive."""

import csv
import io
import itertools
import json
import re
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aide_tree.errors import InputError, some
from aide_tree.files import decode
from aide_tree.interpreter.resources import measure

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".npy")
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "?", "-")
BYTES_IN_MEMORY = 25  # For each byte of a file, while its cells are held as text.
_SEPARATORS = ",;\t|"
_NUMBER = r"(?i)\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)\s*"
_CELLS_AT_ONCE = 2_000_000


def read_table(path: Path) -> pd.DataFrame:
    """Every cell is a string, and "" when empty. Raises InputError for what is not a table."""
    suffix, size, limit = path.suffix.lower(), path.stat().st_size, measure().memory // BYTES_IN_MEMORY
    if size > limit:
        raise InputError(
            f"{path.name} has {size / 1e6:,.0f} MB, and this machine's memory allows a table of "
            f"{limit / 1e6:,.0f} MB. Use a sample of its rows."
        )
    try:
        table = _BINARY_READERS[suffix](path) if suffix in _BINARY_READERS else _from_text(path)
    except (InputError, MemoryError):
        raise
    except Exception as problem:  # Each library has errors of its own for a damaged file.
        reason = " ".join(str(problem).split()).removeprefix("Error tokenizing data. C error: ")
        raise InputError(f"Cannot read {path.name} as a table: {reason[:200]}") from None
    return _trimmed(table, path.name)


def write_table(table: pd.DataFrame, path: Path, rows: np.ndarray | None = None) -> None:
    """What `to_csv` would write, much sooner. `rows`, in ascending order, spares a copy of those rows."""
    rows = np.arange(len(table)) if rows is None else rows
    columns = [_arrow(cells) for _, cells in table.items()]
    step = max(1, _CELLS_AT_ONCE // len(columns))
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
    """Its cells as Arrow text, which is how pandas holds them already."""
    cells = pa.array(column.astype(str), pa.large_string())
    return pa.chunked_array(cells if isinstance(cells, pa.ChunkedArray) else [cells]).fill_null("")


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
    text = io.StringIO(frame.to_csv(index=False))
    return pd.read_csv(text, dtype=str, keep_default_na=False, skip_blank_lines=False)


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
    cells = pc.if_else(pc.match_substring_regex(cells, f"^(?:{_NUMBER})$"), cells, None)
    values = pc.ascii_trim_whitespace(cells).cast(pa.float64()).to_numpy()
    return pd.Series(values, column.index, name=column.name)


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
    present = column[~column.isin(MISSING)]
    return len(present) > 0 and all(numbers(part).notna().all() for part in (present[:20], present))


def _from_text(path: Path) -> pd.DataFrame:
    text = decode(path.read_bytes())
    if text is None or "\0" in text:
        raise InputError(f"{path.name} is not a text file. Save it as CSV.")
    if not text.strip():
        raise InputError(f"{path.name} is empty.")
    return _from_json(text) if "json" in path.suffix.lower() else _from_delimited(text)


def _from_workbook(path: Path) -> pd.DataFrame:
    """The sheet with the most cells: the others tend to hold notes."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    sheet = max(sheets.values(), key=lambda sheet: sheet.size)
    sheet = sheet.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1", regex=True)
    return _from_delimited("sep=,\n" + sheet.to_csv(index=False, header=False))


def _from_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        table = pd.read_parquet(file)
    return as_text(table.drop(columns="__index_level_0__", errors="ignore"))


def _from_array(path: Path) -> pd.DataFrame:
    array = np.load(path, allow_pickle=False)
    if array.dtype.names:
        return as_text(pd.DataFrame(array))
    table = as_table(array)
    is_labels = table.shape[1] == 1 and "x" not in re.split(r"[\W_]", path.stem.lower())
    return as_text(table.set_axis(["target"], axis=1) if is_labels else table)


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
    if not isinstance(records, list | dict):
        raise ValueError("it holds no list of records")
    table = pd.DataFrame(records, dtype=object).fillna("").reset_index(drop=True)
    return table.map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell).astype(str)


def _from_delimited(text: str) -> pd.DataFrame:
    text = re.sub(r"\r\n?", "\n", text).rstrip("\x1a")
    if declared := re.match(r'"?sep=(.)"?.*', text):  # Excel's first line.
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _separator(text)
    csv.field_size_limit(2**31 - 1)
    content = text.encode()  # A StringIO would take four bytes for each character.
    reader = csv.reader(map(bytes.decode, io.BytesIO(content)), delimiter=separator, skipinitialspace=True)
    head = [(reader.line_num, row) for row in itertools.islice(reader, 100)]
    widths = [max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0) for _, row in head]
    # Title rows are narrower than the table under them.
    usual = max(statistics.multimode(width for width in widths if width) or [0])
    first = next(at for at, width in enumerate(widths) if width >= usual)
    last_header_line, header = head[first]
    body = io.BytesIO(content)
    for _ in range(last_header_line):
        body.readline()
    width = max(len(row) for _, row in head[first:])
    table = pd.read_csv(
        body,
        sep=separator,
        names=list(range(width)),
        dtype=str,
        keep_default_na=False,
        skipinitialspace=True,
    ).fillna("")
    extra = table.iloc[:, len(header) :].ne("").any(axis=1).to_numpy().nonzero()[0]
    if len(extra):
        raise ValueError(f"row {extra[0] + 1} has more cells than the header's {len(header)}")
    return table.iloc[:, : len(header)].set_axis(header, axis=1)


def _separator(text: str) -> str:
    lines = [line[:2000] for line in text[:100_000].split("\n")[:40] if line.strip()]
    # A mark that the header lacks belongs to the cells, however regular it is.
    likely = [mark for mark in _SEPARATORS if all(mark in line for line in lines[:10])] or list(_SEPARATORS)
    dialect = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=likely)
    return (dialect and dialect.delimiter) or likely[0]


def _trimmed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Without stray spaces, empty rows, nameless empty columns and a last row of totals."""
    columns = {}
    for at, (title, cells) in enumerate(table.items()):
        title, cells = str(title).strip(), cells.str.strip()
        if title in columns:
            raise InputError(f"{name} has two columns named {some([title])}. Rename one.")
        if title or cells.ne("").any():
            columns[title or f"Unnamed: {at}"] = cells
    table = pd.DataFrame(columns)
    table = table[table.ne("").any(axis=1)].reset_index(drop=True)
    if table.empty:
        raise InputError(f"{name} is empty: it has no rows under its header.")
    totals = table.iloc[:, 0].str.lower().isin(["total", "totals", "total:", "grand total"])
    return table[:-1] if len(table) > 2 and totals.sum() == totals.iloc[-1] == 1 else table
