"""Remembering which nodes made each submission, so that a copy of one can be traced."""

import hashlib
from pathlib import Path

from aide_tree.tree import Journal, Result

NAMES = ("submission.csv", "submission.jsonl")


class Submissions:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._best = journal, journal.tree.best

    def note_best(self) -> None:
        if (best := self._journal.tree.best) and best is not self._best:
            self._best = best
            self._note([best.id])

    def note_final(self, result: Result) -> None:
        if best := self._journal.tree.best:
            weights = result.ensemble.weights if result.ensemble else {best.id: 1}
            self._note(sorted(weights, key=lambda node_id: -weights[node_id]))

    def _note(self, nodes: list[str]) -> None:
        assert self._journal.folder
        for path in filter(Path.is_file, (self._journal.folder / name for name in NAMES)):
            with path.open("rb") as file:
                self._journal.add_submission(hashlib.file_digest(file, "sha256").hexdigest(), nodes)
