"""Finding the labelled table, the test table and the sample submission among a user's files."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.tasks.dataset import words
from aide_tree.tasks.dataset.spelling import respell
from aide_tree.tasks.dataset.tables import TABLE_SUFFIXES, read_table

Listing = dict[str, Path]  # By path within the data folder.


@dataclass(frozen=True)
class Data:
    name: str  # Of the labelled file.
    train: pd.DataFrame
    test: pd.DataFrame | None
    test_as_saved: pd.DataFrame | None  # Before respelling: the submission must repeat these ids.
    sample: pd.DataFrame | None
    others: Listing


def list_files(data: Path, skip: Iterable[Path] = ()) -> Listing:
    """Every file but hidden ones, Python environments and those in `skip`."""
    if data.is_file():
        return {data.name: data.resolve()}
    listing, seen = {}, {path.resolve() for path in skip} | {data.resolve()}
    for folder, subfolders, names in os.walk(data, followlinks=True):
        here = Path(folder)
        wanted = {
            (here / name).resolve(): name
            for name in sorted(subfolders)
            if not name.startswith((".", "__")) and not (here / name / "pyvenv.cfg").exists()
        }
        subfolders[:] = [name for path, name in wanted.items() if path not in seen]
        seen |= wanted.keys()
        for path in (here / name for name in sorted(names) if not name.startswith((".", "~$"))):
            if path.is_file():
                listing[str(path.relative_to(data))] = path.resolve()
    return listing


def fingerprint(listing: Listing) -> str:
    digest = hashlib.sha256()
    for name, path in listing.items():
        with path.open("rb") as file:
            digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def read_data(listing: Listing, target: str | None, goal: str) -> Data:
    tables = [name for name in listing if name.lower().endswith(TABLE_SUFFIXES)]
    # A .txt or .json file is often not a table, so it only competes by its name or when nothing else does.
    sure = [name for name in tables if name.lower().endswith((".csv", ".tsv", ".jsonl"))] or tables
    if not tables:
        found = f"only {some(listing)}" if listing else "no files"
        raise InputError(f"data_dir has no table to learn from: it holds {found}. Add a CSV file.")
    sample = _named(tables, r"sample.?sub\w*|submission.?(?:format|example)", r"submission")
    test = _named(
        [name for name in tables if name != sample], "test", r"(?<![a-z])test(?:ing|set|data)?(?![a-z])"
    )
    rest = [name for name in tables if name not in (sample, test)]
    train = _named(rest, "train", r"(?<![a-z])train(?:ing|set|data)?(?![a-z])")
    if not rest:  # Its name misled us, as in test_scores.csv.
        train, test, sample = test or sample, None, None
    train = train or _holding_target(
        {name: listing[name] for name in rest if name in sure or not set(sure) & set(rest)}, target, goal
    )
    saved = [read_table(listing[name]) for name in (train, test) if name]
    respelled = respell(saved)
    return Data(
        name=train,
        train=respelled[0],
        test=respelled[1] if test else None,
        test_as_saved=saved[1] if test else None,
        sample=read_table(listing[sample]) if sample else None,
        others={name: path for name, path in listing.items() if name not in (train, test, sample)},
    )


def _named(names: list[str], exactly: str, roughly: str) -> str | None:
    """The best match: exact before rough, then nearest the top, CSV, and shortest."""
    stems = {name: PurePath(name).stem.lower() for name in names}
    matches = [name for name in names if re.fullmatch(exactly, stems[name])] or [
        name for name in names if re.search(roughly, stems[name]) and name.count("/") <= 1
    ]
    return min(
        matches, key=lambda name: (name.count("/"), name[-4:].lower() != ".csv", len(name)), default=None
    )


def _holding_target(tables: Listing, target: str | None, goal: str) -> str:
    if len(tables) == 1:
        return next(iter(tables))
    sizes = {}
    for name, path in tables.items():
        try:
            table = read_table(path)
        except InputError:
            continue
        if target in table.columns if target else words.targets_asked_for(goal, table.columns):
            sizes[name] = table.shape
    if not sizes:
        raise InputError(
            f"Cannot tell which of {some(tables)} holds the labels. "
            "Set task.target to the column to predict, or name that file train.csv."
        )
    return max(sizes, key=sizes.__getitem__)
