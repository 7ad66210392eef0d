"""Holding rows back in the way that the real test rows were held back."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.spelling import dates
from aide_tree.tasks.dataset.tables import MISSING, is_numeric, numbers

BLOCKS = 40  # Enough for a steady interval, and few enough to store with every node.
HOLDOUT_SHARE = 0.2
SEALED_SHARE, MIN_SEALED_ROWS = 0.1, 50
MIN_ROWS_TO_SEAL, MIN_UNITS_TO_SEAL = 300, 20
_FORECAST = (
    r"(?i)forecast|time.?series|future|tomorrow|"
    r"\b(?:next|coming) (?:\w+ )?(?:hour|day|week|month|quarter|year)"
)


@dataclass(frozen=True)
class Fold:
    train: Array  # Row numbers.
    held: Array
    carries: bool  # Whether its script also predicts the sealed rows and the real test rows.


@dataclass(frozen=True)
class Split:
    folds: list[Fold]
    sealed: Array
    blocks: Array  # For each row, its block. Blocks are independent, so they give a score its interval.
    description: str

    @property
    def held(self) -> Array:
        return np.concatenate([fold.held for fold in self.folds])


def split(train: pd.DataFrame, question: Question, truth: Array, count: int, seed: int) -> Split:
    """`count` folds, or a holdout for 1. The rows of one group or moment form a unit and stay together."""
    rng = np.random.default_rng(seed)
    if question.time:
        units, kind = _moments_in_order(train[question.time]), f"forward in {question.time!r}"
    elif question.group:
        groups, names = pd.factorize(train[question.group])
        units, kind = rng.permutation(len(names))[groups], f"with whole groups of {question.group!r}"
    else:
        # Dealing out rows in the order of their labels stratifies classes and values alike.
        units, kind = np.lexsort((rng.random(len(truth)), truth)).argsort(), "stratified"
    if units.max() < 2:
        raise InputError(f"{question.time or question.group!r} has too few different values to split on.")
    rows = np.arange(len(train))
    to_seal = len(rows) >= MIN_ROWS_TO_SEAL and units.max() + 1 >= MIN_UNITS_TO_SEAL
    share = max(SEALED_SHARE, MIN_SEALED_ROWS / len(rows)) if to_seal else 0
    if question.time:
        sealed = _position(units) >= 1 - share
        folds = _forward_folds(rows[~sealed], units[~sealed], count)
    else:
        sealed = _spread(units, share)
        folds = _dealt_folds(rows[~sealed], units[~sealed], count, rng)

    scored = [fold.held for fold in folds if len(fold.held)]
    blocks = np.zeros(len(rows), int)
    for number, part in enumerate([*scored, rows[sealed]]):
        size = math.ceil(BLOCKS / len(scored)) if number < len(scored) else BLOCKS
        _, order = np.unique(units[part], return_inverse=True)
        # Neighbours in time share their errors, so they share a block.
        within = (
            _position(order) * size if question.time else rng.permutation(len(np.unique(order)))[order] % size
        )
        blocks[part] = number * BLOCKS + within.astype(int)

    what = f"{len(scored)} folds" if len(scored) > 1 else "one holdout"
    description = f"{what}, {kind}, scored on {sum(map(len, scored)):,} rows"
    if sealed.any():
        description += f"; {sealed.sum():,} more rows are sealed until the end"
    return Split(folds, rows[sealed], blocks, description)


def time_column(data: Data, features: list[str], goal: str) -> str | None:
    """The column in which the test rows come after the labelled ones."""
    forecasting = re.search(
        _FORECAST,
        goal,
    )
    finest = {}
    for name in features:
        if (known := _moments(data.train[name], by_name=True)) is None or known.isna().any():
            continue
        if data.test is None:
            later = forecasting and dates(data.train[name]) is not None
        else:
            asked = _moments(data.test[name], by_name=True)
            later = asked is not None and (asked >= known.max()).mean() > 0.9 and asked.max() > known.max()
        if later and known.nunique() > 3:
            finest[name] = known.nunique()
    return max(finest, key=finest.__getitem__, default=None)


def new_groups_column(data: Data, features: list[str]) -> str | None:
    """The column whose values repeat among the labelled rows, yet are new in the test rows."""
    if data.test is None:
        return None
    coarsest = {}
    for name in features:
        known, asked = data.train[name], data.test[name]
        if asked.isin(known).mean() > 0.1 or known.isin(MISSING).any():
            continue
        # Had rows been split at random, a test value would be new about as often as a known one is alone.
        is_measure = is_numeric(known) and (numbers(known) % 1 != 0).any()
        if known.duplicated(keep=False).mean() > 0.5 and known.nunique() >= 5 and not is_measure:
            coarsest[name] = known.nunique()
    return min(coarsest, key=coarsest.__getitem__, default=None)


def _moments(column: "pd.Series[str]", by_name: bool = False) -> "pd.Series[float] | None":
    if (times := dates(column)) is not None:
        return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    timely = re.search(r"(?i)time|date|year|quarter|month|week|day|hour|period|step|season", str(column.name))
    return numbers(column) if (timely or not by_name) and is_numeric(column) else None


def _moments_in_order(column: "pd.Series[str]") -> Array:
    moments = _moments(column)
    if moments is None or moments.isna().any():
        raise InputError(f"task.time: {column.name!r} must hold a date or a number in every row.")
    return np.unique(moments, return_inverse=True)[1]


def _position(units: Array) -> Array:
    """For each row, the share of rows that lie in earlier units."""
    sizes = np.bincount(units)
    return np.asarray((sizes.cumsum() - sizes)[units] / max(len(units), 1))


def _spread(units: Array, share: float) -> Array:
    """Picks that share of the units, evenly spaced."""
    return np.asarray(np.floor((units + 1) * share + 0.5) > np.floor(units * share + 0.5))


def _dealt_folds(rows: Array, units: Array, count: int, rng: np.random.Generator) -> list[Fold]:
    _, order = np.unique(units, return_inverse=True)
    hands = min(count if count > 1 else round(1 / HOLDOUT_SHARE), order.max() + 1)
    # Each round is dealt in a new order, or the first fold would get the lowest value of every round.
    deal = rng.permuted(np.tile(np.arange(hands), (order.max() // hands + 1, 1)), axis=1).ravel()[order]
    return [Fold(rows[deal != hand], rows[deal == hand], True) for hand in range(min(count, hands))]


def _forward_folds(rows: Array, units: Array, count: int) -> list[Fold]:
    """The later half in `count` stretches, each predicted from all that came before it."""
    share = 0.5 if count > 1 else HOLDOUT_SHARE
    stretch = np.floor((_position(units) - 1 + share) / share * count)
    stretch[units == units.max()] = max(stretch.max(), 0)
    folds = [Fold(rows[stretch < at], rows[stretch == at], False) for at in np.unique(stretch[stretch >= 0])]
    # Later rows can give away earlier labels, so the rows to deliver get a job of their own.
    return [*folds, Fold(rows, rows[:0], True)]
