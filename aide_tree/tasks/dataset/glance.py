"""The first rows of large tables. They tell enough to ask for drafts while the rest is being read."""

from itertools import islice
from pathlib import Path

from aide_tree.tasks.dataset.folder import Listing

LARGE = 20_000_000  # Bytes of tables. Less is read whole in about a second.
HEAD = 1_000_000
MOST_TABLES = 20
_BY_LINE = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")


def shortened(listing: Listing, into: Path) -> tuple[Listing, float] | None:
    """The listing with its tables cut to the same few rows, and the share that is left of the largest."""
    tables = [name for name in listing if name.lower().endswith((*_BY_LINE, ".parquet"))]
    sizes = {name: listing[name].stat().st_size for name in tables}
    tables.sort(key=sizes.__getitem__, reverse=True)
    if not tables or sizes[tables[0]] < LARGE:
        return None
    rows = max(100, round(_rows_in(listing[tables[0]]) * HEAD / sizes[tables[0]]))
    cut = {name: _first(rows, listing[name], into / name) for name in tables[:MOST_TABLES]}
    return listing | cut, min(1, rows / _rows_in(listing[tables[0]]))


def _rows_in(path: Path) -> float:
    """Roughly."""
    if path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        return float(parquet.read_metadata(path).num_rows)
    with path.open("rb") as file:
        return max(1, file.read(HEAD).count(b"\n")) * path.stat().st_size / HEAD


def _first(rows: int, path: Path, copy: Path) -> Path:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".parquet":
        import pyarrow
        from pyarrow import parquet

        with parquet.ParquetFile(path, pre_buffer=False) as table:
            parquet.write_table(pyarrow.Table.from_batches(islice(table.iter_batches(rows), 1)), copy)
        return copy
    with path.open("rb") as file, copy.open("wb") as head:
        quotes = 0
        while rows >= 0 and head.tell() < LARGE and (line := file.readline(HEAD)):
            head.write(line)
            quotes += line.count(b'"') - line.count(b'\\"')
            rows -= quotes % 2 == 0  # A quoted cell may span lines.
    return copy
