"""Comparing runs, and making them from a grid of tasks, models, policies and seeds."""

import hashlib
import importlib
import itertools
import json
import logging
import math
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock, Timeout

from aide_tree import config as configuration
from aide_tree.errors import InputError, did_you_mean
from aide_tree.experiment import Experiment, NoSolution, Solution, folders
from aide_tree.experiment.api import StrPath
from aide_tree.experiment.blocking import block_on
from aide_tree.experiment.conduct import NO_KEY
from aide_tree.experiment.parts import Parts
from aide_tree.files import write_whole
from aide_tree.llm import open_models
from aide_tree.tasks.dataset.folder import fingerprint, list_files
from aide_tree.tree import Journal
from aide_tree.tree.journal import FILE_NAME
from aide_tree.views import comparison_page, comparison_table
from aide_tree.views.comparison import LIMITS, Board, Entry, boards, is_finished
from aide_tree.views.console import open_console, say
from aide_tree.views.text import line

if TYPE_CHECKING:
    import pandas as pd

PAGE, TABLE, LEDGER = "comparison.html", "comparison.tsv", "unrecorded.json"
TIME, COST = LIMITS
_SECTIONS = ("tasks", "models", "policies", "seeds", "settings", "time_limit", "cost_limit")
_AXES = {"models": "agent.code.model", "policies": "agent.search.policy", "seeds": "seed"}
_INPUTS = ("data_dir", "problem", "desc_file")
_HANDED_OUT = 0.95  # The rest covers what a limit cannot stop, such as loading and closing.
_LEAST = {TIME: 5, COST: 0.0001}  # That a run needs to start.
Settings = dict[str, Any]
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


class Cell(NamedTuple):
    entry: Entry
    name: str  # Of its run. It ends in a digest of its settings and its data.
    settings: Settings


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
    runs = [run for path in paths for run in _runs_in(path) or [path]]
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


def _runs_in(folder: Path) -> list[Path]:
    """Oldest first."""
    runs = [path.parent for path in folder.glob(f"*/{FILE_NAME}") if not (folder / FILE_NAME).exists()]
    return sorted(runs, key=lambda run: (len(run.name.partition("-")[0]), run.name))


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
        cells, budget = _read_grid(path, out)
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
        grid = _Grid(cells, budget, out)
        try:
            grid.run(quiet)
        finally:
            comparison = _publish(map(grid.entry, cells), out, quiet)
        return comparison


def _read_grid(path: Path, out: Path) -> tuple[list[Cell], dict[str, float]]:
    """The cells, a seed at a time so that a grid cut short has whole seeds, and the budget."""
    grid = configuration.read_file(path)
    for key in (key for key in grid if key not in _SECTIONS):
        is_setting = any(f".{key}." in f".{known}." for known in configuration.KEYS)
        hint = did_you_mean(key, _SECTIONS) or " Put it under 'settings'." * is_setting
        raise InputError(f"Unknown key {key!r}.{hint or ' A grid has ' + ', '.join(_SECTIONS) + '.'}")
    if not (isinstance(grid.get("tasks"), dict) and grid["tasks"]):
        raise InputError("'tasks' must give each task a name and its keys, such as data_dir and goal.")
    limits = configuration.load({f"agent.{key}": grid.get(key) for key in LIMITS.values()}).agent
    budget = {key: total for key, name in LIMITS.items() if (total := getattr(limits, name))}
    if "seeds" in grid and not isinstance(grid["seeds"], list):
        raise InputError("'seeds' must be a list, such as [0, 1, 2].")
    owned = {"exp_name": "the grid", "log_dir": "-o"} | {
        key: repr(by) for by, key in _AXES.items() if by in grid
    }

    def layer(name: str, keys: Any, but: str = "") -> Settings:
        if not isinstance(keys or {}, dict):
            raise InputError(f"{name!r} must hold keys, such as 'agent.steps: 10'.")
        settings = dict(configuration.flatten(keys or {}))
        for key in settings.keys() & owned.keys() - {but}:
            raise InputError(f"{key} cannot be set under {name!r}, as {owned[key]} sets it.")
        return _placed(settings, path.parent)

    def axis(section: str) -> dict[str, Settings]:
        """A list of values, or names with keys of their own."""
        key, items = _AXES[section], grid.get(section)
        if items is None:
            return {"": {}}
        names = [items] if isinstance(items, str) else list(items)
        if not (names and all(name and isinstance(name, str) for name in names)):
            raise InputError(f"{section!r} must be a list such as [a, b], or names with keys under them.")
        names = [str(configuration.load({key: name}).seed) for name in names] if key == "seed" else names
        if len(set(names)) < len(names):
            raise InputError(f"{section!r} lists {max(names, key=names.count)!r} twice.")
        keys = items if isinstance(items, dict) else {}
        return {name: layer(name, {key: name}, key) | layer(name, keys.get(name), key) for name in names}

    common, cells = layer("settings", grid.get("settings")), []
    tasks = {name: layer(name, keys) for name, keys in grid["tasks"].items()}
    digests: dict[str, str] = {}
    seeds = axis("seeds")
    for task, model, policy in itertools.product(
        tasks.items(), axis("models").items(), axis("policies").items()
    ):
        settings = common | task[1] | model[1] | policy[1]
        config = configuration.load(settings)
        config.agent.steps = config.agent.step_limit  # A share of the budget must not lift the default.
        block_on(_check(config, budget.get(COST), task[0]))
        settings |= {"agent.steps": config.agent.steps, "agent.code.model": config.agent.code.model}
        # Defaults are left out, so that a new key in a new version does not make old cells stale.
        defaults = dict(configuration.flatten(asdict(configuration.Config())))
        meaning = {
            key: value for key, value in configuration.flatten(asdict(config)) if value != defaults[key]
        }
        for key, file, rest in _files(meaning):
            if file not in digests:
                digests[file] = fingerprint(list_files(Path(file), [out, Path(config.workspace_dir)]))
            meaning[key] = digests[file] + rest
        for seed in seeds:
            number = int(seed or config.seed)
            names = task[0], model[0] or str(config.agent.code.model), policy[0] or config.policy
            digest = hashlib.sha256(ascii([names, sorted((meaning | {"seed": number}).items())]).encode())
            slug = re.sub(r"\W+", "-", "-".join([*names, str(number)]), flags=re.ASCII)[-39:]
            name = f"{slug}-{digest.hexdigest()[:10]}"
            cells.append(Cell(Entry(*names, number), name, settings | {"seed": number}))
    if TIME in budget and budget[TIME] < (least := math.ceil(len(cells) * _LEAST[TIME] / _HANDED_OUT)):
        raise InputError(f"time_limit is for the whole grid, and {len(cells)} cells need {least} or more.")
    order = {int(seed or 0): at for at, seed in enumerate(seeds)}
    return sorted(cells, key=lambda cell: order.get(cell.entry.seed, 0)), budget


def _placed(settings: Settings, base: Path) -> Settings:
    """With paths taken from the grid file's folder."""

    def place(typed: str) -> str:
        beside = base / Path(typed).expanduser()
        return typed if typed.startswith(folders.EXAMPLES) and not beside.exists() else str(beside)

    loaded = dict(configuration.flatten(asdict(configuration.load(settings))))
    settings = {key: loaded[key] for key in settings}
    for key, file, rest in _files(settings):
        settings[key] = folders.find(key, place(file)) + rest
    for key, value in settings.items():
        if key == "exec.read":
            settings[key] = [place(one) for one in value]
        elif key == "workspace_dir" or (key == "exec.python" and "/" in (value or "")):
            settings[key] = place(value)
        elif key == "agent.code.model" and (value or "").startswith("replay:"):
            settings[key] = "replay:" + place(value.removeprefix("replay:"))
    return settings


def _files(settings: Settings) -> list[tuple[str, str, str]]:
    """The keys that name what a task is made from, each with its path and what follows the path."""
    script, found, function = (settings.get("task.metric") or "").rpartition(".py:")
    metric = [("task.metric", f"{script}.py", f":{function}")] * bool(found)
    return [(key, settings[key], "") for key in _INPUTS if settings.get(key)] + metric


async def _check(config: configuration.Config, cost_limit: float | None, task: str) -> None:
    """What a run would refuse before it reads its data. Names the model in `config`, and calls none."""
    if config.kind == "dataset" and not config.data_dir:
        raise InputError(f"The task {task!r} needs a data_dir or a problem.")
    parts = Parts()
    parts.policy(config)
    parts.operators(config)
    backends = parts.backends(config)
    config.agent.code.model = config.agent.code.model if backends else "none"
    limited = replace(config, agent=replace(config.agent, cost_limit=config.agent.cost_limit or cost_limit))
    async with open_models(backends, limited, Journal()):
        pass


class _Watched(Experiment):
    """Shows the journal of a start that fails before it has a folder, as it may have paid for calls."""

    live: Journal | None = None

    def _config(self, journal: Journal, steps: int | None) -> configuration.Config:
        self.live = journal
        return super()._config(journal, steps)


class _Grid:
    """All that was ever spent in `out` counts: what its journals record, and the rest in a ledger."""

    def __init__(self, cells: list[Cell], budget: Mapping[str, float], out: Path) -> None:
        self._cells, self._budget, self._out = cells, budget, out
        self._all = {run: Journal.read(run) for run in _runs_in(out)}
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
                if _uses(key, cell) and min(limits[key], self._left(key)) < _LEAST[key]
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
            share = self._budget[key] / self._takers[key] * _HANDED_OUT
            limits[key] = min(float(f"{share:.3g}"), limits.get(key, math.inf))
        return limits

    def _affordable(self, key: str, due: list[Cell]) -> float:
        """For the first of these. It is under a share only if failed or outdated runs have used too much."""
        used, left = [_used(key, self._runs.get(one.name)) for one in due if _uses(key, one)], self._left(key)
        return float(f"{min((left + sum(used)) / len(used) * _HANDED_OUT, used[0] + left * _HANDED_OUT):.3g}")

    def _left(self, key: str) -> float:
        return self._budget[key] - self._ledger[key] - sum(_used(key, one) for one in self._all.values())

    def _attempt(self, cell: Cell, limits: Mapping[str, float]) -> None:
        old, started = self._runs.get(cell.name), time.monotonic()
        settings: Settings = {**dict.fromkeys(LIMITS), **cell.settings, **limits}
        experiment = None
        try:
            if old and old.folder:
                settings.pop("eval", None)
                experiment = _Watched.resume(old.folder, quiet=True, **settings)
            else:
                experiment = _Watched(exp_name=cell.name, log_dir=self._out, quiet=True, **settings)
            with suppress(NoSolution):
                experiment.run()
        except Exception as problem:  # One cell's fault, even in a user's own class, must not end the grid.
            kind = "" if isinstance(problem, InputError) else f"{type(problem).__name__}: "
            self._problems[cell.name] = f"{kind}{problem}"
        finally:
            live, new = experiment and experiment.live, old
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
