"""Running a grid's cells in turn, on one budget."""

import importlib
import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from aide_tree.errors import InputError
from aide_tree.experiment import Experiment, NoSolution
from aide_tree.files import write_whole
from aide_tree.grid.cells import COST, HANDED_OUT, LEAST, TIME, Cell, Settings
from aide_tree.tree import Journal
from aide_tree.tree.journal import FILE_NAME
from aide_tree.views.comparison import LIMITS, Entry, is_finished
from aide_tree.views.console import open_console, say
from aide_tree.views.text import line

if TYPE_CHECKING:
    pass

LEDGER = "unrecorded.json"


def runs_in(folder: Path) -> list[Path]:
    """Oldest first."""
    runs = [path.parent for path in folder.glob(f"*/{FILE_NAME}") if not (folder / FILE_NAME).exists()]
    return sorted(runs, key=lambda run: (len(run.name.partition("-")[0]), run.name))


class Grid:
    """All that was ever spent in `out` counts: what its journals record, and the rest in a ledger."""

    def __init__(self, cells: list[Cell], budget: Mapping[str, float], out: Path) -> None:
        self._cells, self._budget, self._out = cells, budget, out
        self._all = {run: Journal.read(run) for run in runs_in(out)}
        self._runs = {journal.config.get("exp_name"): journal for journal in self._all.values()}
        self._takers = {key: sum(_uses(key, cell) for cell in cells) for key in budget}
        self._problems: dict[str, str] = {}
        try:
            ledger = json.loads((out / LEDGER).read_text()) if (out / LEDGER).exists() else {}
            self._ledger = {key: float(ledger.get(key, 0)) for key in LIMITS}
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{out / LEDGER} is damaged. Delete it to go on.") from None
        if COST in budget and any(journal.usage.cost is None for journal in self._all.values()):
            raise InputError(f"cost_limit cannot hold, as the price of earlier calls in {out} is unknown.")

    def run(self, quiet: bool) -> None:
        due = [cell for cell in self._cells if self._is_due(cell)]
        if any("data_dir" in cell.settings for cell in due):
            importlib.import_module("aide_tree.tasks.dataset.load")  # Or the first cell would look slower.
        for at, cell in enumerate(due):
            limits = self._shares(cell)
            for key in (key for key in self._budget if _uses(key, cell)):
                limits[key] = min(limits[key], self._affordable(key, due[at:]))
            journal = self._runs.get(cell.name)
            if is_finished(journal) and not _would_go_on(journal, limits):
                continue
            if lacking := [
                key
                for key in self._budget
                if _uses(key, cell) and min(limits[key], self._left(key)) < LEAST[key]
            ]:
                self._problems[cell.name] = (
                    f"Too little is left of the grid's {LIMITS[lacking[0]]}. Raise it."
                )
                continue
            if not quiet:
                one = cell.entry
                names = f"{one.task}, {one.model}, {one.policy}, seed {one.seed}"
                say(open_console(), (f"[{at + 1}/{len(due)}] ", "dim"), line(names, 1000))
            self._attempt(cell, limits)

    def entry(self, cell: Cell) -> Entry:
        journal, problem = self._runs.get(cell.name), self._problems.get(cell.name, "")
        if journal is None:
            return replace(cell.entry, problem=problem or "Not run yet.")
        run = Entry.of(journal)
        return replace(
            cell.entry,
            journal=journal,
            problem=run.problem and (problem or run.problem),
            # A cell that has no use for money is not set apart by having no share of it.
            settings={key: run.settings[key] for key in LIMITS if _uses(key, cell)},
            fingerprint=run.fingerprint or f"seed {run.seed}",
        )

    def _is_due(self, cell: Cell) -> bool:
        journal = self._runs.get(cell.name)
        return not is_finished(journal) or _would_go_on(journal, self._shares(cell))

    def _shares(self, cell: Cell) -> dict[str, float]:
        """Equal for all. What one cell leaves is not passed on, as that would favour the later ones."""
        limits = {key: cell.settings[key] for key in LIMITS if cell.settings.get(key)}
        for key in (key for key in self._budget if _uses(key, cell)):
            share = self._budget[key] / self._takers[key] * HANDED_OUT
            limits[key] = min(float(f"{share:.3g}"), limits.get(key, math.inf))
        return limits

    def _affordable(self, key: str, due: list[Cell]) -> float:
        """For the first of these. It is under a share only if failed or outdated runs have used too much."""
        used, left = [_used(key, self._runs.get(one.name)) for one in due if _uses(key, one)], self._left(key)
        return float(f"{min((left + sum(used)) / len(used) * HANDED_OUT, used[0] + left * HANDED_OUT):.3g}")

    def _left(self, key: str) -> float:
        return self._budget[key] - self._ledger[key] - sum(_used(key, one) for one in self._all.values())

    def _attempt(self, cell: Cell, limits: Mapping[str, float]) -> None:
        old, started = self._runs.get(cell.name), time.monotonic()
        settings: Settings = {**dict.fromkeys(LIMITS), **cell.settings, **limits}
        experiment = None
        try:
            if old and old.folder:
                settings.pop("eval", None)
                experiment = Experiment.resume(old.folder, quiet=True, **settings)
            else:
                experiment = Experiment(exp_name=cell.name, log_dir=self._out, quiet=True, **settings)
            with suppress(NoSolution):
                experiment.run()
        except Exception as problem:  # One cell's fault, even in a user's own class, must not end the grid.
            kind = "" if isinstance(problem, InputError) else f"{type(problem).__name__}: "
            self._problems[cell.name] = f"{kind}{problem}"
        finally:
            live, new = experiment and experiment.attempted, old
            if live and live.folder:
                new = self._runs[cell.name] = self._all[live.folder] = Journal.read(live.folder)
            elif live:
                self._ledger[COST] += live.spent
            self._ledger[TIME] += max(0, time.monotonic() - started - _used(TIME, new) + _used(TIME, old))
            write_whole(self._out / LEDGER, json.dumps(self._ledger))


def _uses(key: str, cell: Cell) -> bool:
    return key == TIME or cell.settings["agent.code.model"] != "none"


def _used(key: str, journal: Journal | None) -> float:
    return 0 if journal is None else journal.seconds if key == TIME else journal.spent


def _would_go_on(journal: Journal | None, limits: Mapping[str, float]) -> bool:
    """Whether a run that stopped at a limit would now be given clearly more."""
    assert journal and journal.ending
    reason = journal.ending.stop.reason
    if reason not in LIMITS.values():
        return False
    return bool(limits.get(f"agent.{reason}", math.inf) > 1.1 * journal.config["agent"][reason])
