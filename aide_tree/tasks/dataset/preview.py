"""What a model is told about the data, in bounded size."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

import pandas as pd

from aide_tree.render import clip
from aide_tree.tasks.dataset.cells import MISSING, is_numeric, numbers
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.spelling import dates
from aide_tree.tasks.dataset.tables import TEXT_SUFFIXES

COLUMNS_ROOM, FILES_ROOM = 4500, 2000  # Characters.
MAX_ROWS, MAX_COLUMNS = 5000, 300


def describe_columns(table: pd.DataFrame, first: list[str], room: float) -> str:
    """A line for each column while there is room, then names alone, then a count."""
    table = table.sample(min(len(table), MAX_ROWS), random_state=0)
    names = list(dict.fromkeys([*first, *table.columns]))
    left = COLUMNS_ROOM * room
    lines: list[str] = []
    while names and len(lines) < MAX_COLUMNS:
        line = f"{names[0][:80]!r}: {_describe(table[names[0]], examples=3 if table.shape[1] > 30 else 6)}"
        for_the_rest = min(sum(len(name) + 4 for name in names[1:200]), COLUMNS_ROOM * room / 3)
        if (left := left - len(line) - 1) < for_the_rest and len(lines) >= len(first):
            break
        lines.append(line)
        names.pop(0)
    if names:
        listed = clip(", ".join(map(repr, names)), int(COLUMNS_ROOM * room / 3))
        lines.append(f"and {len(names):,} more columns: {listed}")
    return "\n".join(lines)


def describe_files(listing: Listing, room: float) -> str:
    """Files of one kind in one folder share a line."""
    kinds = defaultdict(list)
    for name in listing:
        kinds[name.split("/")[0], PurePath(name).suffix].append(name)
    lines = []
    for names in list(kinds.values())[:30]:
        line = f"./input/{names[0]}" + (f" and {len(names) - 1:,} more like it" if names[1:] else "")
        if names[0].lower().endswith((*TEXT_SUFFIXES, ".md")):
            with listing[names[0]].open(errors="replace") as file:
                line += f", which starts {file.read(240)!r}"
        lines.append(line)
    return clip("\n".join(lines), int(FILES_ROOM * room))


def describe_pictures(paths: Iterable[Path]) -> str:
    """The usual sizes and modes of the first few, or "" if they are not pictures."""
    kinds: Counter[str] = Counter()
    for path in islice(paths, 30):
        from PIL import Image

        with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
            kinds[f"{picture.width}x{picture.height} in PIL's mode {picture.mode}"] += 1
    return ", ".join(kind for kind, _ in kinds.most_common(3)) + " and others" * (len(kinds) > 3)


def _describe(column: "pd.Series[str]", examples: int) -> str:
    present = column[~column.isin(MISSING)]
    gaps = f", {max(1 - len(present) / len(column), 0.01):.0%} missing" if len(present) < len(column) else ""
    if present.empty:
        return "empty"
    if is_numeric(present):
        values = numbers(present)
        few = f", {values.nunique()} values" if values.nunique() <= 30 else f", median {values.median():.5g}"
        few += f", mean {values.mean():.2g}" if values.nunique() == 2 else ""
        kind = "int" if (values % 1 == 0).all() else "float"
        return f"{kind} {values.min():.5g}..{values.max():.5g}{few}{gaps}"
    if dates(present) is not None:
        return f"date {present.min()}..{present.max()}{gaps}"
    counts = present.value_counts()
    if (length := present.str.len().mean()) > 30:
        return f"text of about {length:.0f} characters{gaps}, e.g. {[cell[:100] for cell in present[:2]]}"
    shares = (counts / len(column)).head(examples)
    commonest = ", ".join(f"{str(cell)[:30]!r} {share:.0%}" for cell, share in shares.items())
    return f"str, {len(counts)} values{gaps}: {commonest}"
