"""Finds the pairs of points in the unit square that lie within 0.02 of each other."""

import math
from collections import defaultdict

CELLS = 4  # tune: 2..100 log
METHOD = "root"  # tune: "root" | "dist"


def is_close(a, b):
    if METHOD == "dist":
        return math.dist(a, b) < 0.02
    return math.sqrt(sum((p - q) ** 2 for p, q in zip(a, b, strict=True))) < 0.02


def close_pairs(points):
    """Every (i, j) with i < j whose points are close. Each is compared with those in the cells around it."""
    grid, pairs = defaultdict(list), []
    for j, point in enumerate(points):
        column, row = int(point[0] * CELLS), int(point[1] * CELLS)
        for x in (column - 1, column, column + 1):
            for y in (row - 1, row, row + 1):
                pairs += [(i, j) for i in grid[x, y] if is_close(points[i], point)]
        grid[column, row].append(j)
    return pairs
