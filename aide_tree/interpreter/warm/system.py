"""Calls to the operating system that Python does not wrap, or not in every version."""

from __future__ import annotations

import ctypes
import os
import traceback
from collections.abc import Callable

PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Call into the C library. Text becomes a C string and -1 becomes an OSError."""
    converted = [
        os.fsencode(value)
        if isinstance(value, str)
        else ctypes.c_long(value)
        if isinstance(value, int)
        else value
        for value in arguments
    ]
    result: int = getattr(_libc, function)(*converted)
    if result == -1:
        code = ctypes.get_errno()
        words = [function, *(value for value in arguments if isinstance(value, str))]
        raise OSError(code, os.strerror(code), " ".join(words))
    return result


def prctl(option: int, value: int, pointer: object = 0) -> None:
    call("prctl", option, value, pointer, 0, 0)


def fork(function: Callable[..., object], *arguments: object) -> int:
    """Run the function in a child, which never returns into the caller's code."""
    pid = os.fork()
    if pid:
        return pid
    try:
        function(*arguments)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
