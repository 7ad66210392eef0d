"""Images and sounds, one for each row, shown to scripts under names that say nothing."""

import dataclasses
import hashlib
import mimetypes
import re
import shutil
from collections import Counter
from functools import lru_cache
from pathlib import Path, PurePosixPath

import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.tasks.dataset.data import Data, is_loose, sample_among
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.tables import TABLE_SUFFIXES, read_table

FOLDER, COLUMN = "row_files", "row_file"
_UNLABELLED = re.compile(r"(?i)(?<![a-z])(?:test|testing|pred|predict|unlabell?ed)(?![a-z])")


def kind_of(name: str) -> str:
    """One of image, audio and video, or "" for any other file."""
    return _kind(name[name.rfind(".") :]) if "." in name else ""


@lru_cache
def _kind(suffix: str) -> str:
    kind = "" if "/" in suffix else (mimetypes.guess_type(f"file{suffix}")[0] or "").partition("/")[0]
    return kind if kind in ("image", "audio", "video") else ""


def from_class_folders(listing: Listing) -> Data | None:
    """A table for files whose folder, or else the start of whose name, is their class."""
    files = [name for name in listing if kind_of(name) and "/" in name]
    asked = [name for name in files if _UNLABELLED.search(name.rpartition("/")[0])]
    known = pd.Series(sorted(set(files) - set(asked)), dtype=str)
    labels = known.map(lambda name: name.split("/")[-2])
    if labels.nunique() == 1:
        labels = known.str.extract(r"/([^\W\d_]+)[._-]?\d+\.\w+$", expand=False)  # As in train/cat.7.jpg.
    if labels.isna().any() or not 2 <= labels.nunique() <= len(known) / 4:
        return None
    tables = [name for name in listing if name.lower().endswith(TABLE_SUFFIXES) and not is_loose(name)]
    samples = sample_among(tables)
    if any(
        len(read_table(listing[name])) >= min(len(known) / 2, 100) for name in tables if name not in samples
    ):
        return None  # The labels are in a table. A short one only describes the classes.
    key, target, test = "file", "label", pd.DataFrame({"file": asked}, dtype=str) if asked else None
    if (sample := read_table(listing[samples[0]]) if samples and asked else None) is not None:
        key, test = sample.columns[0], sample.iloc[:, :1]
        target = sample.columns[1] if sample.shape[1] == 2 else target
    train = pd.DataFrame({key: known, target: labels})
    others = {name: path for name, path in listing.items() if name not in samples}
    return Data("the class folders", train, test, train.copy(), test, sample, others)


def disguise(data: Data, question: Question, folder: Path, secret: str) -> tuple[Data, Question]:
    """If a column names such files, copy them to `folder`, and give each row its copy in a new column."""
    index = _index([name for name in data.others if kind_of(name)])
    # Small numbers also name files such as 3.jpg, so without a suffix a column must tell most rows apart.
    naming = {
        str(name): (bool(kind_of(cells.iloc[0])), cells.nunique())
        for name, cells in data.train.items()
        if index and name != question.target and cells[:200].map(index.__contains__).mean() > 0.9
        if kind_of(cells.iloc[0]) or cells.nunique() > len(cells) / 2
    }
    if not naming:
        return data, question
    column = max(naming, key=naming.__getitem__)
    tables = {"train": data.train, "test": data.test}
    aliases: dict[str, str] = {}
    for role, table in tables.items():
        if table is None or column not in table:
            continue
        files = [_choose(index.get(cell, []), role) for cell in table[column]]
        if lost := [cell for cell, file in zip(table[column], files, strict=True) if not file]:
            raise InputError(f"{column!r} names files that are missing or in two places: {some(lost)}.")
        aliases |= {file: _alias(file, secret) for file in files}
        table = table.assign(**{COLUMN: [aliases[file] for file in files]})
        # A name such as cat/7.jpg is the label. An id stays only for side tables, and if it is harmless.
        if column != question.id:
            table = table.drop(columns=column)
        elif all(map(kind_of, data.others)) or _tells_label(data.train[column], data.train[question.target]):
            table[column] = [PurePosixPath(aliases[file]).stem for file in files]
        tables[role] = table

    others = {name: path for name, path in data.others.items() if name not in aliases}
    (folder / FOLDER).mkdir(parents=True)
    # Copies, made in the order of their new names: a link would keep the original's date and inode number.
    for file in sorted(aliases, key=aliases.__getitem__):
        others[aliases[file]] = copy = folder / aliases[file]
        with data.others[file].open("rb", buffering=0) as original, copy.open("wb") as content:
            shutil.copyfileobj(original, content)
    kind = Counter(map(kind_of, aliases)).most_common(1)[0][0]
    assert tables["train"] is not None
    disguised = dataclasses.replace(data, train=tables["train"], test=tables["test"], others=others)
    return disguised, dataclasses.replace(question, media=(kind, column))


def _index(names: list[str]) -> dict[str, list[str]]:
    """The files by each way in which a table might name them: any tail of the path, suffix or not."""
    index: dict[str, list[str]] = {}
    for name in names:
        parts = name.split("/")
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            for spelling in {tail, f"./{tail}", tail.replace("/", "\\"), tail.rpartition(".")[0]}:
                index.setdefault(spelling, []).append(name)
    return index


def _choose(files: list[str], role: str) -> str:
    """train/1.png and test/1.png are both called 1.png."""
    files = [file for file in files if len(files) == 1 or role in file.lower().rpartition("/")[0]]
    return files[0] if len(files) == 1 else ""


def _alias(name: str, secret: str) -> str:
    """Without the secret, a script could try likely paths until one gave the same name."""
    digest = hashlib.sha256((secret + name).encode(errors="replace")).hexdigest()[:16]
    return f"{FOLDER}/{digest}{name[name.rfind('.') :].lower()}"


def _tells_label(ids: "pd.Series[str]", labels: "pd.Series[str]") -> bool:
    telling = sum(label.lower() in name.lower() for name, label in zip(ids, labels, strict=True))
    return telling > 0.9 * len(ids)
