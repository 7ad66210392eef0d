"""One job from start to end. The keeper stays outside the sandbox and enforces the limits.

Each job has its own, so a timeout never waits for the driver, the warm parent or another job.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import Order, workspace
from .output import Output
from .processes import Descendants
from .sandbox import Sandbox
from .system import fork

_MEMORY_INTERVAL = 0.1
_LONGEST_ERROR = 500
_CANCELLED = "Cancelled"


def keep(driver: socket.socket, sandbox: Sandbox) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(ConnectionError):
        driver.sendall(b"true\n")
        with driver.makefile("rb") as lines:
            message = lines.readline()
        if message.endswith(b"\n"):
            reply = _carry_out(Order(**json.loads(message)), driver, sandbox)
            driver.sendall(json.dumps(reply).encode() + b"\n")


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
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    descendants, output = Descendants(), Output(order.folder)
    try:
        sandbox.prepare()
        pid, printed, report = _start(order, driver, sandbox)
        began = time.monotonic()
        status, error = _watch(pid, order, driver, descendants, printed, output)
        seconds = time.monotonic() - began
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    finally:
        descendants.end()
    while data := _read_now(printed):
        output.add(data)
    error = error or _explain(status, output.relative(_read_now(report).decode(errors="replace")))
    return {"output": output.text(), "error": error, "seconds": seconds}


def _start(order: Order, driver: socket.socket, sandbox: Sandbox) -> tuple[int, int, int]:
    """The script's process, the pipe of its output, and the pipe on which it names an exception."""
    (printed, stdout), (report, reporter), (faults, fault) = os.pipe(), os.pipe(), os.pipe()

    def begin() -> None:
        try:
            driver.close()
            os.setsid()
            os.dup2(stdout, 1)
            os.dup2(stdout, 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            sandbox.enter(order)
        except Exception as problem:
            os.write(fault, f"the sandbox failed: {problem}".encode(errors="replace"))
            return
        # Closed before the script starts, so that it cannot pass its own failure off as ours.
        for descriptor in (printed, stdout, report, faults, fault):
            os.close(descriptor)
        sandbox.run(order, reporter)

    pid = fork(begin)
    for descriptor in (stdout, reporter, fault):
        os.close(descriptor)
    if problem := os.read(faults, 2**16):
        raise OSError(problem.decode())
    os.set_blocking(printed, False)
    os.set_blocking(report, False)
    return pid, printed, report


def _watch(
    pid: int, order: Order, driver: socket.socket, descendants: Descendants, printed: int, output: Output
) -> tuple[int, str]:
    """Wait for the script's exit status, or for a reason to end it."""
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    poll = select.poll()
    for descriptor in (driver.fileno(), printed, woken):
        poll.register(descriptor, select.POLLIN)
    deadline, next_check = time.monotonic() + order.timeout, time.monotonic() + _MEMORY_INTERVAL
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        now = time.monotonic()
        if ended == pid:
            return status, ""
        if now >= deadline:
            return 0, f"Timed out after {round(order.timeout, 1):g} s"
        if now >= next_check:
            if descendants.hold_more_than(order.memory):
                return 0, f"Out of memory: over the limit of {_size(order.memory)}"
            # Measuring a large process is slow, and must not take its core from it.
            next_check = now + max(_MEMORY_INTERVAL, 10 * (time.monotonic() - now))
        for descriptor, _ in poll.poll(0 if ended else 1000 * (min(deadline, next_check) - now)):
            if descriptor == driver.fileno():
                return 0, _CANCELLED
            data = os.read(descriptor, 2**16)
            if not data:
                poll.unregister(descriptor)
            elif descriptor == printed:
                output.add(data)


def _read_now(descriptor: int) -> bytes:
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
