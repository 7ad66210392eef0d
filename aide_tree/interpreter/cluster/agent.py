"""The actor on each machine: a LocalRunner, and the inputs that the machine has been sent."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import ray

from aide_tree.config import ExecConfig
from aide_tree.interpreter import resources
from aide_tree.interpreter.cluster import transfer
from aide_tree.interpreter.local import LocalRunner
from aide_tree.interpreter.runner import Job, Machine, Outcome

# It waits for our end, however that comes. The second try is for what dying jobs were still writing.
_JANITOR = 'exec 3<&0; (read _ <&3; rm -rf "$0" || { sleep 3; rm -rf "$0"; }) &'


def edition() -> str:
    """The version, with a digest of this package, as two checkouts may differ under one version."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return f"{metadata.version('aide-tree')} ({digest[:8]})"


class Agent:
    async def edition(self) -> str:
        """The one call that every version must answer."""
        return edition()

    async def start(
        self, config: ExecConfig, hidden: list[str], cores: int, memory: int
    ) -> tuple[Machine, int]:
        """What a job finds here, and how many that want a GPU fit at once."""
        self._folder = folder = Path(tempfile.mkdtemp(prefix="aide-jobs-")).resolve()
        self._janitor = subprocess.Popen(
            ["sh", "-c", _JANITOR, folder], stdin=subprocess.PIPE, start_new_session=True
        )
        self._jobs: dict[int, asyncio.Task[Outcome]] = {}
        self._results: dict[int, Iterator[list[transfer.Piece]]] = {}
        self._ended: set[int] = set()
        self._assembling = asyncio.Lock()
        if not ray.get_gpu_ids():
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # They are someone else's.
        whole = resources.measure()
        rays = ray.get_runtime_context().get_temp_dir(), Path.home() / ".ray"
        self._runner = LocalRunner(
            config,
            folder / "jobs",
            [folder, *map(Path, (*rays, *hidden, str(files("aide_tree.example_tasks"))))],
            host=replace(whole, cores=min(whole.cores, cores), memory=min(whole.memory, memory)),
        )
        return await self._runner.start(), self._runner.gpu_room

    async def store(self, batch: list[transfer.Piece]) -> None:
        await asyncio.to_thread(transfer.unpack, batch, self._folder / "blobs")

    async def assemble(self, inputs: Mapping[str, list[transfer.Entry]]) -> None:
        async with self._assembling:
            for key, entries in inputs.items():
                if not (folder := self._folder / "inputs" / key).exists():
                    await asyncio.to_thread(transfer.assemble, entries, self._folder / "blobs", folder)

    async def run(self, number: int, job: Job, keys: Mapping[str, str]) -> Outcome | None:
        """`job` has the driver's paths, and `keys` names the content of each input."""
        if number in self._ended:  # Calls may overtake each other.
            return None
        here = {name: self._folder / "inputs" / keys[name] / path.name for name, path in job.inputs.items()}
        results = self._folder / "results" / str(number)
        own = replace(job, inputs=here, results=job.results and results)
        self._jobs[number] = asyncio.create_task(self._runner.run(own))
        outcome = await self._jobs[number]
        kept = (path for path in results.rglob("*") if path.is_file())
        self._results[number] = transfer.pack((str(path.relative_to(results)), path, 0) for path in kept)
        output, error = outcome.output, outcome.error
        for name, path in here.items():  # So that equal failures read the same on every machine.
            output, error = (text.replace(str(path), str(job.inputs[name])) for text in (output, error))
        return Outcome(output, error, outcome.seconds)

    async def fetch(self, number: int) -> list[transfer.Piece]:
        """The next of a job's results, or nothing."""
        batches = self._results[number]
        return await asyncio.to_thread(lambda: next(batches, []))

    async def end(self, number: int) -> None:
        self._ended.add(number)
        if task := self._jobs.pop(number, None):
            task.cancel()
            await asyncio.wait([task])
        self._results.pop(number, None)
        await asyncio.to_thread(shutil.rmtree, self._folder / "results" / str(number), ignore_errors=True)

    async def close(self) -> None:
        await self._runner.close()
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
