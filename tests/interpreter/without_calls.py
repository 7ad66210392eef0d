"""without_calls.py NUMBER... -- COMMAND: run on what looks like a host that forbids these system calls."""

import ctypes
import errno
import os
import struct
import sys

split = sys.argv.index("--")
program = [(0x20, 0, 0, 0)]
for number in sys.argv[1:split]:
    program += [(0x15, 0, 1, int(number)), (0x06, 0, 0, 0x50000 | errno.EPERM)]
program += [(0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
libc = ctypes.CDLL(None)
assert libc.prctl(38, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
assert libc.prctl(22, ctypes.c_long(2), struct.pack("HP", len(program), ctypes.addressof(code))) == 0
os.execv(sys.argv[split + 1], sys.argv[split + 1 :])
