"""Finding out what isolation the host allows, and putting a script's process inside it."""

from __future__ import annotations

import ctypes
import os
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from . import Isolation, Order, access, landlock, namespaces, script, seatbelt, seccomp
from .access import Access, Paths
from .system import PR_SET_NO_NEW_PRIVS, PR_SET_PDEATHSIG, call, fork, prctl

_CAPABILITIES_V3, _OVERRIDE_FILE_MODES = 0x20080522, 1 << 1


class Sandbox:
    def __init__(self, allowed: Isolation, project: str) -> None:
        self._installed = access.installation(project)
        self._devices = access.devices()
        if sys.platform == "linux":
            self.isolation = Isolation(
                namespaces=allowed.namespaces and self._namespaces_work(),
                landlock=min(allowed.landlock, landlock.version()),
            )
        else:
            self.isolation = Isolation(seatbelt=allowed.seatbelt and Path(seatbelt.PROGRAM).exists())

    def prepare(self, keep: Callable[[], None]) -> None:
        """Run a keeper where it needs to be for its scripts to `enter`."""
        if self.isolation.namespaces:
            namespaces.fork_as_process_one(keep)
        else:
            keep()

    def enter(self, order: Order) -> int | None:
        """In the script's process. Returns the descriptor that `Modes` listens on, if it is needed."""
        if sys.platform != "linux":
            return None
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            os.sched_setaffinity(0, order.cpus)
        with suppress(OSError):  # If the host runs out of memory, scripts go before the driver.
            Path("/proc/self/oom_score_adj").write_text("1000")
        if self.isolation == Isolation():
            return None
        paths = self._access(order)
        if self.isolation.namespaces:
            writable = {"/tmp": order.tmp, **{path: path for path in (order.cwd, *order.writable)}}
            namespaces.enter(paths, writable, self._devices, order.memory, order.network)
            grants = [
                ("/", landlock.READ),
                *((path, landlock.EVERYTHING) for path in (*writable, "/dev/shm")),
            ]
        else:
            grants = [
                *landlock.readable(paths),
                *((path, landlock.EVERYTHING) for path in (order.cwd, order.tmp, *order.writable)),
            ]
            # Landlock itself keeps other processes' memory, environment and files in here closed.
            grants.append(("/proc", landlock.READ_FILE))
            if not any("/dev/shm" in access.lineage(path) for path in order.hidden):
                grants.append(("/dev/shm", landlock.UNLISTED_FILES))  # Semaphores live there.
        prctl(PR_SET_NO_NEW_PRIVS, 1)
        if self.isolation.landlock:
            grants += [(path, landlock.EDIT) for path in (*self._devices, f"/proc/{os.getpid()}")]
            landlock.restrict(self.isolation.landlock, grants)
        _drop_capabilities(obey_modes=bool(order.writable))
        return seccomp.install(seccomp.rules(self.isolation, order.network))

    def run(self, order: Order, reporter: int) -> NoReturn:
        if sys.platform == "linux":
            script.run(order, "/tmp" if self.isolation.namespaces else order.tmp, reporter)
        else:
            profile = seatbelt.profile(self._access(order, seatbelt.HERE), order)
            seatbelt.start(
                order, reporter, [seatbelt.PROGRAM, "-p", profile] if self.isolation.seatbelt else []
            )

    def _access(self, order: Order, *more: str) -> Access:
        return Access(self._installed, Paths([*order.read, *order.inputs.values(), *more]), order.hidden)

    def _namespaces_work(self) -> bool:
        """Hosts forbid different steps, so try them all."""

        def enter() -> None:
            namespaces.enter(Access(self._installed, Paths([]), []), {}, self._devices, 2**20, False)

        def attempt() -> None:
            os._exit(os.waitpid(namespaces.fork_as_process_one(enter), 0)[1] != 0)

        return os.waitpid(fork(attempt), 0)[1] == 0


def _drop_capabilities(obey_modes: bool) -> None:
    """Root keeps the one that lets it read its users' data. The sandbox still decides which paths."""
    header, held = (
        ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_V3, 0)),
        (ctypes.c_uint32 * 6)(),
    )
    call("capget", header, held)
    kept = held[0] & _OVERRIDE_FILE_MODES if os.geteuid() == 0 and not obey_modes else 0
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
