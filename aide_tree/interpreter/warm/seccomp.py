"""A filter on system calls, for what Landlock and namespaces leave open."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from typing import NamedTuple

from . import Isolation, landlock
from .system import PR_SET_SECCOMP, call, prctl

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each call's number on those two.
_NUMBERS: dict[str, tuple[int | None, int | None]] = {
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219), "io_uring_setup": (425, 425),
    "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195), "semget": (64, 190), "msgget": (68, 186),
    "mq_open": (240, 180), "prlimit": (302, 261), "kill": (62, 129),
    "truncate": (76, 45), "open": (2, None), "openat": (257, 56), "openat2": (437, 437),
    "seccomp": (317, 277),
}  # fmt: skip
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_X32 = 0x40000000
_ALL_BITS = 0xFFFFFFFF
_DO_NOTHING = 0  # The call reports success and is not made.
_ASK_KEEPER = 0x7FC00000
_SET_FILTER, _NEW_LISTENER = 1, 8


class Rule(NamedTuple):
    """The first rule that matches decides: an error number, or None to let the call through."""

    calls: str
    error: int | None
    when: tuple[tuple[int, int, int], ...] = ()  # An argument's index, a mask, and the value under it.


def rules(isolation: Isolation, network: bool) -> list[Rule]:
    found = [Rule("add_key request_key keyctl io_uring_setup", errno.ENOSYS)]
    if not network:
        families = [socket.AF_UNIX]
        if isolation.namespaces:
            families += [socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK]
        elif isolation.landlock < landlock.UNIX_SOCKETS:
            # The host's sockets cannot be told from the job's. Datagrams reach them with no connection.
            found += [Rule("connect", errno.EACCES), Rule("socket socketpair", errno.EACCES, ((1, 0xE, 2),))]
        found += [Rule("socket", None, ((0, _ALL_BITS, family),)) for family in families]
        found += [Rule("socket", errno.EACCES)]
    if isolation.namespaces:
        return found
    found += [
        # Landlock does not cover these, and an error would break every `shutil.copy`.
        Rule(" ".join(name for name in _NUMBERS if "chown" in name or "xattr" in name), _DO_NOTHING),
        Rule(" ".join(name for name in _NUMBERS if "chmod" in name), _ASK_KEEPER),
        Rule("seccomp", errno.EPERM, ((1, _NEW_LISTENER, _NEW_LISTENER),)),  # It could answer in its place.
        Rule("shmget shmat shmctl semget msgget mq_open", errno.ENOSYS),
        Rule("prlimit", None, ((0, _ALL_BITS, 0),)),
        Rule("prlimit", errno.EPERM),
    ]
    if isolation.landlock < landlock.SIGNALS:
        # Other processes cannot be told from the job's, except for "all" and the keeper.
        found += [Rule("kill", errno.EPERM, ((0, _ALL_BITS, pid & _ALL_BITS),)) for pid in (-1, os.getppid())]
    if isolation.landlock < landlock.TRUNCATION:
        found += [Rule("truncate", errno.EACCES), Rule("openat2", errno.ENOSYS)]
        for name, index in (("open", 1), ("openat", 2)):
            for mode in (os.O_RDONLY, os.O_ACCMODE):  # The two that ask for no right to write.
                found += [Rule(name, errno.EACCES, ((index, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC),))]
    return found


def name_of(number: int) -> str:
    column = list(_ARCHITECTURES).index(os.uname().machine)
    return next(name for name, numbers in _NUMBERS.items() if numbers[column] == number)


def install(rules: list[Rule]) -> int | None:
    """Returns the descriptor on which the keeper is asked, if any rule asks it."""
    machine = os.uname().machine
    if machine not in _ARCHITECTURES:
        return None
    column = list(_ARCHITECTURES).index(machine)
    unknown = (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    # Other calling conventions number the calls differently, so they are refused whole.
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURES[machine]), unknown]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32), unknown]
    for rule in rules:
        for name in rule.calls.split():
            if (number := _NUMBERS[name][column]) is None:
                continue
            tests = [(0, _ALL_BITS, number), *((16 + 8 * i, mask, value) for i, mask, value in rule.when)]
            for done, (offset, mask, value) in enumerate(tests, 1):
                to_next_rule = 3 * (len(tests) - done) + 1
                program += [(_LOAD, 0, 0, offset), (_AND, 0, 0, mask), (_IF_EQUAL, 0, to_next_rule, value)]
            verdicts = {None: _ALLOW, _ASK_KEEPER: _ASK_KEEPER}
            program += [(_RETURN, 0, 0, verdicts.get(rule.error, _FAIL | (rule.error or 0)))]
    program += [(_RETURN, 0, 0, _ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    whole = struct.pack("HP", len(program), ctypes.addressof(code))
    if all(rule.error != _ASK_KEEPER for rule in rules):
        prctl(PR_SET_SECCOMP, 2, whole)
        return None
    try:
        return call("syscall", _NUMBERS["seccomp"][column], _SET_FILTER, _NEW_LISTENER, whole)
    except OSError:  # A process can have one listener, and some container runtimes take it.
        return install(
            [one._replace(error=_DO_NOTHING) if one.error == _ASK_KEEPER else one for one in rules]
        )
