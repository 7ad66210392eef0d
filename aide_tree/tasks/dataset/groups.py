"""Rows that belong together, and so must stay on one side of a fold."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from aide_tree.tasks.dataset import words
from aide_tree.tasks.dataset.cells import MISSING, is_numeric, numbers, spread
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.metrics import Array

MIN_GROUPS = 5
_SAYS_SO = re.compile(
    r"(?i)\b(?:(?:new|unseen) (\w+s)|(\w+) (?:are|will be) (?:new|unseen)|(?:group(?:ed)?|split) by (\w+)|"
    r"each (\w+) has (?:many|several|multiple))\b"
)


def group_column(data: Data, features: list[str], goal: str) -> str | None:
    """A column whose values repeat, and are new in the test rows or, with no test file, said to be."""
    said = " ".join(word for match in _SAYS_SO.findall(goal) for word in match if word)
    coarsest: dict[str, int] = {}
    for name in features:
        known = data.train[name]
        if data.test is None:
            thing = " ".join(word for word in words.split(name) if word not in ("id", "no", "number", "name"))
            are_new = bool(words.columns_mentioned(said, [name, thing]))
        else:
            asked = data.test[name].iloc[spread(len(data.test), 2000)]
            # The first rows are enough to rule out most columns.
            are_new = all(_are_new(asked, part) and not _is_measure(part) for part in (known[:50_000], known))
        # Had rows been split at random, a test value would be new about as often as a known one is alone.
        if are_new and not _is_measure(known):
            sizes = np.bincount(pd.factorize(known)[0])
            if (sizes == 1).sum() < len(known) / 2 and len(sizes) >= MIN_GROUPS:
                coarsest[name] = len(sizes)
    return min(coarsest, key=coarsest.__getitem__, default=None)


def _are_new(asked: "pd.Series[str]", known: "pd.Series[str]") -> bool:
    """The known values are first cut down to those asked, as hashing millions is slow."""
    if is_numeric(known[:100]) and is_numeric(asked[:100]):  # One file may write 3 as 3.0.
        values = numbers(known)
        is_old = numbers(asked).isin(values[values.isin(numbers(asked))])
    else:
        is_old = asked.isin(known[known.isin(asked)].unique())
    return bool((~is_old & ~asked.isin(MISSING)).mean() >= 0.9 and not known.isin(MISSING).any())


def _is_measure(column: "pd.Series[str]") -> bool:
    return is_numeric(column) and bool((numbers(column) % 1 != 0).any())


def copies(table: pd.DataFrame, rng: np.random.Generator) -> Array:
    """A number for each row, which it shares with its duplicates.

    With few columns of few values, equal rows are chance and will recur in new data, so they stay apart.
    """
    rows = _first_equal(len(table), (cells for _, cells in table.items()))
    if not (repeats := (rows != (alone := np.arange(len(table)))).sum()):
        return alone
    shuffled = (cells.iloc[rng.permutation(len(table))] for _, cells in table.items())
    expected = (_first_equal(len(table), shuffled) != alone).sum()
    return rows if repeats > 2 * expected and expected < 0.1 * len(table) else alone


def _first_equal(count: int, columns: "Iterator[pd.Series[str]]") -> Array:
    """For each row, the first that equals it. A row that is already alone is not looked at again."""
    rows, kinds = np.arange(count), np.zeros(count, np.int64)
    while len(rows) and (cells := next(columns, None)) is not None:
        kinds = pd.factorize(kinds * count + pd.factorize(cells.iloc[rows])[0])[0]
        has_twin = np.bincount(kinds)[kinds] > 1
        rows, kinds = rows[has_twin], kinds[has_twin]
    first = np.arange(count)
    _, places, kinds = np.unique(kinds, return_index=True, return_inverse=True)
    first[rows] = rows[places[kinds]]
    return first
