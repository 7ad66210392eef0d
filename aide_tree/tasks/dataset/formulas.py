"""Finding columns that were computed from the target, or it from them. Only exact matches count."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from aide_tree.tasks.dataset.metrics import Array

ROWS, FEWEST_ROWS = 1000, 20
WORK = 30_000_000  # Cells times steps: enough to try every column of some 170.
FEWEST_STEPS = 12
WINDOWS = (*range(2, 32), 48, 50, 52, 60, 90, 100, 168, 180, 200, 365)
PROBES = 100


def terms(table: pd.DataFrame, target: Array) -> list[str]:
    """Columns whose sum or product is the target. Each may be negated, inverted or squared.

    Weights of any size are not looked for: that is what regression is asked to find.
    """
    # The usual value, such as no sales, would agree with any formula that gives it.
    rows = np.flatnonzero(np.isfinite(target) & (target != pd.Series(target).mode().min()))[:ROWS]
    if len(rows) < FEWEST_ROWS or table.shape[1] < 2:
        return []
    cells = np.column_stack([table.to_numpy()[rows], target[rows]])
    slack = _last_digits(cells)
    with np.errstate(all="ignore"):
        found = _sum(cells, slack, 1) or _sum(np.log(abs(cells)), slack / abs(cells), 2)
    return list(table.columns[found])


def _sum(cells: Array, slack: Array, most: int) -> list[int]:
    """The columns that add up to the last, each taken up to `most` times, within each cell's `slack`."""
    is_known = np.isfinite(cells[:, -1])
    cells, slack = np.where(np.isfinite(cells), cells, np.nan)[is_known], slack[is_known]
    if len(cells) < FEWEST_ROWS:
        return []
    filled = np.nan_to_num(cells - pd.DataFrame(cells).mean().to_numpy())
    spreads = filled.std(axis=0)
    filled /= np.where(spreads > 0, spreads, 1)
    chosen, rows = _forward(filled[:, :-1], filled[:, -1]), np.arange(len(cells))
    design = np.column_stack([filled[:, chosen], np.ones(len(cells))])
    for _ in range(4):  # Gaps and slips of the pen must not hide the rule.
        weights = np.linalg.lstsq(design[rows], filled[rows, -1])[0]
        misses = abs(design @ weights - filled[:, -1])
        rows = np.flatnonzero(misses <= np.quantile(misses, 0.8))
    matters = abs(weights[:-1]) > max(1e-6, 3 * np.median(misses))
    chosen, weights = chosen[matters], weights[:-1][matters] * spreads[-1] / spreads[chosen[matters]]
    if len(chosen) < 2:
        return []
    times = weights / (1 if most > 1 else weights[np.argmax(abs(weights) * spreads[chosen])])
    is_whole = (abs(times - times.round()) < 0.1) & (abs(times) > 0.5) & (abs(times) < most + 0.5)
    chosen, times = chosen[is_whole], times[is_whole].round()
    complete = np.isfinite(cells[:, chosen].sum(axis=1))
    if len(chosen) < 2 or complete.sum() < max(FEWEST_ROWS, len(cells) / 2):
        return []
    total, target = cells[:, chosen] @ times, cells[:, -1]
    rows = rows[complete[rows]]
    if len(rows) < FEWEST_ROWS / 2 or not total[rows].std():
        return []
    scale = np.cov(total[rows], target[rows])[0, 1] / total[rows].var(ddof=1)  # For a mean, or other units.
    misses = (target - scale * total)[complete]
    allowed = (slack[:, -1] + abs(scale) * slack[:, chosen] @ abs(times))[complete]
    allowed = np.minimum(allowed, target[rows].std() / 50)
    return sorted(chosen) if (abs(misses - np.median(misses)) <= allowed).mean() >= 0.9 else []


def _forward(columns: Array, target: Array) -> Array:
    """Each step takes the column that explains most of what is left."""
    columns, target, chosen = columns.copy(), target.copy(), []
    for _ in range(min(len(target) // 3, max(FEWEST_STEPS, WORK // columns.size))):
        sizes = np.einsum("ij,ij->j", columns, columns)
        gains = np.where(sizes > 1e-9, (target @ columns) ** 2 / sizes, 0)
        if not gains.max() > 1e-12:
            break
        chosen.append(best := int(gains.argmax()))
        unit = columns[:, best] / np.sqrt(sizes[best])
        target -= unit * (unit @ target)
        columns -= np.outer(unit, unit @ columns)
    return np.array(chosen, int)


def summaries(table: pd.DataFrame, target: "pd.Series[float]", lag: int = 0) -> list[str]:
    """Columns that sum up a stretch of one series' target, such as its moving mean, `lag` rows late."""
    cells = table.to_numpy()[-PROBES:]
    slack, moving = _last_digits(cells), table[-PROBES:].nunique().to_numpy() > 10
    if len(target) < FEWEST_ROWS or not moving.any():
        return []
    names, cells, slack = table.columns[moving], cells[:, moving], slack[:, moving]
    slack = np.minimum(slack, np.nanstd(cells, axis=0) / 5)
    found, own = np.zeros(len(names), bool), target.to_numpy()[-PROBES:, None]
    for summary in _summaries(target):
        values = summary.shift(lag).to_numpy()[-PROBES:, None]
        # A good feature agrees with a summary where that is close to the target itself.
        telling = abs(values - own) > slack
        agreeing = (abs(values - cells) <= slack) & telling
        found |= agreeing.sum(axis=0) >= np.maximum(10, 0.9 * (telling & ~np.isnan(cells)).sum(axis=0))
    return list(names[found])


def _summaries(target: "pd.Series[float]") -> Iterator["pd.Series[float]"]:
    yield from (target.cumsum(), target.expanding().mean(), target.where(target > 0).apply(np.log).diff())
    target = target[-10 * max(WINDOWS) :]
    for size in (1, *WINDOWS):
        change = target / target.shift(size) - 1
        yield from (target.diff(size), change, 100 * change)
    for size in WINDOWS:
        window = target.rolling(size, min_periods=1)
        yield from (window.mean(), window.sum(), window.median(), window.min(), window.max(), window.std())
        yield target.rolling(size, min_periods=1, center=True).mean()
        yield from (target.ewm(span=size, adjust=adjust).mean() for adjust in (True, False))


def _last_digits(cells: Array) -> Array:
    """For each cell, a unit in the last place that its column is written to: rounding changes less."""
    steps = np.zeros(cells.shape[1])
    for digits in range(6, -1, -1):
        steps[(np.isnan(cells) | (cells.round(digits) == cells)).all(axis=0)] = 10.0**-digits
    return np.asarray(steps + 1e-6 * abs(cells))
