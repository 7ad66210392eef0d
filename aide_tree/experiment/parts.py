"""Choosing the five parts: the user's own object, else a class named as `module:Class`, else a built-in."""

import importlib
import importlib.util
import inspect
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from aide_tree.config import Config
from aide_tree.errors import InputError, did_you_mean
from aide_tree.experiment.folders import examples_folder, workspace_in
from aide_tree.interpreter import LocalRunner, Machine, Runner
from aide_tree.interpreter.warm.packages import FOR_TABLES
from aide_tree.llm import Backend, Backends, Model, choose_backends
from aide_tree.operators import Operator
from aide_tree.operators.generators import AddGenerator
from aide_tree.search import Policy
from aide_tree.search.policies import POLICIES
from aide_tree.search.policies.panel import Panel
from aide_tree.tasks import Task
from aide_tree.tree import Journal

Part = TypeVar("Part")
_CLASS_NAME = re.compile(r"([A-Za-z_][\w.]*):([A-Z]\w*)")


@dataclass(frozen=True)
class Parts:
    own_task: Task | None = None
    own_policy: Policy | None = None
    own_operators: Sequence[Operator] = ()
    own_backend: Backend | None = None
    own_runner: Runner | None = None
    own_metric: Callable[[Any, Any], float] | None = None

    async def task(
        self,
        config: Config,
        feedback: Model | None,
        journal: Journal,
        workspace: Path,
        runner: Runner,
        machine: Machine,
    ) -> Task:
        if self.own_task:
            return self.own_task
        if config.kind == "heuristic":
            from aide_tree.tasks.heuristic.task import load_problem

            return await load_problem(config, runner, machine, workspace, has_model=feedback is not None)
        if config.kind == "repo":
            from aide_tree.tasks.repo.task import load_repo

            return await load_repo(config, runner, workspace, journal.folder)
        if config.kind != "dataset":
            return _build("task.kind", config.kind, config, {})
        from aide_tree.tasks.dataset.load import load  # Brings in pandas.
        from aide_tree.tasks.dataset.written import Workshop

        shop = Workshop(config, feedback, journal.replies, runner, machine, workspace)
        return await load(config, feedback, workspace, shop, self.own_metric)

    async def early_brief(
        self, config: Config, feedback: Model | None, workspace: Path, machine: Machine
    ) -> Callable[[float], str] | None:
        """For a task that will be slow to load, what can be said of it at once."""
        if self.own_task or config.kind != "dataset":
            return None
        from aide_tree.tasks.dataset.load import early_brief

        return await early_brief(config, feedback, workspace, machine, self.own_metric)

    def policy(self, config: Config) -> Policy:
        if config.agent.mode:
            return self.own_policy or Panel()
        config.agent.search.policy = config.policy
        return self.own_policy or _build("agent.search.policy", config.policy, config, POLICIES)

    def operators(self, config: Config) -> list[Operator]:
        named = config.agent.search.operators
        own = [*self.own_operators, *(_build("agent.search.operators", name, config, {}) for name in named)]
        return [*own, AddGenerator()] if config.agent.mode else own

    def backends(self, config: Config) -> Backends | None:
        if config.agent.mode:
            return None  # The generator panel asks no model, whatever keys are set.
        own, name = self.own_backend, config.agent.code.model or ""
        # A model's name may hold a colon too, as in qwen:Instruct.
        if not own and (named := _CLASS_NAME.fullmatch(name)) and _can_import(named[1]):
            own = _build("agent.code.model", name, config, {})
        backends = choose_backends(config, own)
        if backends and not own:
            config.agent.code.model = backends.code.name  # A resumed run goes on with the same model.
        return backends

    @asynccontextmanager
    async def started(self, config: Config) -> AsyncIterator[tuple[Runner, Machine, Path]]:
        """A runner that takes jobs, what they find, and a scratch folder. All are gone afterwards."""
        with workspace_in(self._workspace_dir(config)) as workspace:
            runner = self.runner(config, workspace)
            try:
                yield runner, await runner.start(), workspace
            finally:
                await runner.close()

    def _workspace_dir(self, config: Config) -> Path:
        """Copies of a repository must not lie in a project, whose files uv, pytest and others look up for."""
        folder = Path(config.workspace_dir).expanduser().absolute()
        root = config.repo.path and Path(config.repo.path).expanduser().resolve()
        if root and any(up == root or (up / ".git").exists() for up in folder.resolve().parents):
            return Path(tempfile.gettempdir())
        return folder

    def runner(self, config: Config, workspace: Path) -> Runner:
        private = [
            config.data_dir,
            config.problem,
            config.log_dir,
            config.workspace_dir,
            ".env",
            examples_folder(),
        ]
        hidden = [Path(path).absolute() for path in private if path]
        settings, is_repo = config.exec, config.kind == "repo"
        if is_repo:
            from aide_tree.tasks.repo.evaluator import project_python

            # One at a time, with the whole machine, as the command may be timing something.
            settings = replace(settings, workers=settings.workers or 1, python=project_python(config))
        # The portfolio's first script needs them as soon as the data is read.
        ahead = FOR_TABLES if config.kind == "dataset" and config.agent.portfolio else ()
        built_in: dict[str, Callable[[Config], Runner]] = {
            "local": lambda _: LocalRunner(
                settings, workspace / "jobs", hidden, preload=not is_repo, ahead=ahead
            ),
            "ray": lambda _: _ray_runner(config, hidden),
        }
        return self.own_runner or _build("exec.runner", config.exec.runner, config, built_in)


def _ray_runner(config: Config, hidden: Sequence[Path]) -> Runner:
    if config.kind == "repo":
        raise InputError("A repository is evaluated in place, on this machine. Leave out exec.runner=ray.")
    if not importlib.util.find_spec("ray"):
        raise InputError('exec.runner=ray needs the ray extra: pip install "aide-tree[ray]"')
    from aide_tree.interpreter.cluster.runner import RayRunner

    return RayRunner(config.exec, hidden)


def _build(key: str, name: str, config: Config, built_in: Mapping[str, Callable[[Config], Part]]) -> Part:
    """A named class is given the settings if it takes an argument."""
    if name in built_in:
        return built_in[name](config)
    if not (named := _CLASS_NAME.fullmatch(name)):
        choices = " or ".join([*built_in, "module:Class"])
        raise InputError(f"{key} must be {choices}, not {name!r}.{did_you_mean(name, built_in)}")
    if not _can_import(named[1]):
        raise InputError(f"{key}: there is no module {named[1]!r} here or among the installed packages.")
    try:
        kind: Any = getattr(importlib.import_module(named[1]), named[2])
    except (ImportError, AttributeError, SyntaxError) as problem:
        raise InputError(f"{key}: cannot load {name}: {problem}") from None
    part: Part = kind(config) if inspect.signature(kind).parameters else kind()
    return part


def _can_import(module: str) -> bool:
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # The `aide` command, unlike `python`, does not look in the current folder.
    top = module.partition(".")[0]
    return top in sys.modules or importlib.util.find_spec(top) is not None
