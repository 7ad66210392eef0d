"""What a candidate is and how it is scored, for each kind of search."""

from aide_tree.tasks.task import Bench, Task

__all__ = ["Bench", "Task"]
