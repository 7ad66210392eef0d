"""The views that are files in the run's folder."""

import asyncio
import time
from collections.abc import Callable

from aide_tree.files import write_whole
from aide_tree.tree import Journal, Node
from aide_tree.views.facts import repository
from aide_tree.views.page import LivePage, page
from aide_tree.views.report import markdown_report
from aide_tree.views.table import table


def write_views(journal: Journal, report: bool) -> None:
    """Write `tree_plot.html`, `results.tsv` and, if `report`, `report.md` for a run as it stands."""
    assert journal.folder, "the journal is not kept in a folder"
    write_whole(journal.folder / "tree_plot.html", page(journal))
    _write_texts(journal, report)


class Folder:
    """Keeps those files and `best_solution.py` in step with a journal that is being written."""

    def __init__(self, journal: Journal, report: bool) -> None:
        assert journal.folder, "the journal is not kept in a folder"
        self._journal, self._report, self._path = journal, report, journal.folder
        self._best: Node | None = None
        self._page = LivePage(journal, self._path / "tree_plot.html")
        self._chores = _Paced(self._page.append, 0.5), _Paced(lambda: _write_texts(journal, report), 2)

    def write(self) -> None:
        """Write everything afresh. Call it when the run starts and when it ends."""
        for chore in self._chores:
            chore.cancel()
        self._write_best()
        self._page.write()
        _write_texts(self._journal, self._report)

    def refresh(self) -> None:
        """Call it from the event loop, after each of the journal's events."""
        self._write_best()
        for chore in self._chores:
            chore.ask()

    def _write_best(self) -> None:
        best = self._journal.tree.best
        if best and best is not self._best and not repository(self._journal):  # That has best.patch.
            write_whole(self._path / "best_solution.py", best.code)
            self._best = best


class _Paced:
    """Does a chore soon after it is asked for, yet rests between turns, so that a burst costs one."""

    def __init__(self, chore: Callable[[], None], rest: float) -> None:
        self._chore, self._rest, self._due = chore, rest, 0.0
        self._timer: asyncio.TimerHandle | None = None

    def ask(self) -> None:
        if (wait := self._due - time.monotonic()) <= 0:
            self._run()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(wait, self._run)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _run(self) -> None:
        self.cancel()
        start, effort = time.monotonic(), time.thread_time()
        self._chore()
        # However large the tree, a chore takes a fiftieth of a core at most.
        self._due = start + max(self._rest, 50 * (time.thread_time() - effort))


def _write_texts(journal: Journal, report: bool) -> None:
    assert journal.folder
    write_whole(journal.folder / "results.tsv", table(journal))
    if report:
        write_whole(journal.folder / "report.md", markdown_report(journal))
