"""Starting the warm parent, and asking it for keepers."""

import asyncio
import json
import os
import site
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from aide_tree.errors import InputError
from aide_tree.interpreter.warm import CALL_SIZE

_KEPT = """
    PATH HOME USER LOGNAME LANG LANGUAGE LC_* TZ CONDA_PREFIX CUDA_* ROCM_PATH ROCR_VISIBLE_DEVICES
    HIP_VISIBLE_DEVICES OPENBLAS_CORETYPE OPENBLAS_L2_SIZE MKL_CBWR NPY_DISABLE_CPU_FEATURES
    ATEN_CPU_CAPABILITY KMP_DUPLICATE_LIB_OK PYTORCH_CUDA_ALLOC_CONF PYTHONNOUSERSITE
"""
_KEPT_FOR_NETWORK = "*_PROXY *_proxy SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE HF_ENDPOINT"
_SECRET = "*KEY* *TOKEN* *SECRET* *PASSWORD*"
_CORE_COUNTS = """
    OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS BLIS_NUM_THREADS VECLIB_MAXIMUM_THREADS
    NUMEXPR_NUM_THREADS NUMBA_NUM_THREADS POLARS_MAX_THREADS RAYON_NUM_THREADS LOKY_MAX_CPU_COUNT
    PYTHON_CPU_COUNT
"""


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def is_secret(name: str) -> bool:
    return _matches(name, _SECRET)


def environment(cores: int, network: bool) -> dict[str, str]:
    """All that a script finds in its environment, but for its own paths, device and caches."""
    kept = {
        name: value
        for name, value in os.environ.items()
        # An @ in an address follows a password.
        if _matches(name, _KEPT) or (network and _matches(name, _KEPT_FOR_NETWORK) and "@" not in value)
        if not is_secret(name)
    }
    for name in {"PYTHONPATH", "LD_LIBRARY_PATH"} & os.environ.keys():
        kept[name] = os.pathsep.join(p for p in os.environ[name].split(os.pathsep) if p.startswith("/"))
    return {
        **kept,
        **dict.fromkeys(_CORE_COUNTS.split(), str(cores)),
        # OpenMP threads spin while they wait. On a busy machine, long spins cost 50-fold.
        "GOMP_SPINCOUNT": "1000",
        "KMP_BLOCKTIME": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUNBUFFERED": "1",  # Output stays in order, and survives a crash.
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "MPLBACKEND": "Agg",
        # Importing pyarrow would start a thread, and only a process with one thread is safe to fork.
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
        # Its own allocator keeps freed memory resident, which would count against the limit.
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        # Jobs may share a device, and these two would take all of its memory at once.
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


class Line:
    """One end of a socket that carries lines of JSON."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self.socket = end
        self._unread = b""

    async def send(self, message: object) -> None:
        with suppress(ConnectionError):
            await asyncio.get_running_loop().sock_sendall(self.socket, json.dumps(message).encode() + b"\n")

    async def receive(self) -> Any:
        """The next message, or None if the other process has gone."""
        while b"\n" not in self._unread:
            try:
                chunk = await asyncio.get_running_loop().sock_recv(self.socket, 2**16)
            except ConnectionError:
                return None
            if not chunk:
                return None
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\n")
        return json.loads(message)

    async def hang_up(self) -> None:
        """Wait for the other process to go. To a keeper this looks like our death: it ends its job first."""
        with self.socket:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
            while await self.receive() is not None:
                pass


class Parent:
    """The process that holds the imports and forks a keeper for each worker."""

    def __init__(self, python: str, env: dict[str, str], settings: dict[str, Any]) -> None:
        self._python = python
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        flags = ["-B"] * (not settings["preload"])  # With little to import, it need leave no .pyc behind.
        ours, theirs = socket.socketpair()
        self._line = Line(ours)
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [
                        python,
                        *flags,
                        Path(__file__).with_name("warm"),
                        str(theirs.fileno()),
                        json.dumps(settings),
                    ],
                    stdin=subprocess.PIPE,  # Never written. It ends when we do, however we do.
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    env=env,
                    cwd="/",
                    start_new_session=True,  # Away from the terminal's Ctrl-C.
                )
            except OSError as problem:
                ours.close()
                self._log.close()
                raise InputError(f"Cannot run exec.python={python}: {problem.strerror}.") from None

    async def describe(self) -> dict[str, Any]:
        """What it found out before it began to import."""
        found: dict[str, Any] | None = await self._line.receive()
        if found is None:
            self._log.seek(0)
            reason = (
                self._log.read().decode(errors="replace").strip().rpartition("\n")[2] or "it gave no reason"
            )
            raise InputError(f"exec.python={self._python} did not start as Python 3.9 or later: {reason}")
        return found

    async def fork(self, modules: Iterable[str]) -> Line | None:
        """A line to a new keeper that has these modules too, or None if the parent has died."""
        ours, theirs = socket.socketpair()
        line, ready = Line(ours), None
        try:
            with theirs, suppress(OSError):
                socket.send_fds(
                    self._line.socket, [" ".join(modules).encode().ljust(CALL_SIZE)], [theirs.fileno()]
                )
            ready = await line.receive()
        finally:
            if not ready:
                ours.close()
        return line if ready else None

    def stop(self) -> None:
        """End it. Its keepers go on."""
        with self._process, self._line.socket, self._log:
            self._process.kill()
