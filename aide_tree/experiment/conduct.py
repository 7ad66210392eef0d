"""One start of a run, from its settings to its ending."""

import asyncio
import dataclasses
import logging
import math
from contextlib import AsyncExitStack, suppress
from functools import cache
from pathlib import Path

from aide_tree import views
from aide_tree.config import Config, to_yaml
from aide_tree.errors import InputError
from aide_tree.experiment import folders, panel, replay
from aide_tree.experiment.parts import Parts
from aide_tree.experiment.seeding import Seeds
from aide_tree.experiment.submissions import Submissions
from aide_tree.files import write_whole
from aide_tree.llm import Model, Request, open_models
from aide_tree.llm.replay import Replay
from aide_tree.operators import Attempt, Operator, Portfolio, Review, Tune, memory, model_operators
from aide_tree.render import render
from aide_tree.search import Plan, Search, head_start
from aide_tree.search.policies import AfterSeeds, InOrder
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
        workspace = stack.enter_context(folders.workspace_in(parts.workspace_dir(config)))
        runner = parts.runner(config, workspace)
        stack.push_async_callback(runner.close)
        machine = await runner.start()  # It warms up while the data is read.
        if config.agent.mode:
            panel.require_autogluon(machine)
        early: list[Move] = []
        if (
            code
            and not (journal.folder or source or seeds.scripts)
            and (brief := await parts.early_brief(config, feedback, workspace, machine))
        ):
            early = await stack.enter_async_context(head_start(config, policy, model_operators(code, brief)))
        if not journal.folder:
            seeds.lend_scorer(config, journal)
        task = await parts.task(config, feedback, journal, workspace, runner, machine)
        if config.agent.mode and not (seeds.scripts or (journal.folder and journal.tree.nodes)):
            seeds = panel.built_in_seed(task)
        info = _continuing(journal, task.info) if journal.folder else seeds.noted_in(task.info)
        if not (config.exec.sandbox or info.unverified):
            info = dataclasses.replace(
                info, unverified="the sandbox is off, so scripts could reach the scoring"
            )

        name = config.exp_name or Path(config.data_dir or config.problem or config.repo.path or "run").stem
        folder = journal.folder or folders.new_run_folder(Path(config.log_dir), name)
        if journal.folder is None:
            stack.enter_context(folders.claimed(folder))
        else:
            journal.keep_in(folder)
        journal.start(info, dataclasses.asdict(config))
        if not journal.folder:
            seeds.begin(journal)
        for move in early:
            journal.begin(move)
        journal.keep_in(folder)
        write_whole(folder / "config.yaml", to_yaml(config))

        progress = views.Progress(
            journal, config.agent.step_limit, config.agent.time_limit, bool(code), lambda: runner.doing
        )
        outputs = views.Folder(journal, config.generate_report)
        outputs.write()
        stack.callback(outputs.write)

        submissions = Submissions(journal)

        def refresh() -> None:
            submissions.note_best()
            outputs.refresh()
            if not quiet:
                progress.update()

        if not quiet:
            stack.enter_context(progress)
        if not code and not own_operators:
            log.warning(NO_KEY)
        try:
            scripts = task.open(Bench(runner, machine, journal.tree, folder, workspace))
            scripts = seeds.untried(scripts, journal)
            seeds.adopt(task, journal)
            refresh()
            brief = cache(task.brief)
            operators: list[Operator] = [
                *(model_operators(code, brief) if code else ()),
                *([Attempt(code, brief), Review(feedback, brief)] if code and feedback else ()),
                Portfolio(scripts),
                Portfolio(seeds.scripts, SEED),
                *([Tune(config.seed)] if config.agent.portfolio and config.agent.search.tune else ()),
                *own_operators,
            ]
            plan = Plan(config, task, [InOrder(scripts), AfterSeeds(policy)], operators)
            plan = replay.repeating(plan, source) if source else plan
            stop = await Search(plan, journal, runner, refresh).run()
            ending = await _ending(stop, config, journal, task, reporter)
            submissions.note_final(ending.result)
            journal.end(ending)
        except asyncio.CancelledError:
            journal.end(Ending(Stop("interrupted", "The run was interrupted."), Result()))
            raise


def _continuing(journal: Journal, info: TaskInfo) -> TaskInfo:
    if info.fingerprint != journal.task.fingerprint:
        raise InputError(
            "The data has changed since this run began, or the settings that split and score it have, "
            "so new scores could not be compared with the old. Restore it, or start a new run."
        )
    before = journal.task
    return dataclasses.replace(info, unverified=info.unverified or before.unverified, notes=before.notes)


async def _ending(stop: Stop, config: Config, journal: Journal, task: Task, reporter: Model | None) -> Ending:
    if not journal.tree.best:
        return Ending(stop, Result())
    seconds = (config.agent.time_limit or math.inf) - journal.clock()
    wanted = config.generate_report and stop.reason not in ("model_error", "usage_limit")
    result, narrative = await asyncio.gather(
        task.finish(seconds), _narrative(journal, reporter if wanted else None, seconds)
    )
    failed = [node for node in journal.tree.nodes.values() if node.operator == SEED and node.error]
    notes = [f"The seed, {node.hint}, failed: {node.error}" for node in failed]
    return Ending(stop, dataclasses.replace(result, notes=[*notes, *result.notes]), narrative)


async def _narrative(journal: Journal, reporter: Model | None, seconds: float) -> str:
    tree = journal.tree
    if reporter:
        best = [memory.attempt(tree.untuned(node)) for node in tree.leaders[:8]]
        prompt = render(
            "prompts/narrative.md",
            task=journal.task,
            count=len(tree.nodes),
            best=best,
            lessons=memory.lessons(tree, 12, []),
        )
        with suppress(Exception):  # The report has its facts either way.
            async with asyncio.timeout(min(seconds, 120)):
                return (
                    await reporter.ask(
                        Request("You write short reports.", prompt), f"report/{len(tree.nodes)}"
                    )
                ).text
    return ""
