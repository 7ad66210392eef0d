"""The runner for this machine: a queue in front of the warm parent."""

import asyncio
import heapq
import itertools
import os
import random
import secrets
import shutil
import socket
import sys
from collections import Counter, deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any, cast

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError
from aide_tree.interpreter import resources
from aide_tree.interpreter.parent import Line, Parent, environment
from aide_tree.interpreter.runner import Job, Machine, Outcome
from aide_tree.interpreter.warm import Isolation, Order, packages, workspace

_STRONGEST = Isolation(namespaces=True, landlock=sys.maxsize, seatbelt=True)


class LocalRunner:
    def __init__(
        self, config: ExecConfig, workspace: Path, hidden: Sequence[Path], *, at_most: Isolation = _STRONGEST
    ) -> None:
        """`at_most` leaves out means of isolation that the host has, to see how a lesser host behaves."""
        self._config = config
        self._workspace = workspace.resolve()
        self._hidden = [os.path.realpath(path) for path in (workspace, *hidden)]
        self._python = _find_python(config.python)
        self._read = [_find_readable(path) for path in config.read]
        self._shares = resources.share(config, resources.measure())
        self._allowed = at_most if config.sandbox else Isolation()
        self.isolation = Isolation()  # What is in force, once started.

        # Shuffled, so that two half-idle runs do not both crowd the first cores.
        self._free = deque(random.Random().sample(self._shares.cpus, len(self._shares.cpus)))
        self._waiting: list[tuple[float, int, asyncio.Future[list[int]]]] = []
        self._arrivals = itertools.count()
        self._jobs: set[asyncio.Task[Outcome]] = set()
        self._parent: Parent | None = None
        self._machine: Machine | None = None
        self._starting = asyncio.Lock()
        self._preload = True
        self._closed = False

    async def start(self) -> Machine:
        return (await self._started())[1]

    async def run(self, job: Job) -> Outcome:
        _check_paths(job)
        task = asyncio.create_task(self._run(job))
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)
        return await task

    @property
    def idle(self) -> int:
        return len(self._shares.cpus) - len(self._jobs)

    async def close(self) -> None:
        self._closed = True
        self._stop_parent()
        for task in self._jobs:
            if not task.cancelling():
                task.cancel()
        if self._jobs:
            await asyncio.wait(self._jobs)

    async def _started(self) -> tuple[Parent, Machine]:
        async with self._starting:
            if self._closed:
                raise RuntimeError("The runner is closed.")
            if self._parent and self._machine:
                return self._parent, self._machine
            shares, network = self._shares, self._config.network
            settings = {
                "allowed": asdict(self._allowed),
                "preload": self._preload,
                "project": str(Path.cwd()),
            }
            parent = Parent(self._python, environment(shares.cores, network), settings)
            try:
                found = await parent.describe()
                self.isolation = Isolation(**found["isolation"])
                if self._config.sandbox and self.isolation == Isolation():
                    raise InputError(
                        "This host allows neither Landlock nor user namespaces, so scripts could read and "
                        "change your files. Pass exec.sandbox=off to run them all the same."
                    )
                if self._closed:
                    raise RuntimeError("The runner is closed.")
            except BaseException:
                parent.stop()
                raise
            self._parent = parent
            self._machine = Machine(
                workers=len(shares.cpus),
                cores=shares.cores,
                memory=shares.memory,
                python=found["python"],
                packages=found["packages"],
                gpus=tuple(found["gpus"]),
                network=network or not self._config.sandbox,
            )
            return parent, self._machine

    def _stop_parent(self) -> None:
        if self._parent:
            self._parent.stop()
            self._parent = None

    async def _run(self, job: Job) -> Outcome:
        async with self._worker(job.priority) as cpus:
            order = Order(
                folder=str(self._workspace / f"job-{secrets.token_hex(4)}"),
                files=job.files,
                inputs={name: str(path.absolute()) for name, path in job.inputs.items()},
                results=str(job.results.absolute()) if job.results else None,
                seed=job.seed,
                timeout=job.timeout,
                memory=self._shares.memory,
                cpus=cpus,
                cores=self._shares.cores,
                read=self._read,
                hidden=self._hidden,
                network=self._config.network,
            )
            keeper = await self._keeper(job)
            began = asyncio.get_running_loop().time()
            with keeper.socket:
                reply = await _carry_out(order, keeper)
            if reply is None:
                await asyncio.to_thread(workspace.remove, Path(order.folder))
                seconds = asyncio.get_running_loop().time() - began
                return Outcome("", "Killed along with the process that watched over it", seconds)
            if "fault" in reply:
                raise OSError(f"Cannot run a job in {self._workspace}: {reply['fault']}")
            return Outcome(**reply)

    async def _keeper(self, job: Job) -> Line:
        for deaths in range(3):
            # Twice in a row points at an import that crashes. Scripts then import for themselves.
            self._preload &= deaths < 2
            parent, _ = await self._started()
            if keeper := await parent.fork(packages.wanted_by(job.files)):
                return keeper
            if parent is self._parent:
                self._stop_parent()
        raise OSError(f"{self._python} keeps dying before it can run a job.")

    @asynccontextmanager
    async def _worker(self, priority: float) -> AsyncIterator[list[int]]:
        turn: asyncio.Future[list[int]] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), turn))
        try:
            self._hand_out()
            yield await turn
        finally:
            if not turn.cancelled():
                self._free.append(turn.result())
                self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            turn = heapq.heappop(self._waiting)[-1]
            if not turn.cancelled():
                turn.set_result(self._free.popleft())


async def _carry_out(order: Order, keeper: Line) -> dict[str, Any] | None:
    try:
        with suppress(ConnectionError):
            await keeper.send(vars(order))
        return cast("dict[str, Any] | None", await keeper.receive())
    except asyncio.CancelledError:
        # To the keeper this looks like our death: it ends the job and clears up.
        with suppress(OSError):
            keeper.socket.shutdown(socket.SHUT_WR)
        with suppress(ValueError):  # We may have read part of the reply already.
            await keeper.receive()
        raise


def _check_paths(job: Job) -> None:
    """A file written beneath an input would land in the user's data."""
    if not job.files:
        raise ValueError("A job needs a file to run.")
    paths = [PurePosixPath(name) for name in (*job.files, *job.inputs)]
    counts = Counter(paths)
    for path in paths:
        if path.is_absolute() or ".." in path.parts or path.parts in ((), ("working",)):
            raise ValueError(f"A job cannot have a file at {str(path)!r}.")
        if counts[path] > 1 or any(parent in counts for parent in path.parents):
            raise ValueError(f"{str(path)!r} overlaps another of the job's files or inputs.")


def _find_python(name: str | None) -> str:
    found = shutil.which(os.path.expanduser(name)) if name else sys.executable  # noqa: PTH111
    if not found:
        raise InputError(f"exec.python={name} is not a program. Give a path such as .venv/bin/python.")
    return str(Path(found).absolute())  # Resolving the link would leave a virtual environment.


def _find_readable(name: str) -> str:
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"exec.read names {name!r}, which does not exist.")
    return str(Path(path).absolute())
