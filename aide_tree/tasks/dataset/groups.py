"""Rows that belong together, and so must stay on one side of a fold."""

import re

import numpy as np
import pandas as pd

from aide_tree.tasks.dataset import words
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.tables import MISSING, is_numeric, numbers, spread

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
    rows, by_chance = np.zeros((2, len(table)), np.int64)
    for _, cells in table.items():
        codes = pd.factorize(cells)[0]
        rows = pd.factorize(rows * len(table) + codes)[0]
        if rows.max() + 1 == len(table):
            return rows
        by_chance = pd.factorize(by_chance * len(table) + rng.permutation(codes))[0]
    repeats, expected = (len(table) - 1 - numbering.max() for numbering in (rows, by_chance))
    return rows if repeats > 2 * expected and expected < 0.1 * len(table) else np.arange(len(table))
