"""The machine's cores and memory, and each job's share of them."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError

_JOBS_SHARE_OF_MEMORY = 0.8
_LEAST_MEMORY_BY_DEFAULT = 2 * 2**30
_LEAST_MEMORY = 16 * 2**20


@dataclass(frozen=True)
class Resources:
    cpus: list[int]  # Those that this process may run on.
    cores: int  # Fewer than the CPUs under a cgroup quota.
    memory: int


@dataclass(frozen=True)
class Shares:
    cpus: list[list[int]]  # For each worker.
    cores: int
    memory: int


def share(config: ExecConfig, host: Resources) -> Shares:
    """Divide the machine. Libraries scale less than linearly, so workers grow faster than their cores."""
    spare = int(host.memory * _JOBS_SHARE_OF_MEMORY)
    memory = _parse_size(config.memory) if config.memory is not None else None
    by_cores = host.cores // max(1, math.isqrt(host.cores) // 2)
    workers = config.workers or max(1, min(by_cores, spare // (memory or _LEAST_MEMORY_BY_DEFAULT)))
    if workers > len(host.cpus):
        cpus = [host.cpus] * workers
    else:
        bounds = [len(host.cpus) * worker // workers for worker in range(workers + 1)]
        cpus = [host.cpus[bounds[worker] : bounds[worker + 1]] for worker in range(workers)]
    return Shares(cpus, max(1, host.cores // workers), memory or spare // workers)


def measure(root: Path = Path("/")) -> Resources:
    affinity = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))
    cpus = sorted(affinity(0))
    cores, memory = len(cpus), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for group in _cgroups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            if quota := _limit(group, names):
                cores = min(cores, max(1, quota[0] // quota[1]))
        for names in (["memory.max"], ["memory.limit_in_bytes"]):
            memory = min([memory, *_limit(group, names)])
    return Resources(cpus, cores, memory)


def _cgroups(root: Path) -> Iterator[Path]:
    """The folders of this process's groups and of all above them, in either version of cgroups."""
    with suppress(FileNotFoundError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / group for group in (own, *own.parents))


def _limit(group: Path, names: list[str]) -> list[int]:
    """The numbers in these files, or none if they set no limit."""
    try:
        words = [word for name in names for word in (group / name).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


def _parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.strip().upper())
    if not match:
        raise InputError(f"exec.memory must be a size such as 4GB or 512MB, not {text!r}.")
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    if size < _LEAST_MEMORY:
        raise InputError(f"exec.memory={text} is too little to run Python. Give a size such as 4GB.")
    return size
