"""What the runners share: jobs that wait for a worker, by priority."""

import asyncio
import heapq
import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Generic, TypeVar

from aide_tree.interpreter import gpus
from aide_tree.interpreter.runner import Job, Outcome

Worker = TypeVar("Worker")


class Queue(ABC, Generic[Worker]):
    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, bool, asyncio.Future[Worker]]] = []
        self._arrivals = itertools.count()
        self._jobs: set[asyncio.Task[Outcome]] = set()

    async def run(self, job: Job) -> Outcome:
        if not job.files:
            raise ValueError("A job needs a file to run.")
        _check_paths(*job.files, *job.inputs)
        task = asyncio.create_task(self._run(job))
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)
        return await task

    @abstractmethod
    async def _run(self, job: Job) -> Outcome: ...

    @abstractmethod
    def _take(self, wants_gpu: bool) -> Worker | None:
        """A free worker that suits, which is then no longer free."""

    @abstractmethod
    def _give_back(self, worker: Worker, wants_gpu: bool) -> None: ...

    @asynccontextmanager
    async def _worker(self, job: Job) -> AsyncIterator[Worker]:
        turn: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        wants_gpu = gpus.wanted_by(job.files)
        heapq.heappush(self._waiting, (job.priority, next(self._arrivals), wants_gpu, turn))
        try:
            self._hand_out()
            yield await turn
        finally:
            if not (turn.cancelled() or turn.exception()):
                self._give_back(turn.result(), wants_gpu)
                self._hand_out()

    def _hand_out(self) -> None:
        passed_over = []
        while self._waiting:
            *_, wants_gpu, turn = entry = heapq.heappop(self._waiting)
            if turn.cancelled():
                continue
            if worker := self._take(wants_gpu):
                turn.set_result(worker)
                continue
            passed_over.append(entry)
            if not wants_gpu:  # Then no worker is free at all.
                break
        for entry in passed_over:
            heapq.heappush(self._waiting, entry)

    def _refuse_waiting(self, problem: Exception) -> None:
        while self._waiting:
            if not (turn := self._waiting.pop()[-1]).cancelled():
                turn.set_exception(problem)

    async def _end_jobs(self) -> None:
        for task in self._jobs:
            if not task.cancelling():
                task.cancel()
        if self._jobs:
            await asyncio.wait(self._jobs)


@lru_cache(maxsize=8)  # The jobs of a run have the same few.
def _check_paths(*names: str) -> None:
    """A file written beneath an input would land in the user's data."""
    paths = [PurePosixPath(name) for name in names]
    counts = Counter(paths)
    for path in paths:
        if path.is_absolute() or ".." in path.parts or path.parts in ((), ("working",)):
            raise ValueError(f"A job cannot have a file at {str(path)!r}.")
        if counts[path] > 1 or any(parent in counts for parent in path.parents):
            raise ValueError(f"{str(path)!r} overlaps another of the job's files or inputs.")
