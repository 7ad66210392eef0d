"""The settings for one start of a run: those given, over those of a seed, a replay or the stored run."""

from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from aide_tree.config import Config, load
from aide_tree.errors import InputError
from aide_tree.experiment import folders, replay
from aide_tree.experiment.parts import Parts
from aide_tree.experiment.seeding import Seeds
from aide_tree.tree import Journal, is_step


def settle(
    given: Mapping[str, Any], steps: int | None, journal: Journal, seeds: Seeds, parts: Parts
) -> Config:
    """`steps` are in addition to those that the journal has."""
    more = {} if steps is None else {"agent.steps": steps}
    if journal.folder:
        config = load(stored(journal), given, more)
        if steps:
            has_model = parts.backends(config) is not None
            config.agent.steps = steps + sum(is_step(node, has_model) for node in journal.tree.nodes.values())
        spent = journal.ending and journal.ending.stop.reason == "time_limit"
        if spent and config.agent.time_limit == journal.config["agent"]["time_limit"]:
            raise InputError(
                "The run has used up its time. To go on, resume it with a higher agent.time_limit."
            )
        _forget_prices(config, load(journal.config), given)
    else:
        source = replay.source_of(given.get("agent.code.model"))
        config = load(seeds.settings(given), *(replay.settings_for(source) if source else ()), given, more)
        config.seed_from = seeds.pinned(config.seed_from)
    if config.agent.code.codex_branch_sessions:
        config.agent.search.code_ahead = 0  # A conversation takes one turn at a time.
    if sum(map(bool, (config.data_dir, config.problem, config.repo.path))) > 1:
        raise InputError("Give only one of data_dir, problem and repo.path.")
    if config.kind == "dataset" and not (config.data_dir or parts.own_task):
        raise InputError("Say where the data is, with data_dir=FOLDER.")
    _find_paths(config)
    return config


def stored(journal: Journal) -> dict[str, Any]:
    """The run's own settings, for where it lies now: it may have come from another machine."""
    assert journal.folder
    settings = {**journal.config, "log_dir": journal.folder.parent}
    if not Path(settings["workspace_dir"]).parent.is_dir():
        del settings["workspace_dir"]
    return settings


def _find_paths(config: Config) -> None:
    """Absolute, so that the run resumes from any folder."""
    config.data_dir = config.data_dir and folders.find("data_dir", config.data_dir)
    config.problem = config.problem and folders.find("problem", config.problem)
    config.repo.path = config.repo.path and folders.find("repo.path", config.repo.path)
    config.desc_file = config.desc_file and folders.find("desc_file", config.desc_file)
    path, colon, function = (config.task.metric or "").rpartition(".py:")
    if colon:
        config.task.metric = f"{folders.find('task.metric', path + '.py')}:{function}"
    config.log_dir = str(Path(config.log_dir).expanduser().absolute())
    config.workspace_dir = str(Path(config.workspace_dir).expanduser().absolute())


def _forget_prices(config: Config, before: Config, given: Mapping[str, Any]) -> None:
    """A stored price was that of the stored model. A role that is not named follows the code model."""
    for key in ("agent.code", "agent.feedback", "report"):
        old, new = map(attrgetter(key), (before, config))
        changed = (old.model or before.agent.code.model) != (new.model or config.agent.code.model)
        if changed and f"{key}.price" not in given:
            new.price = None
