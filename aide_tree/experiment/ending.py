"""What follows the search: the task's result, and a model's account of the run."""

import asyncio
import dataclasses
import math
from contextlib import suppress

from aide_tree.config import Config
from aide_tree.llm import Model, Request
from aide_tree.operators import memory
from aide_tree.render import render
from aide_tree.tasks import Task
from aide_tree.tree import SEED, Ending, Journal, Result, Stop


async def conclude(
    stop: Stop, config: Config, journal: Journal, task: Task, reporter: Model | None
) -> Ending:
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
