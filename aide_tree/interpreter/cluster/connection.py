"""Joining the cluster that RAY_ADDRESS names, or one that is started for the purpose."""

import json
import logging
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray._private import ray_constants

from aide_tree.errors import InputError
from aide_tree.interpreter.parent import is_secret

# Without the first, Ray listens on the machine's outward address, even when it is given 127.0.0.1.
PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

# A process has one connection to Ray, which its runners share.
_lock, _shared = threading.Lock(), ExitStack()
_users: set[object] = set()


def join(user: object) -> None:
    with _lock:
        if not ray.is_initialized():
            with ExitStack() as stack:
                _connect(stack)
                _shared.push(stack.pop_all())
        _users.add(user)


def leave(user: object) -> None:
    with _lock:
        _users.discard(user)
        if not _users:
            _shared.close()


def _connect(stack: ExitStack) -> None:
    address = os.environ.get("RAY_ADDRESS") or "local"
    if not re.fullmatch(r"local|auto|[^/]+:\d{1,5}", address):
        raise InputError(
            f"RAY_ADDRESS must be HOST:PORT or auto, not {address!r}. Run aide on a machine of the cluster."
        )
    # Under `uv run`, Ray would upload the current folder, with its data and its .env.
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    if address == "local":
        address = stack.enter_context(local_cluster())
        stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
        ray_constants.ENABLE_RAY_CLUSTER = False  # As in PRIVATE, which Ray reads only on import.
    stack.callback(ray.shutdown)
    try:
        if address != "auto":  # Ray would go on trying for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as problem:
        raise InputError(f"Cannot join the Ray cluster at {address}: {problem}") from None


@contextmanager
def local_cluster(**options: Any) -> Iterator[str]:
    """Its address. It has a process of its own, so that it gets no keys and ends however this one ends."""
    kept = {name: value for name, value in os.environ.items() if name[:4] == "RAY_" or not is_secret(name)}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.head", json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=kept | PRIVATE | {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"},
            text=True,
            start_new_session=True,  # Away from the terminal's Ctrl-C.
        ) as head,
    ):
        assert head.stdout
        if not (address := head.stdout.readline().strip()):
            log.seek(0)
            raise InputError(f"A local Ray cluster did not start: {last_line(log.read())}")
        yield address


def last_line(text: object) -> str:
    """Where a traceback names its cause."""
    return str(text).strip().rpartition("\n")[2]
