"""The one loop that every kind of search runs on, and the policies that steer it."""

from aide_tree.search.engine import Plan, Search
from aide_tree.search.head_start import head_start
from aide_tree.search.policy import Policy, Turn

__all__ = ["Plan", "Policy", "Search", "Turn", "head_start"]
