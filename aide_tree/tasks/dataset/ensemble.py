"""Greedy weighted selection over held-out predictions, after Caruana et al. (2004)."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from aide_tree.tasks.dataset.metrics import Array, Metric
from aide_tree.tree import Score

ROUNDS = 16
PATIENCE = 4
TRIAL_WEIGHT = 0.1
CROSS_FITS = 4


def select(candidates: Mapping[str, Array], truth: Array, metric: Metric) -> dict[str, float]:
    """Keep adding the candidate that helps the average most. Weights are shares of the picks."""
    picks: list[str] = []
    total: Array | float = 0.0
    lowest, kept = np.inf, 1
    while len(picks) < min(ROUNDS, kept + PATIENCE):
        losses = {
            name: metric.smooth_loss(truth, (total + predictions) / (len(picks) + 1))
            for name, predictions in candidates.items()
        }
        picks.append(min(losses, key=losses.__getitem__))
        total = total + candidates[picks[-1]]
        if losses[picks[-1]] < lowest - 1e-9 * abs(losses[picks[-1]]):
            lowest, kept = losses[picks[-1]], len(picks)
    return {name: count / kept for name, count in Counter(picks[:kept]).most_common()}


def blend(candidates: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    return np.asarray(sum(weight * candidates[name] for name, weight in weights.items()))


def would_help(newcomer: Array, blended: Array, truth: Array, metric: Metric) -> bool:
    mixed = (1 - TRIAL_WEIGHT) * blended + TRIAL_WEIGHT * newcomer
    return metric.smooth_loss(truth, mixed) < metric.smooth_loss(truth, blended)


def cross_fitted_score(candidates: Mapping[str, Array], truth: Array, blocks: Array, metric: Metric) -> Score:
    """The score of `select` itself: each row is blended with weights that were fitted to other rows."""
    names, order = np.unique(blocks, return_inverse=True)
    parts = order * CROSS_FITS // len(names)  # Runs of blocks: in a forecast, neighbours share their errors.
    blended = np.empty_like(next(iter(candidates.values())))
    for part in np.unique(parts):
        rest = parts != part
        weights = select({name: rows[rest] for name, rows in candidates.items()}, truth[rest], metric)
        blended[~rest] = blend(candidates, weights)[~rest]
    return metric.score(truth, blended, blocks)
