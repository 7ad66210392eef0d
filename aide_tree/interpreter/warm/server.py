"""The warm parent: imports the libraries once, then forks a keeper for each worker. It never computes."""

from __future__ import annotations

import fcntl
import json
import os
import platform
import signal
import socket
import sys
from dataclasses import asdict

from . import CALL_SIZE, Isolation, keeper, packages
from .sandbox import Sandbox
from .system import fork

# With this, an import that asks torch for a GPU does not start CUDA, which no fork could then use.
# Scripts go without it, because it says yes even where the driver is too old for torch.
_ASK_WITHOUT_CUDA = "PYTORCH_NVML_BASED_CUDA_CHECK"


def main(descriptor: str, settings_json: str) -> None:
    _reset_signals()
    # Standard input closes when the driver dies. SIGIO then ends us, even in the middle of an import.
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)

    settings = json.loads(settings_json)
    driver = socket.socket(fileno=int(descriptor))
    driver.set_inheritable(False)
    sandbox = Sandbox(Isolation(**settings["allowed"]), settings["project"])
    found = {
        "isolation": asdict(sandbox.isolation),
        "python": platform.python_version(),
        "packages": packages.installed(),
    }
    driver.sendall(json.dumps(found).encode() + b"\n")

    # On macOS a fork is not safe after these imports.
    preload = packages.preload if settings["preload"] and sys.platform == "linux" else lambda modules: None
    os.environ[_ASK_WITHOUT_CUDA] = "1"
    preload(["numpy.random", *settings["ahead"]])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the keepers.

    def keep(line: socket.socket) -> None:
        driver.close()
        os.environ.pop(_ASK_WITHOUT_CUDA, None)
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        sandbox.prepare(lambda: keeper.keep(line, sandbox))

    while True:
        modules, descriptors, _, _ = socket.recv_fds(driver, CALL_SIZE, 1)
        if not descriptors:
            os._exit(0)
        with socket.socket(fileno=descriptors[0]) as line:
            line.set_inheritable(False)
            preload(modules.decode().split())
            fork(keep, line)


def _reset_signals() -> None:
    """Whatever the driver's thread blocked or ignored, as under nohup, would be handed down to scripts."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (
        signal.SIGINT,
        signal.SIGHUP,
        signal.SIGQUIT,
        signal.SIGTERM,
        signal.SIGIO,
        signal.SIGCHLD,
    ):
        signal.signal(number, signal.SIG_DFL)
