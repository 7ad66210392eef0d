"""Holding rows back in the way that the real test rows were held back."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.tasks.dataset.groups import copies
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.timeline import periods

FOLDS, MAX_ROWS_FOR_FOLDS = 5, 100_000  # Above that, one holdout is precise enough.
BLOCKS = 40  # Enough for a steady interval, and few enough to store with every node.
HOLDOUT_SHARE = 0.2
SEALED_SHARE, MIN_SEALED_ROWS = 0.1, 50
MIN_ROWS_TO_SEAL, MIN_UNITS_TO_SEAL = 300, 20
ENOUGH_FORECASTS, MOST_FOLDS = 60, 12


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


def usual_count(train: pd.DataFrame, question: Question) -> int:
    """Five folds; one for a long table; more for a short forecast, whose folds hold few rows."""
    if question.horizon and question.time:
        stretches = train[question.time].nunique() / question.horizon
        wanted = math.ceil(ENOUGH_FORECASTS / (len(train) / stretches))
        if (count := min(wanted, MOST_FOLDS, int(stretches / 2))) > FOLDS:
            return count
    return FOLDS if len(train) <= MAX_ROWS_FOR_FOLDS else 1


def split(train: pd.DataFrame, question: Question, truth: Array, count: int, seed: int) -> Split:
    """`count` folds, or a holdout for 1. The rows of one group or moment form a unit and stay together."""
    rng = np.random.default_rng(seed)
    if question.time:
        units, kind = periods(train[question.time]), f"forward in {question.time!r}"
    elif question.group:
        groups, names = pd.factorize(train[question.group])
        units, kind = rng.permutation(len(names))[groups], f"with whole groups of {question.group!r}"
    else:
        # Dealing out rows in the order of their labels stratifies classes and values alike.
        order = rng.random(len(truth)).argsort()
        order = order[truth[order].argsort(kind="stable")]
        alike = copies(train.drop(columns=question.id, errors="ignore"), np.random.default_rng(seed))
        units, kind = np.empty_like(order), "stratified"
        units[order] = pd.factorize(alike[order])[0]
        kind += " with duplicate rows together" if units.max() + 1 < len(units) else ""
    if units.max() < 2:
        raise InputError(
            f"{question.time or question.group or 'The table'} has too few different values to split on."
        )
    rows = np.arange(len(train))
    to_seal = len(rows) >= MIN_ROWS_TO_SEAL and units.max() + 1 >= MIN_UNITS_TO_SEAL
    share = max(SEALED_SHARE, MIN_SEALED_ROWS / len(rows)) if to_seal else 0
    if question.time:
        sealed = _position(units) >= 1 - share
        if question.horizon:  # No further ahead than the question asks, and only if that is enough rows.
            sealed &= units > units.max() - question.horizon
            sealed &= sealed.sum() >= 10
        folds = _forward_folds(rows[~sealed], units[~sealed], count, question.horizon)
        if question.horizon:
            reach = len(np.unique(units[folds[0].held]))
            kind += f" with a horizon of {question.horizon:,} periods"
            kind += f" (the history allows {reach:,} a fold)" if reach < question.horizon else ""
    else:
        sealed = _spread(units, share)
        folds = _dealt_folds(rows[~sealed], units[~sealed], count, rng)

    scored = [fold.held for fold in folds if len(fold.held)]
    blocks = np.zeros(len(rows), int)
    for number, part in enumerate([*scored, rows[sealed]]):
        size = math.ceil(BLOCKS / len(scored)) if number < len(scored) else BLOCKS
        order = _ranks(units[part])
        # Neighbours in time share their errors, so they share a block.
        within = (
            _position(order) * size
            if question.time
            else rng.permutation(order.max(initial=-1) + 1)[order] % size
        )
        blocks[part] = number * BLOCKS + within.astype(int)

    what = f"{len(scored)} folds" if len(scored) > 1 else "one holdout"
    description = f"{what}, {kind}, scored on {sum(map(len, scored)):,} rows"
    if sealed.any():
        description += f"; {sealed.sum():,} more rows are sealed until the end"
    return Split(folds, rows[sealed], blocks, description)


def _ranks(units: Array) -> Array:
    """The units numbered again, without gaps."""
    return np.asarray((np.bincount(units) > 0).cumsum()[units] - 1)


def _position(units: Array) -> Array:
    """For each row, the share of rows that lie in earlier units."""
    sizes = np.bincount(units)
    return np.asarray((sizes.cumsum() - sizes)[units] / max(len(units), 1))


def _spread(units: Array, share: float) -> Array:
    """Picks that share of the units, evenly spaced."""
    return np.asarray(np.floor((units + 1) * share + 0.5) > np.floor(units * share + 0.5))


def _dealt_folds(rows: Array, units: Array, count: int, rng: np.random.Generator) -> list[Fold]:
    order = _ranks(units)
    hands = min(count if count > 1 else round(1 / HOLDOUT_SHARE), order.max() + 1)
    # Each round is dealt in a new order, or the first fold would get the lowest value of every round.
    deal = rng.permuted(np.tile(np.arange(hands), (order.max() // hands + 1, 1)), axis=1).ravel()[order]
    return [Fold(rows[deal != hand], rows[deal == hand], True) for hand in range(min(count, hands))]


def _forward_folds(rows: Array, units: Array, count: int, horizon: int) -> list[Fold]:
    """`count` stretches as long as the horizon, or that fill the later half, each predicted from its past."""
    share = 0.5 if count > 1 else HOLDOUT_SHARE
    stretch = np.floor((_position(units) - 1 + share) / share * count)
    if 0 < horizon * count <= share * (units.max() + 1):
        stretch = count - 1 - (units.max() - units) // horizon
    stretch[units == units.max()] = max(stretch.max(), 0)
    folds = [Fold(rows[stretch < at], rows[stretch == at], False) for at in np.unique(stretch[stretch >= 0])]
    # Later rows can give away earlier labels, so the rows to deliver get a job of their own.
    return [*folds, Fold(rows, rows[:0], True)]
