"""One machine of the cluster, as the driver sees it."""

import asyncio
import itertools
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError
from aide_tree.interpreter.cluster import agent, transfer
from aide_tree.interpreter.cluster.connection import last_line
from aide_tree.interpreter.runner import Job, Machine, Outcome

_SECONDS_TO_START, _SECONDS_TO_END = 120, 10
# A machine that goes down may take the script first, and have just the time to say so.
_KILLED_FROM_OUTSIDE = ("Killed by SIGKILL", "Killed by SIGTERM", "Killed along with")
_SECONDS_TO_GO_DOWN = 1


class Member:
    machine: Machine
    gpu_room: int  # For how many more jobs that want a GPU.

    def __init__(self, node: Mapping[str, Any], free: Mapping[str, float]) -> None:
        """Reserves the CPUs and GPUs that are `free` there."""
        self.node, self.name = node["NodeID"], f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})"
        self._cores, total = int(free["CPU"]), node["Resources"]
        self._memory = int(total["memory"] * self._cores / total["CPU"])
        self._agent: Any = ray.remote(
            num_cpus=self._cores,
            num_gpus=int(free.get("GPU", 0)),
            scheduling_strategy=NodeAffinitySchedulingStrategy(self.node, soft=False),
        )(agent.Agent).remote()
        self._numbers = itertools.count()
        self._sent: dict[str, int] = {}  # Bytes by digest, so that a cancelled job's effort is not lost.
        self._whole: set[str] = set()  # The digests of files and the keys of inputs.
        self._sending = asyncio.Lock()
        self.doing: list[tuple[str, float] | None] = []
        self.free: list[int] = []  # Indices into `doing`.

    async def start(self, config: ExecConfig, hidden: list[str]) -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_START):
                if (theirs := await self._agent.edition.remote()) != agent.edition():
                    raise InputError(
                        f"{self.name} has aide-tree {theirs}, and this machine has {agent.edition()}. "
                        "Install the same on both."
                    )
                self.machine, self.gpu_room = await self._agent.start.remote(
                    config, hidden, self._cores, self._memory
                )
        except RayTaskError as problem:
            raise InputError(f"On {self.name}: {problem.cause}") from None
        except (RayError, TimeoutError) as problem:
            raise InputError(
                f"aide-tree did not start on {self.name}. Is it installed in the Python that runs Ray "
                f"there? {last_line(problem) or 'It gave no answer.'}"
            ) from None
        self.doing, self.free = [None] * self.machine.workers, list(range(self.machine.workers))

    async def run(self, job: Job, catalogue: transfer.Catalogue) -> Outcome:
        """Raises RayError if the machine fails."""
        inputs = await asyncio.to_thread(
            lambda: {name: catalogue.describe(path) for name, path in job.inputs.items()}
        )
        if new := [one for one in inputs.values() if one.key not in self._whole]:
            async with self._sending:
                await self._send([one for one in new if one.key not in self._whole], catalogue)
        number, keys = next(self._numbers), {name: one.key for name, one in inputs.items()}
        resolved = replace(job, inputs={name: one.path for name, one in inputs.items()})
        try:
            outcome: Outcome = await self._agent.run.remote(number, resolved, keys)
            if outcome.error.startswith(_KILLED_FROM_OUTSIDE):
                await asyncio.sleep(_SECONDS_TO_GO_DOWN)
                await self._agent.edition.remote()
            if job.results:
                job.results.mkdir(parents=True, exist_ok=True)
                while batch := await self._agent.fetch.remote(number):
                    transfer.unpack(batch, job.results)
        except RayError:
            if job.results:
                shutil.rmtree(job.results, ignore_errors=True)
            raise
        except BaseException:
            await _briefly(self._agent.end.remote(number))
            raise
        self._agent.end.remote(number)
        return outcome

    async def close(self) -> None:
        if self.doing:
            await _briefly(self._agent.close.remote())
        self.kill()

    def kill(self) -> None:
        ray.kill(self._agent)

    async def _send(self, inputs: list[transfer.Input], catalogue: transfer.Catalogue) -> None:
        paths = {
            digest: one.path.parent / name
            for one in inputs
            for name, kind, digest in one.entries
            if kind == "file" and digest not in self._whole
        }
        batches = transfer.pack(
            (digest, paths[digest], self._sent.get(digest, 0)) for digest in sorted(paths)
        )

        def read() -> list[transfer.Piece]:
            batch = next(batches, [])
            for digest, *_ in batch:
                if catalogue.digest(str(paths[digest])) != digest:
                    raise OSError(f"{paths[digest]} changed while it was sent to {self.name}.")
            return batch

        while batch := await asyncio.to_thread(read):
            await self._agent.store.remote(batch)
            self._sent.update((digest, offset + len(data)) for digest, offset, data in batch)
        if inputs:
            await self._agent.assemble.remote({one.key: one.entries for one in inputs})
        self._whole.update(paths, (one.key for one in inputs))


async def _briefly(call: Any) -> None:
    """Ray may take a while to notice that a machine is gone."""
    with suppress(RayError, TimeoutError):
        await asyncio.wait_for(call, _SECONDS_TO_END)
