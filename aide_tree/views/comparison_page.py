"""`comparison.html`: the standings, the learning curves and the runs of each board."""

import math
import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote

from aide_tree.render import render
from aide_tree.tree import Journal
from aide_tree.views import comparison_table as table
from aide_tree.views.comparison import Board, Entry
from aide_tree.views.text import count, line

WIDTH, HEIGHT = 320, 200  # Of the area inside a chart's axes.
Band = list[tuple[float, float, float, float]]  # From each x on: the lowest, the mean and the highest.


def page(boards: Sequence[Board], folder: Path) -> str:
    def link(entry: Entry) -> str:
        tree = entry.journal and entry.journal.folder and entry.journal.folder / "tree_plot.html"
        if not (tree and tree.exists()):
            return ""
        return "./" + quote(os.fsencode(os.path.relpath(tree.resolve(), folder.resolve())))

    return render(
        "compare/page.html", boards=boards, charts=_charts, link=link, table=table, line=line, count=count
    )


def curve(journal: Journal, axis: str) -> list[tuple[float, float]]:
    """Each new best score, and where on the axis it came. The last point is where the run ended."""
    taken, sign = {node.id for node in table.steps(journal)}, -1 if journal.task.maximize else 1
    points: list[tuple[float, float]] = []
    step, cost = 0, 0.0
    for node in journal.tree.nodes.values():
        step, cost = step + (node.id in taken), cost + (node.usage.cost or 0)
        if node.value is not None and (not points or sign * node.value < sign * points[-1][1]):
            points.append(({"Step": step, "Seconds": node.finished, "Dollars": cost}[axis], node.value))
    end = {"Step": step, "Seconds": journal.seconds, "Dollars": journal.spent}[axis]
    return [*points, (max(end, points[-1][0]), points[-1][1])]


def band(curves: Sequence[list[tuple[float, float]]]) -> Band:
    """From where every run has a score. A run that has ended keeps its last."""
    start = max(points[0][0] for points in curves)
    levels: Band = []
    for x in sorted({x for points in curves for x, _ in points if x >= start}):
        values = [points[bisect_right(points, (x, math.inf)) - 1][1] for points in curves]
        levels.append((x, min(values), fmean(values), max(values)))
    return levels


def _charts(board: Board) -> list[dict[str, Any]]:
    runs = [[one.journal for one in board.counted(each) if one.journal] for each in board.contenders]
    axes = ["Step", "Seconds"] + ["Dollars"] * any(journal.usage.cost for each in runs for journal in each)
    bands = {
        axis: {
            at: band([curve(journal, axis) for journal in journals])
            for at, journals in enumerate(runs)
            if axis != "Dollars" or all(journal.usage.cost is not None for journal in journals)
        }
        for axis in axes
    }
    # One wild early score must not flatten the rest, so the scale is set by the later four fifths.
    later = [
        value
        for levels in bands["Step"].values()
        for level, after in zip(levels, [*levels[1:], levels[-1]], strict=True)
        if after[0] > levels[-1][0] / 5 or after is level
        for value in level[1:]
    ]
    low, high = min(later), max(later)
    pad = (high - low) * 0.12 or abs(high) * 0.01 or 1
    return [_chart(axis, bands[axis], low - pad, high + pad) for axis in axes if bands[axis]]


def _chart(axis: str, bands: dict[int, Band], low: float, high: float) -> dict[str, Any]:
    end = max(levels[-1][0] for levels in bands.values()) or 1

    def across(x: float) -> float:
        return round(x / end * WIDTH, 1)

    def down(y: float) -> float:
        return round(min(max((high - y) / (high - low), -1), 2) * HEIGHT, 1)

    def stairs(levels: Band, column: int) -> list[str]:
        corners = [*{across(level[0]): down(level[column]) for level in levels}.items()]
        treads = zip(corners, [*corners[1:], corners[-1]], strict=True)
        return [f"{at},{y}" for (x, y), (next_x, _) in treads for at in (x, next_x)]

    series = [
        {
            "at": at,
            "mean": " ".join(stairs(levels, 2)),
            "band": " ".join(stairs(levels, 1) + stairs(levels, 3)[::-1]),
            "end": (across(levels[-1][0]), down(levels[-1][2])),
        }
        for at, levels in bands.items()
    ]
    x_ticks = _ticks(0, end, across, least=float(axis == "Step"))
    return {"axis": axis, "series": series[::-1], "x": x_ticks, "y": _ticks(low, high, down)}


def _ticks(low: float, high: float, place: Callable[[float], float], least: float = 0) -> dict[float, str]:
    """Round numbers, by where they go."""
    rough = max((high - low) / 6, least, abs(high) * 1e-9)
    unit = 10.0 ** math.floor(math.log10(rough))
    gap = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    values = [at * gap for at in range(math.ceil(low / gap), math.floor(high / gap + 1e-9) + 1)]
    digits = max(0, -math.floor(math.log10(gap) + 1e-9))
    shape = f",.{digits}f" if max(abs(low), abs(high)) < 1e7 and digits < 7 else ".6g"
    return {place(value): format(value, shape) for value in values}
