"""Reading a grid file into the runs that it asks for."""

import hashlib
import itertools
import math
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from aide_tree import config as configuration
from aide_tree.errors import InputError, did_you_mean
from aide_tree.experiment import folders
from aide_tree.experiment.blocking import block_on
from aide_tree.experiment.parts import Parts
from aide_tree.llm import open_models
from aide_tree.tasks.dataset.folder import fingerprint, list_files
from aide_tree.tree import Journal
from aide_tree.views.comparison import LIMITS, Entry

if TYPE_CHECKING:
    pass

TIME, COST = LIMITS
_SECTIONS = ("tasks", "models", "policies", "seeds", "settings", "time_limit", "cost_limit")
_AXES = {"models": "agent.code.model", "policies": "agent.search.policy", "seeds": "seed"}
_INPUTS = ("data_dir", "problem", "repo.path", "desc_file")
HANDED_OUT = 0.95  # The rest covers what a limit cannot stop, such as loading and closing.
LEAST = {TIME: 5, COST: 0.0001}  # That a run needs to start.
Settings = dict[str, Any]


class Cell(NamedTuple):
    entry: Entry
    name: str  # Of its run. It ends in a digest of its settings and its data.
    settings: Settings


def read_grid(path: Path, out: Path) -> tuple[list[Cell], dict[str, float]]:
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
    if TIME in budget and budget[TIME] < (least := math.ceil(len(cells) * LEAST[TIME] / HANDED_OUT)):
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
