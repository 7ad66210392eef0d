"""The runner for this machine: a queue in front of the warm parent."""

import asyncio
import os
import random
import secrets
import shutil
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError
from aide_tree.files import NO_ROOM
from aide_tree.interpreter import gpus, resources
from aide_tree.interpreter.parent import Line, Parent, environment
from aide_tree.interpreter.queue import Queue
from aide_tree.interpreter.room import unless_disk_was_full
from aide_tree.interpreter.runner import Job, Machine, Outcome
from aide_tree.interpreter.warm import Isolation, Order, landlock, packages, workspace
from aide_tree.interpreter.weights import Weights

_STRONGEST = Isolation(namespaces=True, landlock=sys.maxsize, seatbelt=True)


@dataclass
class _Worker:
    cpus: list[int]
    keeper: Line | None = None
    modules: frozenset[str] = frozenset()  # The heavy ones that its keeper has.
    gpu: gpus.Gpu | None = None  # That of its present job.
    doing: tuple[str, float] | None = None

    async def dismiss_keeper(self) -> None:
        keeper, self.keeper = self.keeper, None
        if keeper:
            await keeper.hang_up()


class LocalRunner(Queue[_Worker]):
    def __init__(
        self,
        config: ExecConfig,
        workspace: Path,
        hidden: Sequence[Path],
        *,
        at_most: Isolation = _STRONGEST,
        preload: bool = True,
        ahead: Sequence[str] = (),
        host: resources.Resources | None = None,
    ) -> None:
        """`at_most` leaves out means of isolation that the host has, to see how a lesser host behaves.

        `ahead` names libraries to import before a script asks for them.
        `host` is the part of this machine to use, if not all of it.
        """
        super().__init__()
        self._config = config
        self._workspace = workspace.resolve()
        self._network = config.network or not config.sandbox
        self._weights = Weights(self._network)
        self._hidden = [os.path.realpath(path) for path in (workspace, *hidden, *self._weights.hidden)]
        self._python = _find_python(config.python)
        self._read = [_find_readable(path) for path in config.read]
        self._shares = resources.share(config, host or resources.measure())
        self._allowed = at_most if config.sandbox else Isolation()
        self.isolation = Isolation()  # What is in force, once started.

        self._workers = [_Worker(cpus, modules=frozenset(ahead)) for cpus in self._shares.cpus]
        self._devices = gpus.Devices(gpus.find(), len(self._workers))
        self.gpu_room = self._devices.room
        # Shuffled, so that two half-idle runs do not both crowd the first cores.
        self._free = deque(random.Random().sample(self._workers, len(self._workers)))
        self._parent: Parent | None = None
        self._machine: Machine | None = None
        self._starting = asyncio.Lock()
        self._preload, self._ahead = preload, list(ahead)
        self._closed = False

    async def start(self) -> Machine:
        return (await self._started())[1]

    @property
    def idle(self) -> int:
        return len(self._workers) - len(self._jobs)

    @property
    def doing(self) -> list[tuple[str, float] | None]:
        return [worker.doing for worker in self._workers]

    async def close(self) -> None:
        self._closed = True
        self._stop_parent()
        await self._end_jobs()
        await asyncio.gather(*(worker.dismiss_keeper() for worker in self._workers))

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
                "ahead": self._ahead,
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
                gpus=self._devices.describe(),
                network=self._network,
                weights=self._weights.names,
                own_sockets=network
                or self.isolation.namespaces
                or not 0 < self.isolation.landlock < landlock.UNIX_SOCKETS,
            )
            return parent, self._machine

    def _stop_parent(self) -> None:
        if self._parent:
            self._parent.stop()
            self._parent = None

    async def _run(self, job: Job) -> Outcome:
        async with self._worker(job) as worker:
            worker.doing = job.label, time.monotonic()
            device = {"CUDA_VISIBLE_DEVICES": worker.gpu.id} if worker.gpu else {}
            order = Order(
                folder=str(self._workspace / f"job-{secrets.token_hex(4)}"),
                files=job.files,
                inputs={name: str(path.absolute()) for name, path in job.inputs.items()},
                results=str(job.results.absolute()) if job.results else None,
                seed=job.seed,
                timeout=job.timeout,
                memory=self._shares.memory,
                cpus=worker.cpus,
                cores=self._shares.cores,
                read=[*self._read, *self._weights.readable_by(job.files), *map(str, job.read)],
                hidden=[*self._hidden, *map(os.path.realpath, job.hidden)],
                network=self._config.network,
                environment={**self._weights.environment(), **device, **job.environment},
                lent=self._weights.lent_to(job.files),
                writable=[os.path.realpath(path) for path in job.writable],
                shown=job.shown,
            )
            try:
                keeper = await self._hand_over(order, worker)
                began = time.monotonic()
                reply = await keeper.receive()
            except asyncio.CancelledError:
                await worker.dismiss_keeper()
                raise
            if reply is None:
                await asyncio.to_thread(workspace.remove, Path(order.folder))
                return Outcome("", "Killed along with the process that watched it", time.monotonic() - began)
            if NO_ROOM.search(reply.get("fault", "")):  # The script may be the one that used it up.
                reply = {"output": "", "error": reply["fault"], "seconds": time.monotonic() - began}
            if "fault" in reply:
                raise OSError(f"Cannot run a job in {self._workspace}: {reply['fault']}")
            return await unless_disk_was_full(Outcome(**reply), self._workspace, job.results)

    async def _hand_over(self, order: Order, worker: _Worker) -> Line:
        """Have a keeper take the order, replacing it and the parent if they have died."""
        modules = packages.wanted_by(order.files)
        if not worker.modules.issuperset(modules):
            await worker.dismiss_keeper()
            worker.modules = worker.modules.union(modules)
        for attempt in range(6):
            # So many deaths in a row point at an import that crashes. Scripts then import for themselves.
            self._preload &= attempt < 3
            if not worker.keeper:
                parent, _ = await self._started()
                worker.keeper = await parent.fork(sorted(worker.modules))
                if not worker.keeper and parent is self._parent:
                    self._stop_parent()
            if worker.keeper:
                await worker.keeper.send(vars(order))
                if await worker.keeper.receive():
                    return worker.keeper
                await worker.dismiss_keeper()
        raise OSError(f"{self._python} keeps dying before it can run a job.")

    def _take(self, wants_gpu: bool) -> _Worker | None:
        if not self._free or (wants_gpu and self._devices.full):
            return None
        worker = self._free.popleft()
        worker.gpu = self._devices.take(wants_gpu)
        return worker

    def _give_back(self, worker: _Worker, wants_gpu: bool) -> None:
        worker.doing = None
        self._devices.give_back(worker.gpu, wants_gpu)
        self._free.append(worker)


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
