"""`Experiment`, and what it returns."""

import asyncio
import os
import threading
import time
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from aide_tree import config as configuration
from aide_tree import views
from aide_tree.errors import InputError
from aide_tree.experiment import folders
from aide_tree.experiment.conduct import conduct
from aide_tree.experiment.parts import Parts
from aide_tree.interpreter import Runner
from aide_tree.llm import Backend
from aide_tree.operators import Operator
from aide_tree.search import Policy
from aide_tree.tasks import Task
from aide_tree.tree import Journal

StrPath = str | os.PathLike[str]
SECONDS_TO_STOP = 1.5
_FIXED_AT_START = ("eval", "exp_name", "log_dir")


class NoSolution(RuntimeError):
    """The run ended and no script had worked."""


@dataclass(frozen=True)
class Solution:
    code: str = field(repr=False)  # The best single script,
    valid_metric: float  # and its score.
    ensemble_metric: float | None  # None unless an ensemble beat that script.
    sealed_metric: float | None  # Of what is in submission.csv, on rows that played no part in the search.
    metric: str
    verified: bool
    folder: Path


class Experiment:
    """A search for the best solution to one task.

    Any key of the command line can be given, nested as in `agent={"steps": 5}` or dotted as in
    `**{"agent.steps": 5}`. `config` names a YAML file of keys, which the arguments override.
    `task`, `policy`, `operators`, `backend` and `runner` take your own parts.
    """

    def __init__(
        self,
        data_dir: StrPath | None = None,
        goal: str | None = None,
        eval: str | None = None,
        *,
        config: StrPath | None = None,
        task: Task | Mapping[str, Any] | None = None,
        policy: Policy | None = None,
        operators: Sequence[Operator] = (),
        backend: Backend | None = None,
        runner: Runner | None = None,
        quiet: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(task, Mapping):
            settings["task"], task = task, None
        named = {"data_dir": data_dir, "goal": goal, "eval": eval}
        self._settings = {
            **dict(configuration.flatten(configuration.read_file(Path(config)) if config else {})),
            **dict(configuration.flatten(settings)),
            **{key: value for key, value in named.items() if value is not None},
        }
        configuration.load(self._settings)  # So that a wrong key fails on the line that has it.
        self._parts, self._quiet = Parts(task, policy, operators, backend, runner), quiet
        self.folder: Path | None = None
        self.journal: Journal | None = None

    @classmethod
    def resume(cls, run: StrPath, **settings: Any) -> Self:
        """A stored run, which `run()` continues. Takes the constructor's keywords, to change settings."""
        experiment = cls(**settings)
        experiment.journal = Journal.read(Path(run).absolute())
        experiment.folder = experiment.journal.folder
        for key in experiment._settings.keys() & _FIXED_AT_START:
            raise InputError(f"{key} cannot change in a run that has begun. Start a new run.")
        return experiment

    def run(self, steps: int | None = None, *, started: float | None = None) -> Solution:
        """Search for `steps` more steps, or until `agent.steps` or `agent.time_limit` is reached.

        `started` is the `time.monotonic()` from which the time limit counts, if not now.
        """
        started = started or time.monotonic()
        with ExitStack() as stack:
            if self.folder:
                stack.enter_context(folders.claimed(self.folder))
            journal = Journal.read(self.folder, started) if self.folder else Journal(started)
            config = self._config(journal, steps)
            try:
                _block_on(conduct(config, self._parts, journal, self._quiet))
            finally:
                if journal.folder:
                    self.folder, self.journal = journal.folder, journal
                if journal.config == asdict(config):
                    self._settings = {}  # The journal has them now, with paths that hold from any folder.
        return self._solution(journal)

    def _config(self, journal: Journal, steps: int | None) -> configuration.Config:
        config = configuration.load(
            journal.config, self._settings, {} if steps is None else {"agent.steps": steps}
        )
        if steps and journal.folder:
            nodes = journal.tree.nodes.values()
            has_model = self._parts.backends(config) is not None
            config.agent.steps = steps + sum(node.by_model or not has_model for node in nodes)
        spent = journal.ending and journal.ending.stop.reason == "time_limit"
        if spent and config.agent.time_limit == journal.config["agent"]["time_limit"]:
            raise InputError(
                "The run has used up its time. To go on, resume it with a higher agent.time_limit."
            )
        if config.data_dir:
            config.data_dir = folders.find("data_dir", config.data_dir)
        elif not self._parts.own_task and config.task.kind == "dataset":
            raise InputError("Say where the data is, with data_dir=FOLDER.")
        config.desc_file = config.desc_file and folders.find("desc_file", config.desc_file)
        config.log_dir = str(
            journal.folder.parent if journal.folder else Path(config.log_dir).expanduser().absolute()
        )
        config.workspace_dir = str(Path(config.workspace_dir).expanduser().absolute())
        return config

    def _solution(self, journal: Journal) -> Solution:
        assert journal.ending and journal.folder
        if not self._quiet:
            views.print_ending(journal)
        stop, result, best = journal.ending.stop, journal.ending.result, journal.tree.best
        if stop.reason == "model_error" and not any(node.by_model for node in journal.tree.nodes.values()):
            raise InputError(stop.detail)  # The model never worked, which is a fault in the set-up.
        if best is None or best.score is None:
            raise NoSolution(f"No script worked. {stop.detail} The attempts are in {journal.folder}.")
        return Solution(
            code=best.code,
            valid_metric=best.score.value,
            ensemble_metric=result.ensemble.score.value if result.ensemble else None,
            sealed_metric=result.sealed.value if result.sealed else None,
            metric=journal.task.metric,
            verified=not journal.task.unverified,
            folder=journal.folder,
        )


def _block_on(work: Coroutine[Any, Any, None]) -> None:
    """Run it on a loop in a thread of its own, since a notebook's thread already has one."""
    loop = asyncio.new_event_loop()
    task, ended = loop.create_task(work), Future[None]()

    def serve() -> None:
        try:
            ended.set_result(loop.run_until_complete(task))
        except BaseException as problem:
            ended.set_exception(problem)
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()

    threading.Thread(target=serve, name="aide", daemon=True).start()
    try:
        ended.result()
    except KeyboardInterrupt:
        with suppress(RuntimeError, TimeoutError):  # It may have just ended, or be deep in reading a file.
            loop.call_soon_threadsafe(task.cancel)
            ended.exception(SECONDS_TO_STOP)
        raise
