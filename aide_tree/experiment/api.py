"""The way to start or continue a run."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from aide_tree import config as configuration
from aide_tree import views
from aide_tree.errors import InputError
from aide_tree.experiment import folders, seeding
from aide_tree.experiment.blocking import block_on
from aide_tree.experiment.conduct import conduct
from aide_tree.experiment.parts import Parts
from aide_tree.experiment.settings import settle
from aide_tree.experiment.shown import Shown
from aide_tree.experiment.solution import NoSolution, Solution
from aide_tree.files import NO_ROOM
from aide_tree.interpreter import Runner
from aide_tree.llm import Backend
from aide_tree.operators import Operator
from aide_tree.search import Policy
from aide_tree.tasks import Task
from aide_tree.tree import SEED, Journal
from aide_tree.views import facts

StrPath = str | os.PathLike[str]
_FIXED_AT_START = (
    "agent.mode",
    "eval",
    "exp_name",
    "log_dir",
    "seed_from.sha",
    "seed_from.run",
    "seed_from.file",
)


class Experiment(Shown):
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
        metric = self._settings.pop("task.metric") if callable(self._settings.get("task.metric")) else None
        configuration.load(self._settings)  # So that a wrong key fails on the line that has it.
        self._parts, self._quiet = Parts(task, policy, operators, backend, runner, metric), quiet
        self.folder: Path | None = None
        self.journal: Journal | None = None
        self.attempted: Journal | None = None  # Also of a refused start, which may have paid for calls.

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        goal: str | None = None,
        eval: str | None = None,
        *,
        X_test: Any = None,
        **settings: Any,
    ) -> Self:
        """For arrays and DataFrames. Here a candidate may be just a `solve` function."""
        from aide_tree.tasks.dataset import arrays

        experiment = cls(goal=goal, eval=eval, **settings)
        log_dir = Path(configuration.load(experiment._settings).log_dir).expanduser()
        experiment._settings |= arrays.save(X, y, X_test, under=log_dir / ".data")
        return experiment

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
            journal = self.journal.reread(started) if self.journal else Journal(started)
            self.attempted, seeds = journal, self._seeds(journal)
            config = settle(self._settings, steps, journal, seeds, self._parts)
            try:
                block_on(conduct(config, self._parts, seeds, journal, self._quiet))
            except (InputError, OSError) as problem:
                if NO_ROOM.search(str(problem)):
                    raise folders.full_disk(problem, config, journal.folder) from None
                if journal.folder or not journal.usage.calls or isinstance(problem, OSError):
                    raise
                raise InputError(
                    f"{problem} (Spent before this was found: {facts.spent(journal.usage).text}.)"
                ) from None
            finally:
                if journal.folder:
                    self.folder, self.journal = journal.folder, journal
                if journal.config == asdict(config):
                    self._settings = {}  # The journal has them now, with paths that hold from any folder.
        return self._solution(journal)

    def __repr__(self) -> str:
        if self.journal is None:
            return f"<Experiment {self._settings.get('goal', '')!r}, not yet run>"
        goal, nodes = self.journal.task.goal[:80], len(self.journal.tree.nodes)
        return f"<Experiment {goal!r}, {nodes} nodes in {self.folder}>"

    def _shown(self) -> Journal | None:
        return self.journal

    def _seeds(self, journal: Journal) -> seeding.Seeds:
        if journal.folder and not any(move.operator == SEED for move in journal.tree.pending.values()):
            return seeding.Seeds()
        return seeding.find(configuration.load(journal.config, self._settings))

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
