"""One start of a run, from its settings to its ending."""

import asyncio
import dataclasses
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path

from aide_tree import views
from aide_tree.config import Config, to_yaml
from aide_tree.errors import InputError
from aide_tree.experiment import folders, panel, replay
from aide_tree.experiment.ending import conclude
from aide_tree.experiment.parts import Parts
from aide_tree.experiment.seeding import Seeds
from aide_tree.experiment.submissions import Submissions
from aide_tree.files import write_whole
from aide_tree.interpreter import Runner
from aide_tree.llm import Model, open_models
from aide_tree.llm.replay import Replay
from aide_tree.operators import Attempt, Operator, Portfolio, Review, Tune, model_operators
from aide_tree.search import Plan, Search, head_start
from aide_tree.search.policies import InOrder, after_seeds
from aide_tree.tasks import Bench, Task
from aide_tree.tree import SEED, Ending, Journal, Move, Result, Stop, TaskInfo

log = logging.getLogger("aide")

NO_KEY = "No API key is in use and no model is named, so only built-in scripts and tuning run."


async def conduct(config: Config, parts: Parts, seeds: Seeds, journal: Journal, quiet: bool) -> None:
    """All that can be refused is refused before the run folder is made."""
    if config.agent.mode:
        panel.settle(config, seeds)
    policy, own_operators, backends = parts.policy(config), parts.operators(config), parts.backends(config)
    async with AsyncExitStack() as stack:
        code, feedback, reporter = await stack.enter_async_context(open_models(backends, config, journal))
        source = backends.code.source.tree if backends and isinstance(backends.code, Replay) else None
        if not (code or config.agent.portfolio or own_operators):
            raise InputError("With agent.portfolio=false a model must write the scripts. Set an API key.")
        # The runner warms up while the data is read.
        runner, machine, workspace = await stack.enter_async_context(parts.started(config))
        if config.agent.mode:
            panel.require_autogluon(machine)

        early: list[Move] = []
        if not journal.folder:
            seeds.lend_scorer(config, journal)
        if code and not (journal.folder or source or seeds.scripts):
            glance = await parts.early_brief(config, feedback, workspace, machine)
            if glance:
                drafters = model_operators(code, glance, in_repo=False)
                early = await stack.enter_async_context(head_start(config, policy, drafters))
        task = await parts.task(config, feedback, journal, workspace, runner, machine)
        if config.agent.mode and not (seeds.scripts or (journal.folder and journal.tree.nodes)):
            seeds = panel.built_in_seed(task)

        folder = stack.enter_context(_stored(journal, config, task.info, seeds, early))
        submissions = Submissions(journal)
        show = stack.enter_context(_shown(journal, config, runner, bool(code), quiet))

        def refresh() -> None:
            submissions.note_best()
            show()

        if not code and not own_operators:
            log.warning(NO_KEY)
        try:
            scripts = seeds.untried(
                task.open(Bench(runner, machine, journal.tree, folder, workspace)), journal
            )
            seeds.adopt(task, journal)
            refresh()
            operators = [
                *_operators(config, task, code, feedback),
                Portfolio(scripts),
                Portfolio(seeds.scripts, SEED),
                *own_operators,
            ]
            plan = Plan(config, task, [InOrder(scripts), after_seeds(policy)], operators)
            plan = replay.repeating(plan, source) if source else plan
            stop = await Search(plan, journal, runner, refresh).run()
            ending = await conclude(stop, config, journal, task, reporter)
            submissions.note_final(ending.result)
            journal.end(ending)
        except asyncio.CancelledError:
            journal.end(Ending(Stop("interrupted", "The run was interrupted."), Result()))
            raise


@contextmanager
def _stored(
    journal: Journal, config: Config, info: TaskInfo, seeds: Seeds, early: list[Move]
) -> Iterator[Path]:
    """Record this start, in the run's folder. A new run gets one, and holds it until the block ends."""
    info = _continuing(journal, info) if journal.folder else seeds.noted_in(info)
    if not (config.exec.sandbox or info.unverified):
        info = dataclasses.replace(info, unverified="the sandbox is off, so scripts could reach the scoring")
    private = [Path(path).resolve() for path in (config.data_dir, config.problem, config.log_dir) if path]
    granted = [Path(path).expanduser().resolve() for path in config.exec.read]
    if not info.unverified and any(path.is_relative_to(one) for path in granted for one in private):
        info = dataclasses.replace(info, unverified="exec.read opens the task's own files or logs to scripts")
    with ExitStack() as stack:
        if folder := journal.folder:
            journal.keep_in(folder)
            journal.start(info, dataclasses.asdict(config))
        else:
            name = (
                config.exp_name or Path(config.data_dir or config.problem or config.repo.path or "run").stem
            )
            folder = folders.new_run_folder(Path(config.log_dir), name)
            stack.enter_context(folders.claimed(folder))
            stack.callback(_discard_unless_kept, journal, folder)
            journal.start(info, dataclasses.asdict(config))
            seeds.begin(journal)
            for move in early:
                journal.begin(move)
            journal.keep_in(folder)
        write_whole(folder / "config.yaml", to_yaml(config))
        yield folder


def _discard_unless_kept(journal: Journal, folder: Path) -> None:
    """As when the disk is too full for a journal."""
    if not journal.folder:
        shutil.rmtree(folder)


@contextmanager
def _shown(
    journal: Journal, config: Config, runner: Runner, has_model: bool, quiet: bool
) -> Iterator[Callable[[], None]]:
    """Gives a function that brings the folder's views and the terminal up to date."""
    agent, outputs = config.agent, views.Folder(journal, config.generate_report)
    progress = views.Progress(journal, agent.step_limit, agent.time_limit, has_model, lambda: runner.doing)

    def refresh() -> None:
        outputs.refresh()
        if not quiet:
            progress.update()

    outputs.open()
    try:
        with nullcontext() if quiet else progress:
            yield refresh
    finally:
        outputs.write()


def _operators(config: Config, task: Task, code: Model | None, feedback: Model | None) -> Iterator[Operator]:
    brief, in_repo = cache(task.brief), config.kind == "repo"
    if code:
        yield from model_operators(code, brief, in_repo)
    if code and feedback:
        yield from (Attempt(code, brief, in_repo), Review(feedback, brief, in_repo))
    if config.agent.portfolio and config.agent.search.tune:
        yield Tune(config.seed)


def _continuing(journal: Journal, info: TaskInfo) -> TaskInfo:
    if info.fingerprint != journal.task.fingerprint:
        raise InputError(
            "The data has changed since this run began, or the settings that split and score it have, "
            "so new scores could not be compared with the old. Restore it, or start a new run."
        )
    before = journal.task
    return dataclasses.replace(info, unverified=info.unverified or before.unverified, notes=before.notes)
