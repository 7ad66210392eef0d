"""The code that runs in `exec.python`, and what the driver says to it.

That environment may hold nothing of ours, so this package uses only the standard library of Python 3.9,
and only relative imports.

    driver -> warm parent (server) -> a keeper for each worker -> a job's script, in its sandbox
"""

from __future__ import annotations

from dataclasses import dataclass, field

CALL_SIZE = 256  # A call for a keeper is a socket and this many bytes of module names.


@dataclass(frozen=True)
class Isolation:
    namespaces: bool = False
    landlock: int = 0  # The version of the kernel's interface, or 0.
    seatbelt: bool = False


@dataclass(frozen=True)
class Order:
    """A job with its limits. Paths on the host are absolute."""

    folder: str
    files: dict[str, str]
    inputs: dict[str, str]
    results: str | None
    seed: int
    timeout: float
    memory: int
    cpus: list[int]
    cores: int
    read: list[str]
    hidden: list[str]
    network: bool
    environment: dict[str, str]  # On top of the parent's.
    lent: dict[str, str]  # Read-only files or folders, by their path in the script's home folder.
    writable: list[str] = field(default_factory=list)  # Folders besides its own.
    shown: int = 4000  # Characters of output at each end.

    @property
    def cwd(self) -> str:
        return f"{self.folder}/run"

    @property
    def tmp(self) -> str:
        return f"{self.folder}/tmp"
