"""Running a script on one view and reading back its predictions."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aide_tree.interpreter import Job, Runner
from aide_tree.tasks.dataset.answers import BadSubmission, read_predictions
from aide_tree.tasks.dataset.arrays import runnable
from aide_tree.tasks.dataset.inputs import View
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.side_files import TAKEN_NAMES


@dataclass(frozen=True)
class Attempt:
    predictions: Array | None  # None when it failed.
    output: str
    error: str
    seconds: float


async def attempt(runner: Runner, job: Job, view: View, question: Question, results: Path) -> Attempt:
    inputs = {**job.inputs, **view.side, **{f"input/{name}": view.folder / name for name in TAKEN_NAMES}}
    outcome = await runner.run(
        dataclasses.replace(job, files=runnable(job.files, question), inputs=inputs, results=results)
    )
    predictions, error = None, outcome.error
    if not error:
        try:
            predictions = read_predictions(results, question, view.ids)
        except BadSubmission as problem:
            error = str(problem)
    return Attempt(predictions, outcome.output, error, outcome.seconds)


@asynccontextmanager
async def started(
    attempts: Iterable[Coroutine[Any, Any, Attempt]],
) -> AsyncIterator[list[asyncio.Task[Attempt]]]:
    """Queue them all at once. Those not done when the block ends are cancelled."""
    tasks = [asyncio.create_task(one) for one in attempts]
    try:
        yield tasks
    finally:
        for task in reversed(tasks):  # Waiting jobs first, or they would take the workers that come free.
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
