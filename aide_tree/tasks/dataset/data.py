"""Finding the labelled table, the test table and the sample submission among a user's files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.tasks.dataset import words
from aide_tree.tasks.dataset.cells import is_numeric
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.spelling import Habits, dates, respell
from aide_tree.tasks.dataset.tables import TABLE_SUFFIXES, read_table

_TRAIN, _TEST = r"train(?:ing|set|data)?", r"test(?:ing|set|data)?"
_LABELS = r"y|labels?|targets?|answers?|solutions?"
_SAMPLE = r"\w*submission\w*|samplesub\w*"


@dataclass(frozen=True)
class Data:
    name: str  # Of the labelled file.
    train: pd.DataFrame
    test: pd.DataFrame | None
    # Before numbers and dates were respelled: a submission must repeat these labels and ids.
    train_as_saved: pd.DataFrame
    test_as_saved: pd.DataFrame | None
    sample: pd.DataFrame | None
    others: Listing
    habits: Habits = field(default_factory=dict)
    unknown: Sequence[str] = ()  # Columns that the rows to predict must not show.


def read_data(listing: Listing, target: str | None, goal: str) -> Data:
    tables = [name for name in listing if name.lower().endswith(TABLE_SUFFIXES)]
    if not tables:
        found = f"only {some(listing)}" if listing else "no files"
        raise InputError(f"data_dir has no table to learn from: it holds {found}. Add a CSV file.")
    samples = sample_among(tables)
    tests = [name for name in _named(tables, _TEST) if name not in (*samples, *_named(tables, _LABELS))]
    rest = [name for name in tables if name not in (*samples, *tests)]
    if not rest and not tests:
        raise InputError(f"data_dir has no table to learn from, only the submission {samples[0]}.")
    if not rest:  # Its name misled us, as in test_scores.csv.
        rest, tests = tests, []
    labels = _named(_named(rest, _TRAIN), _LABELS)
    trains = [name for name in _named(rest, _TRAIN) if name not in labels] or labels
    if not trains and (trains := _named(rest, "x|features")):
        labels = _named(rest, _LABELS)
    used, train = _stacked(trains or [_holding_target(listing, rest, target, goal)], listing)
    name = used[0]

    test = None
    if tests:
        parts, test = _stacked(tests, listing)
        test = spelled_like(test, train)
        if 2 * test.columns.isin(train.columns).sum() > test.shape[1]:
            used += parts
        elif _words(parts[0]) == ["test"]:
            raise InputError(f"{parts[0]} has the columns {some(test.columns)}, unlike those of {name}.")
        else:
            test = None  # A side table, such as blood_test.csv.
    if labels and labels[0] != name and (test is None or train.columns.isin(test.columns).all()):
        train = _joined(train, read_table(listing[labels[0]]), labels[0])
        used.append(labels[0])

    sample = read_table(listing[samples[0]]) if samples else None
    if test is None and sample is not None:
        test = _files_asked_for(spelled_like(sample, train).iloc[:, :1], train, listing)
    if test is None and sample is not None:
        asked = spelled_like(sample, train).iloc[:, :-1]
        asked = asked.drop(columns=placeholders(spelled_like(sample, train), train), errors="ignore")
        if asked.columns.isin(train.columns).all() and any(
            dates(cells) is not None for _, cells in respell([asked, train])[0].items()
        ):
            test = asked  # In a forecast, the sample's dates are all that there is to know.
    habits: Habits = {}
    respelled = respell([train] if test is None else [train, test], habits)
    return Data(
        name=name,
        train=respelled[0],
        test=None if test is None else respelled[1],
        train_as_saved=train,
        test_as_saved=test,
        sample=sample,
        habits=habits,
        others={name: path for name, path in listing.items() if name not in (*used, *samples)},
    )


def _files_asked_for(ids: pd.DataFrame, train: pd.DataFrame, listing: Listing) -> pd.DataFrame | None:
    """Where each row is a file, such as an image, the sample may be the only list of the test rows."""
    key = ids.columns[0]
    if key not in train or ids.empty:
        return None
    # Names that the training rows have too can only mean files in a folder of their own.
    are_new = not ids[key].isin(train[key]).any()
    files = [PurePosixPath(name) for name in listing if are_new or "test" in name.rpartition("/")[0].lower()]
    names = {form for file in files for form in (str(file), file.name, file.stem)}
    return ids if ids[key].isin(names).all() else None


def placeholders(sample: pd.DataFrame, train: pd.DataFrame) -> list[str]:
    """The columns of a sample submission that are filled with a guess, as its last is."""
    constant = [name for name in sample.columns[1:] if name in train and sample[name].nunique() == 1]
    # A key may be constant too, such as one shop or year. It has few values, or rises with the rows.
    return [
        name
        for name in constant
        if train[name].nunique() > 1
        and (
            sample[name].iloc[0] == sample.iloc[0, -1]
            or (
                is_numeric(train[name])
                and train[name].nunique() > 20
                and not train[name].is_monotonic_increasing
            )
        )
    ]


def sample_among(tables: list[str]) -> list[str]:
    """The sample submission, if there is one."""
    return sorted(_named(tables, _SAMPLE), key=lambda name: "sample" not in name.lower())[:1]


def spelled_like(table: pd.DataFrame, model: pd.DataFrame) -> pd.DataFrame:
    """With the column names of `model`, where they differ only in case."""
    names = {name.lower(): name for name in model.columns if name not in table}
    return table.rename(columns=lambda name: name if name in model else names.get(name.lower(), name))


def _words(name: str) -> list[str]:
    return words.split(name.rpartition(".")[0].replace("/", " "))


def _named(names: list[str], word: str) -> list[str]:
    """The files with that word in their path: a file's own name first, then nearest the top, then CSV."""

    def has_word(name: str) -> bool:
        return any(re.fullmatch(rf"(?:{word})\d*", found) for found in _words(name))

    def order(name: str) -> tuple[bool, int, bool, int]:
        return not has_word(name.rpartition("/")[2]), name.count("/"), name[-4:].lower() != ".csv", len(name)

    names = list(filter(re.compile(word, re.IGNORECASE).search, names))  # A quick first cut.
    # A folder named train may hold a text file for each row.
    plausible = (name for name in names if has_word(name.rpartition("/")[2]) or not is_loose(name))
    return sorted(filter(has_word, plausible), key=order)


def is_loose(name: str) -> bool:
    """Such a file is often no table at all."""
    return name.lower().endswith((".txt", ".json"))


def _stacked(names: list[str], listing: Listing) -> tuple[list[str], pd.DataFrame]:
    """The first file, and under it those that differ from it only by a number, such as train_2.csv."""
    parts = sorted(name for name in names if re.sub(r"\d+", "0", name) == re.sub(r"\d+", "0", names[0]))
    tables = [read_table(listing[name]) for name in parts]
    if any(set(table.columns) != set(tables[0].columns) for table in tables):
        raise InputError(f"{some(parts)} look like parts of one table, but their columns differ.")
    return parts, pd.concat(tables, ignore_index=True)


def _joined(features: pd.DataFrame, labels: pd.DataFrame, name: str) -> pd.DataFrame:
    labels = spelled_like(labels, features)
    keys = [column for column in labels.columns if column in features]
    if len(keys) == labels.shape[1]:
        return features
    if keys and not labels.duplicated(keys).any():
        return features.merge(labels, on=keys, how="left").fillna("")
    if keys or len(labels) != len(features):
        raise InputError(f"Cannot match the rows of {name} to the features. Give both one id column.")
    return pd.concat([features, labels], axis=1)


def _holding_target(listing: Listing, names: list[str], target: str | None, goal: str) -> str:
    names = [name for name in names if not is_loose(name)] or names
    if len(names) == 1:
        return names[0]
    sizes = {}
    for name in names[:100]:
        try:
            table = read_table(listing[name])
        except InputError:
            continue
        if target in table.columns if target else words.targets_asked_for(goal, table.columns):
            sizes[name] = table.shape
    if not sizes:
        raise InputError(
            f"Cannot tell which of {some(names)} holds the labels. "
            "Set task.target to the column to predict, or name that file train.csv."
        )
    return max(sizes, key=sizes.__getitem__)
