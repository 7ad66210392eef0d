"""`chmod` under Landlock alone, which cannot confine it. The keeper makes the call for the job's own files.

A linker needs it, to make its output executable.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import select
import socket
import struct
from contextlib import suppress

from . import Order, seccomp

# ruff: noqa: PTH101, PTH115, PTH118, PTH123

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST = struct.Struct("QIIiIQ6Q")
_CURRENT_FOLDER, _LONGEST_PATH = -100, 4096


class Modes:
    def __init__(self, order: Order) -> None:
        self._own = tuple(f"{os.path.realpath(path)}/" for path in (order.cwd, order.tmp, *order.writable))
        self._inbox, self._outbox = socket.socketpair()
        self._listener: int | None = None

    def hand_over(self, listener: int | None) -> None:
        """In the script's process, which must not keep the means to answer its own calls."""
        if listener is not None:
            socket.send_fds(self._outbox, [b"."], [listener])
            os.close(listener)
        self.close()

    def fileno(self) -> int:
        return self._inbox.fileno() if self._listener is None else self._listener

    def serve(self) -> None:
        """Call it when `fileno` is readable. Every call reports success, or `shutil.copy` would break."""
        if self._listener is None:
            self._listener = socket.recv_fds(self._inbox, 1, 1)[1][0]
            return
        waiting = select.poll()
        waiting.register(self._listener)
        if not any(events & select.POLLIN for _, events in waiting.poll(0)):  # The job has ended.
            return
        with suppress(OSError):  # The caller may be gone.
            request = bytearray(_REQUEST.size)
            fcntl.ioctl(self._listener, _RECEIVE, request)
            ticket, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
            with suppress(OSError, ValueError, OverflowError):
                self._change(pid, seccomp.name_of(number), arguments)
            fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", ticket, 0, 0, 0))

    def close(self) -> None:
        self._inbox.close()
        self._outbox.close()
        if self._listener is not None:
            os.close(self._listener)

    def _change(self, pid: int, call: str, arguments: list[int]) -> None:
        if call == "chmod":
            arguments.insert(0, _CURRENT_FOLDER)
        elif call == "fchmod":
            arguments.insert(1, 0)
        start, address, mode = ctypes.c_int(arguments[0]).value, *arguments[1:3]
        path = f"/proc/{pid}/cwd" if start == _CURRENT_FOLDER else f"/proc/{pid}/fd/{start}"
        if address:
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                name = os.fsdecode(os.pread(memory.fileno(), _LONGEST_PATH, address).partition(b"\0")[0])
            path = os.path.join(path, name.replace("/proc/self/", f"/proc/{pid}/")) if name else path
        target = os.open(path, os.O_PATH)  # Held, so that what is checked is what is changed.
        try:
            if os.readlink(held := f"/proc/self/fd/{target}").startswith(self._own):
                os.chmod(held, mode & 0o777)
        finally:
            os.close(target)
