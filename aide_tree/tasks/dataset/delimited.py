"""Finding the header and the rows in CSV and its kin."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import TextIO

import pandas as pd
import pyarrow as pa

CELLS_AT_ONCE = 1_000_000
_SEPARATORS = ",;\t|"


def read_parts(file: TextIO) -> Iterator[pd.DataFrame]:
    """The rows under the header, some at a time."""
    start = file.read(100_000)
    declared = re.match(r'"?sep=(.)"?.*', start)  # Excel's first line.
    separator = declared[1] if declared else _separator(start)
    csv.field_size_limit(2**31 - 1)
    file.seek(0)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    head = [(reader.line_num, row) for row in itertools.islice(reader, bool(declared), 100)]
    widths = [max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0) for _, row in head]
    if not any(widths):
        return
    # Title rows are narrower than the table under them.
    usual = max(statistics.multimode(width for width in widths if width))
    first = next(at for at, width in enumerate(widths) if width >= usual)
    first += _is_over_header(*(row[:usual] for _, row in head[first : first + 3]))
    last_header_line, header = head[first]
    file.seek(0)
    for _ in range(last_header_line):
        file.readline()
    # With a column to spare, as pandas does not count the cells in the first row of a part.
    width = max(len(row) for _, row in head[first:]) + 1
    for part in pd.read_csv(
        file,
        sep=separator,
        names=list(range(width)),
        dtype=pd.ArrowDtype(pa.large_string()),  # No cell becomes a Python object.
        na_filter=False,
        skipinitialspace=True,
        chunksize=max(2000, CELLS_AT_ONCE // width),
        low_memory=False,
    ):
        extra = part.iloc[:, len(header) :].ne("").any(axis=1)
        if extra.any():
            raise ValueError(
                f"row {extra[extra].index[0] + 1} has more cells than the header's {len(header)}"
            )
        yield part.iloc[:, : len(header)].set_axis(header, axis=1)


def _is_over_header(top: list[str], names: Sequence[str] = (), cells: Sequence[str] = ()) -> bool:
    """Whether `top` only spans groups of columns, as merged cells do, and their names follow."""
    return (
        not all(map(str.strip, top[1:]))
        and len(set(names)) == len(top)
        and all(name[:1].isalpha() for name in names)
        and sum(cell[:1].isdigit() for cell in cells) > 1
    )


def _separator(text: str) -> str:
    lines = [line[:2000] for line in text.split("\n")[:40] if line.strip()]
    # A mark that the header lacks belongs to the cells, however regular it is.
    likely = [mark for mark in _SEPARATORS if all(mark in line for line in lines[:10])] or list(_SEPARATORS)
    if len(likely) == 1:
        return likely[0]
    import clevercsv  # It takes a quarter of a second.

    dialect = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=likely)
    return (dialect and dialect.delimiter) or likely[0]
