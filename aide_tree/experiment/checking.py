"""Trying a task's evaluator before any search, with no model."""

from dataclasses import replace
from pathlib import Path

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.experiment import folders
from aide_tree.experiment.parts import Parts
from aide_tree.tasks.heuristic import check as heuristic
from aide_tree.tasks.heuristic.check import Finding
from aide_tree.tasks.repo import check as repo

_CHECKS = {"heuristic": heuristic.check, "repo": repo.check}


async def check(config: Config) -> list[Finding]:
    if config.kind not in _CHECKS:
        raise InputError(
            "Name a problem's folder, as in: aide check example_tasks/bin_packing. Or give repo.* keys."
        )
    if config.problem:
        path = Path(folders.find("problem", config.problem))
        if not (path.is_file() if path.name == "prob.py" else (path / "prob.py").is_file()):
            raise InputError(f"There is no prob.py in {config.problem}. `aide new problem DIR` writes one.")
        config = replace(config, problem=str(path))
    else:
        config = replace(
            config, repo=replace(config.repo, path=folders.find("repo.path", config.repo.path or ""))
        )
    async with Parts().started(config) as (runner, machine, workspace):
        return await _CHECKS[config.kind](config, runner, machine, workspace)
