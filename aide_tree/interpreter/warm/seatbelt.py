"""macOS: each script is a new process under `sandbox-exec`. This has not been run on a Mac."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from . import Order, packages, script
from .access import Access

PROGRAM = "/usr/bin/sandbox-exec"
HERE = str(Path(__file__).parent)
_BASE = """
(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-data (literal "/"))
(allow file-read* file-write-data (subpath "/dev/fd") (regex #"^/dev/(null|zero|u?random)$"))
"""


def profile(access: Access, order: Order) -> str:
    """Later rules win, which suits ours: they come outermost first."""

    def subpath(path: str) -> str:
        return f"(subpath {json.dumps(path, ensure_ascii=False)})"

    lines = [_BASE]
    for path, readable in access.rules.items():
        lines.append(f"({'allow' if readable else 'deny'} file-read-data {subpath(path)})")
    lines.append(
        f"(allow file-read-data file-read* file-write* network* {subpath(order.cwd)} {subpath(order.tmp)})"
    )
    lines += [f"(allow file-read-data file-read* file-write* {subpath(path)})" for path in order.writable]
    if order.network:
        lines.append("(allow network* system-socket mach-lookup)")
    return "\n".join(lines)


def start(order: Order, reporter: int, wrapper: list[str]) -> NoReturn:
    saved = Path(order.tmp, "order.json")
    saved.write_text(json.dumps(vars(order)))
    os.set_inheritable(reporter, True)
    command = [*wrapper, sys.executable, HERE, "seatbelt", str(saved), str(reporter)]
    os.execv(command[0], command)


def main(saved: str, reporter: str) -> None:
    """The new process."""
    order = Order(**json.loads(Path(saved).read_text()))
    Path(saved).unlink()
    packages.preload(
        ["numpy.random", *{"torch"}.intersection(packages.wanted_by(order.files))]
    )  # To seed them.
    script.run(order, order.tmp, int(reporter))
