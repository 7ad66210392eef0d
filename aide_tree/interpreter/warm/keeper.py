"""A worker's jobs, one at a time. The keeper stays outside the sandbox and enforces the limits.

Each worker has its own, so a timeout never waits for the driver, the warm parent or another job. It lasts
from job to job because a fork of all these imports is most of what a job costs.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from . import Order, workspace
from .modes import Modes
from .output import Output
from .processes import Descendants
from .sandbox import Sandbox
from .system import fork

_MEMORY_INTERVAL = 0.1
_LONGEST_ERROR = 500
_CANCELLED = "Cancelled"


def keep(driver: socket.socket, sandbox: Sandbox) -> None:
    """Until the driver hangs up or dies."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(ConnectionError):
        driver.sendall(b"true\n")  # Ready.
        while order := _next_order(driver):
            driver.sendall(b"true\n")  # Taken.
            driver.sendall(json.dumps(_carry_out(order, driver, sandbox)).encode() + b"\n")


def _next_order(driver: socket.socket) -> Order | None:
    with driver.makefile("rb") as lines:
        message = lines.readline()
    return Order(**json.loads(message)) if message.endswith(b"\n") else None


def _carry_out(order: Order, driver: socket.socket, sandbox: Sandbox) -> dict[str, Any]:
    try:
        try:
            workspace.create(order)
            outcome = _run(order, driver, sandbox)
            if order.results and outcome["error"] != _CANCELLED:
                workspace.collect(order, Path(order.results))
            return outcome
        finally:
            workspace.remove(Path(order.folder))
    except OSError as problem:
        return {"fault": str(problem)}


def _run(order: Order, driver: socket.socket, sandbox: Sandbox) -> dict[str, Any]:
    descendants, output = Descendants(), Output(order.folder, order.shown)
    modes = Modes(order)
    with (
        closing(modes),
        _pipe() as (printed, stdout),
        _pipe() as (report, reporter),
        _pipe() as (faults, fault),
    ):

        def begin() -> None:
            try:
                driver.close()
                os.setsid()
                os.dup2(stdout, 1)
                os.dup2(stdout, 2)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                modes.hand_over(sandbox.enter(order))
            except Exception as problem:
                os.write(fault, f"the sandbox failed: {problem}".encode(errors="replace"))
                return
            # Closed before the script starts, so that it cannot pass its own failure off as ours.
            for descriptor in (printed, stdout, report, faults, fault):
                os.close(descriptor)
            sandbox.run(order, reporter)

        pid, began = fork(begin), time.monotonic()
        try:
            status, error = _watch(pid, order, driver, descendants, printed, output, modes)
            seconds = time.monotonic() - began
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
            descendants.end()
        if problem := _read(faults):
            raise OSError(problem.decode(errors="replace"))
        while data := _read(printed):
            output.add(data)
        error = error or _explain(status, output.relative(_read(report).decode(errors="replace")))
    return {"output": output.text(), "error": error, "seconds": seconds}


def _watch(
    pid: int,
    order: Order,
    driver: socket.socket,
    descendants: Descendants,
    printed: int,
    output: Output,
    modes: Modes,
) -> tuple[int, str]:
    """Wait for the script's exit status, or for a reason to end it."""
    deadline, next_check = time.monotonic() + order.timeout, time.monotonic() + _MEMORY_INTERVAL
    with _woken_by_children() as woken:
        while True:
            ended, status = os.waitpid(-1, os.WNOHANG)
            now = time.monotonic()
            if ended == pid:
                return status, ""
            if now >= deadline:
                return 0, f"Timed out after {round(order.timeout, 2):g} s"
            if now >= next_check:
                if descendants.hold_more_than(order.memory):
                    return 0, f"Out of memory: over the limit of {_size(order.memory)}"
                # Measuring a large process is slow, and must not take its core from it.
                next_check = now + max(_MEMORY_INTERVAL, 10 * (time.monotonic() - now))
            patience = 0 if ended else min(deadline, next_check) - now
            ready = select.select([driver.fileno(), printed, woken, modes.fileno()], [], [], patience)[0]
            if driver.fileno() in ready:
                return 0, _CANCELLED
            if modes.fileno() in ready:
                modes.serve()
            output.add(_read(printed))
            _read(woken)


@contextmanager
def _woken_by_children() -> Iterator[int]:
    """A pipe that becomes readable when a child ends."""
    with _pipe() as (woken, waker):
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            yield woken
        finally:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.set_wakeup_fd(-1)


@contextmanager
def _pipe() -> Iterator[tuple[int, int]]:
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    try:
        yield reader, writer
    finally:
        os.close(reader)
        os.close(writer)


def _read(descriptor: int) -> bytes:
    """What is there now."""
    with suppress(BlockingIOError):
        return os.read(descriptor, 2**16)
    return b""


def _explain(status: int, exception: str) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        name = {number.value: number.name for number in signal.Signals}.get(-code, f"signal {-code}")
        meaning = "often the system is out of memory" if name == "SIGKILL" else signal.strsignal(-code) or ""
        return f"Killed by {name} ({meaning.partition(':')[0].lower()})"
    if code == 0:
        return ""
    line = " ".join("".join(c if c.isprintable() else " " for c in exception).split())
    return (line[:_LONGEST_ERROR] + "..." * (len(line) > _LONGEST_ERROR)) or f"Exited with status {code}"


def _size(count: int) -> str:
    return f"{count / 2**30:.1f} GB" if count >= 2**30 else f"{count / 2**20:.0f} MB"
