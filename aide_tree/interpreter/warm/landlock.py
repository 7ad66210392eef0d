"""Landlock: the kernel refuses every path that was not granted. It needs no privilege."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from .access import Access, lineage
from .system import call

# ruff: noqa: PTH112, PTH120

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, READ_FILE, LIST, _REMOVE_FILE, _MAKE_FILE = (1 << bit for bit in (0, 1, 2, 3, 5, 8))
_TRUNCATE, _DEVICE_IOCTL, _CONNECT = 1 << 14, 1 << 15, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | READ_FILE | _TRUNCATE | _DEVICE_IOCTL | _CONNECT

# The first version that controls each thing.
TRUNCATION, SIGNALS, UNIX_SOCKETS = 3, 6, 9
_RIGHTS_BY_VERSION = {1: 13, 2: 14, TRUNCATION: 15, 5: 16, UNIX_SOCKETS: 17}

READ = _EXECUTE | READ_FILE | LIST
EDIT = READ | _WRITE_FILE | _TRUNCATE | _DEVICE_IOCTL
UNLISTED_FILES = READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_FILE | _REMOVE_FILE
EVERYTHING = -1


def version() -> int:
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def readable(access: Access) -> Iterator[tuple[str, int]]:
    """Landlock cannot take back part of a grant, so a tree with a hole in it is granted piece by piece."""
    above_holes = {folder for hole in access.holes() for folder in lineage(os.path.dirname(hole))}
    pending = [path for path, readable in access.rules.items() if readable]
    for path in pending:
        if path in above_holes and os.path.isdir(path):
            yield path, LIST  # Imports need it.
            with suppress(PermissionError):
                pending += [entry.path for entry in os.scandir(path) if entry.path not in access.rules]
        else:
            yield path, READ


def restrict(version: int, grants: Iterable[tuple[str, int]]) -> None:
    handled = (1 << max(count for first, count in _RIGHTS_BY_VERSION.items() if first <= version)) - 1
    scopes = 0b11 if version >= SIGNALS else 0  # Abstract sockets and signals stay within the job.
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in grants:
        try:
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except (FileNotFoundError, PermissionError):
            continue
        kind = os.fstat(target).st_mode
        if not stat.S_ISLNK(kind):
            allowed = rights & handled & (EVERYTHING if stat.S_ISDIR(kind) else _FOR_FILES)
            call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, target), 0)
        os.close(target)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
