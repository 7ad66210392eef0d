"""The NVIDIA devices that the user allows, and which of them each job gets."""

import math
import os
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from aide_tree.tree import Files

_QUERY = ["nvidia-smi", "--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
_LEAST_MEMORY = 5 * 2**30  # For each job on a shared device.
# torch and the boosters stay on the CPU unless told otherwise. The libraries here take a GPU unasked.
_WANTS_A_GPU = re.compile(
    r"cuda|gpu|GPU|accelerator|\b(?:accelerate|autogluon|cupy|jax|keras|tensorflow)\b|lightning|transformers"
)
_mentions_a_gpu = lru_cache(16)(_WANTS_A_GPU.search)  # Each fold asks again.


@dataclass(frozen=True)
class Gpu:
    id: str  # As CUDA_VISIBLE_DEVICES names it.
    name: str
    memory: int  # Bytes, or 0 if the driver does not say.


def find() -> list[Gpu]:
    """By asking the driver's own tool, because a process that has started CUDA cannot fork jobs."""
    try:
        listing = subprocess.run(_QUERY, capture_output=True, errors="replace", timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    cards = re.findall(r"^(\d+), (GPU-\S+), (.+), (?:(\d+)|\[.*\])$", listing, re.MULTILINE)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(card[0] for card in cards))
    found = []
    for word in dict.fromkeys(map(str.strip, visible.split(","))):
        named = [
            Gpu(word, name, int(megabytes or 0) * 2**20)
            for index, uuid, name, megabytes in cards
            if word == index or (word.startswith("GPU-") and uuid.startswith(word))
        ]
        if cards and word.startswith("MIG-"):
            named = [Gpu(word, "a slice of an NVIDIA GPU", 0)]
        if len(named) != 1:
            break  # CUDA too stops at the first entry that names no device, such as -1.
        found += named
    return found


def wanted_by(files: Files) -> bool:
    return any(map(_mentions_a_gpu, files.values()))


class Devices:
    """Every job is given a device. Only those that want one take up room on it, or wait for room."""

    def __init__(self, gpus: Sequence[Gpu], workers: int) -> None:
        self._gpus = gpus
        self._room = {
            gpu: min(max(1, gpu.memory // _LEAST_MEMORY), math.ceil(workers / len(gpus))) for gpu in gpus
        }
        self.room = sum(self._room.values())  # Jobs that want a device and can have one at once.
        self._jobs: Counter[tuple[Gpu | None, bool]] = Counter()

    def describe(self) -> tuple[str, ...]:
        """The least that a job may find."""
        if not self._gpus:
            return ()
        gpu = min(self._gpus, key=lambda gpu: gpu.memory / self._room[gpu] or math.inf)
        share = f" with {gpu.memory / self._room[gpu] / 2**30:.1f} GB of memory to use"
        return (gpu.name + (share if gpu.memory else ""),)

    @property
    def full(self) -> bool:
        return bool(self._gpus) and not self._with_room()

    def take(self, wanted: bool) -> Gpu | None:
        gpu = min(
            self._with_room() if wanted else self._gpus,
            key=lambda gpu: (self._jobs[gpu, wanted], self._jobs[gpu, not wanted]),
            default=None,
        )
        self._jobs[gpu, wanted] += 1
        return gpu

    def give_back(self, gpu: Gpu | None, wanted: bool) -> None:
        self._jobs[gpu, wanted] -= 1

    def _with_room(self) -> list[Gpu]:
        return [gpu for gpu in self._gpus if self._jobs[gpu, True] < self._room[gpu]]
