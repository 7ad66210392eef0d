"""The runner for a Ray cluster: one queue in front of all its machines, which may come and go."""

import asyncio
import logging
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import ray
from ray._private.state import available_resources_per_node
from ray.exceptions import RayError, RayTaskError

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError
from aide_tree.interpreter.cluster import connection
from aide_tree.interpreter.cluster.member import Member
from aide_tree.interpreter.cluster.transfer import Catalogue
from aide_tree.interpreter.queue import Queue
from aide_tree.interpreter.runner import Job, Machine, Outcome

log = logging.getLogger("aide")

_ATTEMPTS = 3
_LOOK_SECONDS = 1
_ALWAYS_NEEDED = ("numpy", "pandas", "scikit-learn", "lightgbm")


class RayRunner(Queue[tuple[Member, int]]):
    def __init__(self, config: ExecConfig, hidden: Sequence[Path], *, patience: float = 60) -> None:
        """`patience` is how many seconds to wait for a machine when there is none."""
        super().__init__()
        if config.network and config.sandbox:
            raise InputError(
                "With exec.network=true a script could reach Ray, and leave its sandbox through it. "
                "Leave that out, use exec.runner=local, or accept it with exec.sandbox=off."
            )
        self._config, self._patience = config, patience
        self._hidden = [os.path.realpath(path) for path in hidden]
        self._catalogue = Catalogue(set(self._hidden))
        self._members: list[Member] = []  # Replaced and never changed, as other threads read it.
        self._known: set[str] = set()  # Nodes that are members, are joining, or were found unfit.
        self._last_loss = ""
        self._tasks: set[asyncio.Task[None]] = set()
        self._joined: asyncio.Task[None] | None = None
        self._machine: Machine | None = None
        self._starting = asyncio.Lock()
        self._closed = False

    async def start(self) -> Machine:
        async with self._starting:
            if self._closed:
                raise RuntimeError("The runner is closed.")
            if not self._machine:
                self._joined = asyncio.create_task(asyncio.to_thread(connection.join, self))
                await asyncio.shield(self._joined)
                deadline = time.monotonic() + self._patience
                while not (found := await self._look()):
                    if time.monotonic() > deadline:
                        raise InputError("No machine of the Ray cluster has a free CPU. See `ray status`.")
                    await asyncio.sleep(_LOOK_SECONDS)
                self._members = found
                starts = (member.start(self._config, self._hidden) for member in found)
                for problem in filter(None, await asyncio.gather(*starts, return_exceptions=True)):
                    raise problem
                for member in found:
                    self._check(member, {other.name: other.machine for other in found})
                self._machine = _least([member.machine for member in found])
                self._tasks.add(asyncio.create_task(self._watch(self._machine)))
            return self._machine

    @property
    def idle(self) -> int:
        # With no machine left, a job must still come, to wait for one or to bring the error.
        return max(len(self.doing), 1) - len(self._jobs)

    @property
    def doing(self) -> list[tuple[str, float] | None]:
        return [job for member in self._members for job in member.doing]

    async def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await self._end_jobs()
        await asyncio.gather(*self._tasks, *filter(None, [self._joined]), return_exceptions=True)
        members, self._members = self._members, []
        await asyncio.gather(*(member.close() for member in members))
        await asyncio.to_thread(connection.leave, self)

    async def _run(self, job: Job) -> Outcome:
        if job.writable or job.read or job.hidden:
            raise InputError("A job that works on this machine's paths needs exec.runner=local.")
        await self.start()
        for _ in range(_ATTEMPTS):
            async with self._worker(job) as (member, slot):
                member.doing[slot] = job.label, time.monotonic()
                try:
                    return await member.run(job, self._catalogue)
                except RayTaskError as problem:  # Such as a full disk.
                    self._lose(member, str(problem.cause), for_good=True)
                except RayError:
                    self._lose(member, "it stopped answering")
        return Outcome("", f"Given up: {_ATTEMPTS} times in a row, the machine that ran it was lost", 0)

    def _take(self, wants_gpu: bool) -> tuple[Member, int] | None:
        free = [member for member in self._members if member.free]
        if wants_gpu and any(member.machine.gpus for member in self._members):
            free = [member for member in free if member.gpu_room > 0]
        if not free:
            return None
        # Other jobs leave the machines with GPUs for last.
        member = max(
            free, key=lambda one: (wants_gpu or not one.machine.gpus, len(one.free) / len(one.doing))
        )
        member.gpu_room -= wants_gpu
        return member, member.free.pop()

    def _give_back(self, worker: tuple[Member, int], wants_gpu: bool) -> None:
        member, slot = worker
        member.doing[slot] = None
        member.gpu_room += wants_gpu
        member.free.append(slot)

    async def _look(self) -> list[Member]:
        """Drop the machines that are gone, and reserve the new ones."""
        nodes, free = await asyncio.to_thread(lambda: (ray.nodes(), available_resources_per_node()))
        alive = {node["NodeID"]: node for node in nodes if node["Alive"]}
        for member in self._members:
            if member.node not in alive:
                self._lose(member, "it left the cluster")
        new = [key for key in alive if key not in self._known and free.get(key, {}).get("CPU", 0) >= 1]
        self._known.update(new)
        return [Member(alive[key], free[key]) for key in new]

    async def _watch(self, promised: Machine) -> None:
        while True:
            deadline = time.monotonic() + self._patience
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                for member in await self._look():
                    self._tasks.add(asyncio.create_task(self._admit(member, promised)))
                if self._members:
                    break
                if time.monotonic() > deadline:
                    advice = "Add one, then resume the run."
                    self._refuse_waiting(
                        OSError(f"No machine of the Ray cluster is left. {self._last_loss} {advice}")
                    )

    async def _admit(self, member: Member, promised: Machine) -> None:
        try:
            await member.start(self._config, self._hidden)
            self._check(member, {"the rest of the cluster": promised})
            self._members = [*self._members, member]
            self._hand_out()
        except InputError as problem:
            log.warning("A machine is left out. %s", problem)
        finally:
            if member not in self._members:
                member.kill()

    def _lose(self, member: Member, reason: str, for_good: bool = False) -> None:
        if member in self._members:
            self._members = [other for other in self._members if other is not member]
            member.kill()
            if not for_good:  # It may be only our actor that died.
                self._known.discard(member.node)
            self._last_loss = f"Lost {member.name}: {reason.rstrip('.')}."
            log.warning("%s Its jobs run again elsewhere.", self._last_loss)
            self._hand_out()

    def _check(self, member: Member, others: dict[str, Machine]) -> None:
        """A script must not fail, or score otherwise, for where it happens to run."""
        own = member.machine.packages
        if not self._config.python and (missing := [name for name in _ALWAYS_NEEDED if name not in own]):
            raise InputError(f"{member.name} lacks {', '.join(missing)}. Install aide-tree's dependencies.")
        for where, other in others.items():
            for name, version in other.packages.items():
                if own.get(name, "").partition("+")[0] != version.partition("+")[0]:  # As in 2.4+cpu.
                    raise InputError(
                        f"{member.name} lacks {name} {version}, which {where} has. "
                        "Install the same packages on every machine."
                    )


def _least(machines: list[Machine]) -> Machine:
    """What a job can count on, wherever it runs."""
    return replace(
        machines[0],
        workers=sum(machine.workers for machine in machines),
        cores=min(machine.cores for machine in machines),
        memory=min(machine.memory for machine in machines),
        own_sockets=all(machine.own_sockets for machine in machines),
        gpus=tuple(dict.fromkeys(gpu for machine in machines for gpu in machine.gpus)),
        weights=tuple(name for name in machines[0].weights if all(name in one.weights for one in machines)),
    )
