"""What it means to run untrusted code, wherever it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from aide_tree.tree import Files


@dataclass(frozen=True)
class Job:
    files: Files  # Written into a fresh workspace. The first is run, as by `python FILE`.
    timeout: float  # Seconds from when it starts, not from when it is queued.
    # Read-only files or folders, by their path in the workspace, such as "input/train.csv".
    inputs: Mapping[str, Path] = field(default_factory=dict)
    # A new folder that receives the plain files left in the workspace's `working/`. Links are dropped.
    results: Path | None = None
    seed: int = 0
    priority: float = 0  # Of the waiting jobs the lowest starts first, then the earliest.
    label: str = ""  # What a display calls it, such as "node 7, fold 2 of 5".
    # For a command that works in place, on paths of this machine.
    writable: Sequence[Path] = ()  # Folders. Files in them whose mode is read-only are so for root too.
    read: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    shown: int = 4000  # Characters that are kept at each end of the output.


@dataclass(frozen=True)
class Outcome:
    output: str  # Standard output and error together, cut to a head and a tail.
    error: str  # One line that names why it failed, or "" if it did not.
    seconds: float


@dataclass(frozen=True)
class Machine:
    """What one job finds, for prompts and the portfolio."""

    workers: int  # Jobs that run at once.
    cores: int
    memory: int  # Bytes.
    python: str
    packages: dict[str, str]  # The ML distributions that are installed, with their versions.
    gpus: tuple[str, ...] = ()  # Each with the memory that the job may use, if known.
    network: bool = False
    weights: tuple[str, ...] = ()  # Pretrained models that load with no download; the newest few.
    own_sockets: bool = True  # Whether a job's processes can reach each other through Unix sockets.


class Runner(Protocol):
    async def start(self) -> Machine:
        """Get ready for jobs, or raise InputError. Warming up may go on after it returns."""

    async def run(self, job: Job) -> Outcome:
        """Wait for a free worker and run the job. Cancelling ends it. No process outlives this call."""

    @property
    def idle(self) -> int:
        """Workers minus the jobs that are running or waiting; negative when there is a queue."""

    @property
    def doing(self) -> Sequence[tuple[str, float] | None]:
        """For each worker, its job's label and `time.monotonic()` at its start. Any thread may read it."""

    async def close(self) -> None: ...
