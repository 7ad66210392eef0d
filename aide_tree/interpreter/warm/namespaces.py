"""Namespaces: the script gets a file system, a process table and a network that hold nothing else."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import socket
import struct
from collections.abc import Callable

from .access import Access, lineage
from .system import call, fork

# ruff: noqa: PTH103, PTH110, PTH112, PTH115, PTH120, PTH123, PTH211

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = (1 << bit for bit in (17, 27, 28, 29, 30))
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE, _FOLLOW_HOST = (1 << bit for bit in (0, 5, 12, 14, 18, 19))
_NO_SUID_DEV_EXEC = 0b1110
_DETACH = 2
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41, "ppc64le": 203}
# The new root is put together here: it exists on every host, and nothing is taken from beneath it.
_STAGE = "/proc"
_DEVICE_LINKS = {"/dev/fd": "", "/dev/stdin": "/0", "/dev/stdout": "/1", "/dev/stderr": "/2"}


def fork_as_process_one(function: Callable[[], None]) -> int:
    """Run it at the top of a new process table. The others in there cannot end it, and die when it does."""
    user, group = os.geteuid(), os.getegid()
    try:
        # Root does without a user namespace, in which it could not read other users' data.
        call("unshare", _NEW_PIDS)
    except PermissionError:
        call("unshare", _NEW_USERS | _NEW_PIDS)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)

    def begin() -> None:
        call("unshare", _NEW_MOUNTS)
        call("mount", None, "/", None, _RECURSIVE | _FOLLOW_HOST, None)
        call("mount", "proc", "/proc", "proc", _NO_SUID_DEV_EXEC, None)
        function()

    return fork(begin)


def enter(access: Access, writable: dict[str, str], devices: list[str], memory: int, network: bool) -> None:
    """`writable` maps the script's paths to the host's."""
    call("unshare", _NEW_MOUNTS | _NEW_IPC | (0 if network else _NEW_NETWORK))
    if not network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    call("mount", "tmpfs", _STAGE, "tmpfs", 0, "mode=755")

    sources, links = _layout(access, replaced=[*writable, "/dev/shm"])
    sources.update({**{device: device for device in devices}, **writable, "/dev/shm": None})
    for path in sorted(sources):
        _mount(sources[path], path, memory)
    links.update({path: f"/proc/self/fd{number}" for path, number in _DEVICE_LINKS.items()})
    for path, target in links.items():
        if not os.path.lexists(_STAGE + path):
            os.makedirs(os.path.dirname(_STAGE + path), exist_ok=True)
            os.symlink(target, _STAGE + path)
    os.makedirs(f"{_STAGE}/proc", exist_ok=True)
    call("mount", "proc", f"{_STAGE}/proc", "proc", _NO_SUID_DEV_EXEC, None)

    os.chdir(_STAGE)
    call("syscall", _PIVOT_ROOT[os.uname().machine], ".", ".")
    call("umount2", ".", _DETACH)
    os.chdir("/")
    own = f"/proc/{os.getpid()}"  # CUDA names its threads through it.
    call("mount", own, own, None, _BIND, None)
    _make_read_only(but={*writable, "/dev/shm", own})


def _layout(access: Access, replaced: list[str]) -> tuple[dict[str, str | None], dict[str, str]]:
    """What to mount on each path, with None for an empty folder, and the links to make."""
    sources: dict[str, str | None] = {path: path for path, readable in access.rules.items() if readable}
    links = dict(access.links)
    # A hole may be replaced, or not exist yet, so it is the folder around it that is covered and refilled.
    around = {next(filter(os.path.isdir, lineage(os.path.dirname(hole)))) for hole in access.holes()}
    for folder in filter(access.readable, around.union(replaced)):
        sources[folder] = None
        for entry in os.scandir(folder):
            if entry.is_symlink():
                links[entry.path] = os.readlink(entry)
            elif access.readable(entry.path):
                sources[entry.path] = entry.path
    return {path: source for path, source in sources.items() if "/proc" not in lineage(path)}, links


def _mount(source: str | None, path: str, memory: int) -> None:
    target = _STAGE + path
    if source is None or os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(source):
        return
    elif not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.close(os.open(target, os.O_CREAT))
    if source is None:
        call("mount", "tmpfs", target, "tmpfs", 0, f"mode=755,size={memory}")
    else:
        call("mount", source, target, None, _BIND | _RECURSIVE, None)


def _make_read_only(but: set[str]) -> None:
    """One mount at a time, because the call that does a whole tree is newer than many clusters."""
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = {line.split(b" ")[4] for line in table}
    for name in escaped:
        path = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), name))
        if path in but:
            continue
        try:
            locked = os.statvfs(path).f_flag & _NO_SUID_DEV_EXEC
            call("mount", None, path, None, _REMOUNT | _BIND | _READ_ONLY | locked, None)
        except OSError as problem:
            # These mean that it is covered by another mount, or is out of the script's reach too.
            if problem.errno not in (errno.ENOENT, errno.EINVAL, errno.EACCES):
                raise
