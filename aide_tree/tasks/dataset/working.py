"""The best script's `working/` folder, which must follow the journal wherever a run is cut short."""

import shutil
from collections.abc import Callable
from pathlib import Path

from aide_tree.tasks.task import Bench
from aide_tree.tree import Score


class Working:
    """A new best's files are put in the run folder before its node is recorded, and in their place after."""

    def __init__(self, bench: Bench, submit: Callable[[Path], None]) -> None:
        """`submit` makes the submission from the best node's files."""
        self._folder, self._tree, self._submit = bench.folder, bench.tree, submit
        self.hand_over()
        for stray in self._folder.glob(".working-*"):
            shutil.rmtree(stray)

    def offer(self, node_id: str, score: Score, results: Path) -> None:
        """The last thing that an evaluation does, so that the best cannot change before `hand_over`."""
        best = self._tree.best
        if not (best and best.score) or score.gain_over(best.score, self._tree.maximize).amount > 0:
            self.set_aside(node_id, results)

    def set_aside(self, node_id: str, results: Path) -> None:
        partial = self._aside("partial")  # From another file system, a move takes many steps.
        shutil.move(results, partial)
        partial.rename(self._aside(node_id))

    def hand_over(self) -> None:
        if self._tree.best and (aside := self._aside(self._tree.best.id)).exists():
            self._submit(aside)
            shutil.rmtree(self._folder / "working", ignore_errors=True)
            aside.rename(self._folder / "working")

    def _aside(self, name: str) -> Path:
        return self._folder / f".working-{name}"
