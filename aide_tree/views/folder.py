"""The views that are files in the run's folder."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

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
    _write_texts(journal, report, {})


class Folder:
    """Keeps those files and `best_solution.py` in step with a journal that is being written."""

    def __init__(self, journal: Journal, report: bool) -> None:
        assert journal.folder, "the journal is not kept in a folder"
        self._journal, self._path = journal, journal.folder
        self._best: Node | None = None
        self._page = LivePage(journal, self._path / "tree_plot.html")
        self._write_texts = partial(_write_texts, journal, report, {})
        self._chores = _Paced(self._page.append, 0.5), _Paced(self._write_texts, 2)
        self._opening: asyncio.TimerHandle | None = None

    def open(self) -> None:
        """Call it when the run starts. A resumed run has its files, so its first moves go out first."""
        if self._journal.tree.nodes:
            self._opening = _later(1, self.write)
        else:
            self.write()

    def write(self) -> None:
        """Write everything afresh. Call it when the run ends."""
        if self._opening:
            self._opening.cancel()
        self._opening = None
        for chore in self._chores:
            chore.cancel()
        self._write_best()
        self._page.write()
        self._write_texts()

    def refresh(self) -> None:
        """Call it from the event loop, after each of the journal's events."""
        self._write_best()
        for chore in () if self._opening else self._chores:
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
            self._timer = _later(wait, self._run)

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


def _later(seconds: float, chore: Callable[[], None]) -> asyncio.TimerHandle:
    def run() -> None:
        with suppress(OSError):  # Nobody here could catch it. If the disk stays full, the next write says so.
            chore()

    return asyncio.get_running_loop().call_later(seconds, run)


def _write_texts(journal: Journal, report: bool, rows: dict[object, str]) -> None:
    assert journal.folder
    write_whole(journal.folder / "results.tsv", table(journal, rows))
    if report:
        write_whole(journal.folder / "report.md", markdown_report(journal))
