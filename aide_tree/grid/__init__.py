"""Many experiments from one file, and comparisons of runs."""

from aide_tree.grid.api import Comparison, compare, is_grid

__all__ = ["Comparison", "compare", "is_grid"]
