"""as_nobody.py FOLDER... -- COMMAND: run as an ordinary user who can reach these folders.

Python often lies in root's closed home. In a mount namespace of our own, an empty folder covers each closed
one, and only the named folders are put back.
"""

import ctypes
import os
import sys
from pathlib import Path

NOBODY, NEW_MOUNTS, BIND, RECURSIVE, PRIVATE = 65534, 1 << 17, 1 << 12, 1 << 14, 1 << 18
libc = ctypes.CDLL(None)


def mount(source, target, kind, flags):
    assert libc.mount(source, bytes(target), kind, ctypes.c_ulong(flags), None) == 0


split = sys.argv.index("--")
assert libc.unshare(NEW_MOUNTS) == 0
mount(None, b"/", None, RECURSIVE | PRIVATE)
os.umask(0o022)
held = {Path(name).resolve(): os.open(name, os.O_PATH) for name in sys.argv[1:split]}
for folder, descriptor in held.items():
    for parent in reversed(folder.parents):
        if parent.exists() and not parent.stat().st_mode & 1:
            mount(b"tmpfs", parent, b"tmpfs", 0)
    if not folder.exists():
        folder.mkdir(parents=True)
        mount(b"/proc/self/fd/%d" % descriptor, folder, None, BIND)
os.setgroups([])
os.setgid(NOBODY)
os.setuid(NOBODY)
os.execv(sys.argv[split + 1], sys.argv[split + 1 :])
