"""Which paths a script may read. Every sandbox enforces this one answer."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Iterable, Iterator

# Paths are plain text here: this runs for every job, and pathlib would be most of its cost.
# ruff: noqa: PTH110, PTH111, PTH114, PTH115, PTH117, PTH118, PTH120, PTH207

_SYSTEM = """
    /bin /sbin /lib /lib32 /lib64 /sys /nix/store /gnu/store /opt/cuda /opt/rocm /opt/intel /opt/nvidia
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share /usr/local
    /etc/ld.so.cache /etc/alternatives /etc/passwd /etc/group /etc/nsswitch.conf /etc/localtime
    /etc/hosts /etc/resolv.conf /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs
    /etc/pki/tls/cert.pem /etc/pki/ca-trust /etc/fonts /etc/mime.types /etc/OpenCL /etc/python3*
    /etc/matplotlibrc /etc/os-release
"""
_MACOS = (
    "/System/Library /System/Cryptexes /System/Volumes/Preboot /Library/Apple /var/db/timezone /opt/homebrew"
)
_DEVICES = """
    /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/nvidia* /dev/dri /dev/kfd /dev/dxg
"""
# Not the whole prefix, which may be a project's folder or the home folder.
_IN_A_PYTHON_PREFIX = ("bin", "lib", "lib64", "include", "share", "ssl", "pyvenv.cfg", "Python", "Resources")


class Paths:
    """Real paths, and the links on the way to them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.links: dict[str, str] = {}
        self.real = {self._resolve(path) for path in paths if os.path.exists(path)}

    def _resolve(self, path: str) -> str:
        real = "/"
        for part in path.split("/"):
            real = os.path.normpath(os.path.join(real, part))
            if os.path.islink(real):
                self.links[real] = os.readlink(real)
                real = self._resolve(os.path.join(os.path.dirname(real), self.links[real]))
        return real


def installation(project: str) -> Paths:
    """Python, its packages and the system's libraries."""
    prefixes = {sys.prefix, sys.base_prefix}
    python = [sys.executable, *(f"{prefix}/{name}" for prefix in prefixes for name in _IN_A_PYTHON_PREFIX)]
    searched = [
        *sys.path,
        *(p for name in ("LD_LIBRARY_PATH", "CUDA_HOME") for p in os.getenv(name, "").split(":")),
    ]
    # A search path often names the project or the home folder, which hold far more than code.
    personal = {
        folder for path in (project, os.path.expanduser("~")) for folder in lineage(os.path.realpath(path))
    }
    libraries = [path for path in searched if os.path.isabs(path) and os.path.realpath(path) not in personal]
    return Paths([*_expand(_SYSTEM), *_expand(_MACOS), *python, *libraries])


def devices() -> list[str]:
    return _expand(_DEVICES)


class Access:
    """For any path, the nearest rule at or above it decides. Of two rules for one path, a grant wins."""

    def __init__(self, installed: Paths, granted: Paths, hidden: Iterable[str]) -> None:
        self.links = {**installed.links, **granted.links}
        self.rules: dict[
            str, bool
        ] = {}  # Readable or not, outermost first, each the opposite of the one above.
        wanted = {
            **dict.fromkeys(installed.real, True),
            **dict.fromkeys(hidden, False),
            **dict.fromkeys(granted.real, True),
        }
        for path in sorted(wanted):
            if wanted[path] != self.readable(path):
                self.rules[path] = wanted[path]

    def readable(self, path: str) -> bool:
        return next((self.rules[folder] for folder in lineage(path) if folder in self.rules), False)

    def holes(self) -> list[str]:
        """The hidden paths inside readable trees."""
        return [path for path, readable in self.rules.items() if not readable]


def lineage(path: str) -> Iterator[str]:
    """The path and every folder above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield "/"


def _expand(patterns: str) -> list[str]:
    return [path for pattern in patterns.split() for path in glob.glob(pattern)]
