"""Comparing runs, or the cells of a grid."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from aide_tree.errors import InputError
from aide_tree.experiment import Experiment, Solution, folders
from aide_tree.experiment.api import StrPath
from aide_tree.experiment.conduct import NO_KEY
from aide_tree.files import write_whole
from aide_tree.grid.cells import read_grid
from aide_tree.grid.running import Grid, runs_in
from aide_tree.tree import Journal
from aide_tree.views import comparison_page, comparison_table
from aide_tree.views.comparison import Board, Entry, boards
from aide_tree.views.console import open_console, say
from aide_tree.views.text import line

if TYPE_CHECKING:
    import pandas as pd

PAGE, TABLE = "comparison.html", "comparison.tsv"
Run = StrPath | Experiment | Solution


@dataclass(frozen=True)
class Comparison:
    boards: list[Board]
    folder: Path | None  # Holds the page and the table.

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each run or cell, as in comparison.tsv."""
        import pandas as pd

        return pd.DataFrame(comparison_table.rows(self.boards), columns=comparison_table.COLUMNS)

    def __repr__(self) -> str:
        return "\n".join(line(f"{board.name}: {board.verdict}", 1000) for board in self.boards)


def compare(runs_or_grid: Run | Iterable[Run], out: StrPath | None = None, quiet: bool = False) -> Comparison:
    """Compare runs or folders of runs, or run the grid in a YAML file and compare its cells.

    The page and the table go to `out`. So do a grid's runs, by default to logs/compare-<its name>.
    """
    given = (
        [runs_or_grid]
        if isinstance(runs_or_grid, str | os.PathLike | Experiment | Solution)
        else runs_or_grid
    )
    paths = [_path(one) for one in given]
    folder = None if out is None else Path(out).expanduser().absolute()
    if is_grid(paths):
        return _run_grid(paths[0], folder or Path("logs", f"compare-{paths[0].stem}").absolute(), quiet)
    runs = [run for path in paths for run in runs_in(path) or [path]]
    if not runs:
        raise InputError("Name the runs to compare, or a grid file.")
    journals = [Journal.read(run) for run in dict.fromkeys(run.resolve() for run in runs)]
    return _publish(map(Entry.of, journals), folder and _made(folder), quiet)


def is_grid(paths: Sequence[StrPath]) -> bool:
    return len(paths) == 1 and Path(paths[0]).suffix.lower() in (".yaml", ".yml")


def _path(run: Run) -> Path:
    place = run.folder if isinstance(run, Experiment | Solution) else run
    if place is None:
        raise InputError("An experiment has no nodes yet. Call run() first.")
    return Path(folders.find("compare", os.fspath(place)))


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as problem:
        raise InputError(f"Cannot make the folder {folder}: {problem.strerror}.") from None
    return folder


def _publish(entries: Iterable[Entry], folder: Path | None, quiet: bool) -> Comparison:
    comparison = Comparison(boards(entries), folder)
    if folder:
        write_whole(folder / TABLE, comparison_table.tsv(comparison.boards))
        write_whole(folder / PAGE, comparison_page.page(comparison.boards, folder))
    if not quiet:
        comparison_table.print_boards(comparison.boards)
        for name in (PAGE, TABLE) if folder else ():
            say(open_console(), line(str(Path(folder or "", name)), 4096))
    return comparison


def _run_grid(path: Path, out: Path, quiet: bool) -> Comparison:
    try:
        cells, budget = read_grid(path, out)
    except InputError as problem:
        raise InputError(f"{path.name}: {problem}") from None
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(_made(out) / ".grid.lock", timeout=0))
        except Timeout:
            raise InputError(f"A grid is still running in {out}. Stop it, or wait for it to end.") from None

        def is_news(record: logging.LogRecord) -> bool:
            return record.msg != NO_KEY

        logging.getLogger("aide").addFilter(is_news)
        stack.callback(logging.getLogger("aide").removeFilter, is_news)
        grid = Grid(cells, budget, out)
        try:
            grid.run(quiet)
        finally:
            comparison = _publish(map(grid.entry, cells), out, quiet)
        return comparison
