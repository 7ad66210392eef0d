"""The processes beneath this one: how much memory they hold, and ending them all."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from .system import PR_SET_CHILD_SUBREAPER, prctl


class Descendants:
    def __init__(self) -> None:
        self._strangers: set[int] = set()  # Not read again, which matters on a host with thousands.
        if sys.platform == "linux":
            prctl(PR_SET_CHILD_SUBREAPER, 1)  # Orphans, detached ones too, become our children.

    def hold_more_than(self, limit: int) -> bool:
        resident = self._resident()
        # The plain sum is quick, but counts a shared page once for each process that has it.
        return sum(resident.values()) > limit and sum(_own(*each) for each in resident.items()) > limit

    def end(self) -> None:
        with suppress(ChildProcessError):
            while True:
                if os.waitpid(-1, os.WNOHANG)[0]:
                    continue
                self._strangers.clear()
                for pid in self._resident():
                    with suppress(ProcessLookupError, PermissionError):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(0.001)

    def _resident(self) -> dict[int, int]:
        """Resident bytes by process id."""
        table = self._read_proc() if sys.platform == "linux" else _ask_ps()
        children: dict[int, list[int]] = {}
        for pid, (parent, _) in table.items():
            children.setdefault(parent, []).append(pid)
        ours = children.pop(os.getpid(), [])
        for pid in ours:
            ours.extend(children.pop(pid, []))
        # A process whose parent died while we read may yet turn out to be ours.
        for parent in [0, *self._strangers]:
            family = children.pop(parent, [])
            for pid in family:
                family.extend(children.pop(pid, []))
            self._strangers.update(family)
        return {pid: table[pid][1] for pid in ours}

    def _read_proc(self) -> dict[int, tuple[int, int]]:
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        self._strangers &= pids
        table = {}
        for pid in pids - self._strangers:
            with suppress(OSError, IndexError):
                fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
                table[pid] = int(fields[1]), int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
        return table


def _ask_ps() -> dict[int, tuple[int, int]]:
    lines = subprocess.check_output(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss="]).splitlines()
    return {int(pid): (int(parent), int(size) * 1024) for pid, parent, size in map(bytes.split, lines)}


def _own(pid: int, resident: int) -> int:
    """A process's part of the pages that it shares, leaving out mapped files where the kernel can tell."""
    try:
        sizes = dict(re.findall(r"\n(Pss\w*): +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()))
    except ProcessLookupError:
        return 0
    except OSError:
        gone = sys.platform == "linux" and not Path(f"/proc/{pid}").exists()
        return 0 if gone else resident
    return (int(sizes.get("Pss", 0)) - int(sizes.get("Pss_File", 0))) * 1024
