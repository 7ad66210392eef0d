"""Naming inputs by their content, and moving files between machines in pieces."""

import errno
import hashlib
import os
import shutil
import stat
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

BATCH_BYTES = 8 * 2**20
_LEAST_COST = 2**14  # Of a piece, so that a batch of tiny files is not slow to write.
_SETTLED_SECONDS = 1  # A file's times may not show a second change that comes sooner.

Piece = tuple[str, int, bytes]  # A file's name, an offset in it, and what is there.
Entry = tuple[str, Literal["file", "link", "folder"], str]  # With its digest, its target, or nothing.


class Input(NamedTuple):
    """A file or a folder."""

    path: Path
    key: str  # Changes with any name or byte in it.
    entries: list[Entry]  # By their paths from its parent.


class Catalogue:
    """The driver's view of its inputs. A file is read again only once it may have changed."""

    def __init__(self, hidden: Collection[str]) -> None:
        self._hidden = hidden
        self._digests: dict[str, tuple[tuple[int, ...], str]] = {}
        self._locks: dict[Path, threading.Lock] = {}

    def describe(self, path: Path) -> Input:
        path = path.resolve(strict=True)
        with self._locks.setdefault(path, threading.Lock()):
            entries = sorted(self._walk(str(path), path.name))
        return Input(path, hashlib.sha256(ascii(entries).encode()).hexdigest()[:32], entries)

    def digest(self, path: str) -> str:
        status = os.stat(path)  # noqa: PTH116
        marks = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if (known := self._digests.get(path)) and known[0] == marks:
            return known[1]
        settled = time.time() - status.st_ctime > _SETTLED_SECONDS
        with open(path, "rb") as file:  # noqa: PTH123
            digest = hashlib.file_digest(file, "sha256").hexdigest() + "x" * bool(status.st_mode & 0o100)
        if settled:
            self._digests[path] = marks, digest
        return digest

    def _walk(self, path: str, name: str) -> Iterator[Entry]:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):  # Never followed here: it may lead to what the sandbox would refuse.
            yield name, "link", os.readlink(path)  # noqa: PTH115
        elif stat.S_ISREG(mode):
            yield name, "file", self.digest(path)
        elif stat.S_ISDIR(mode):
            yield name, "folder", ""
            for inner in os.listdir(path):  # noqa: PTH208
                if f"{path}/{inner}" not in self._hidden:
                    yield from self._walk(f"{path}/{inner}", f"{name}/{inner}")


def pack(files: Iterable[tuple[str, Path, int]]) -> Iterator[list[Piece]]:
    """Each file under a name and from an offset, in batches that are small enough to hold and to send."""
    batch: list[Piece] = []
    room = BATCH_BYTES
    for name, path, offset in files:
        more = True
        while more:
            with path.open("rb") as file:
                file.seek(offset)
                data = file.read(room)
            batch.append((name, offset, data))
            more, offset, room = len(data) == room, offset + len(data), room - max(len(data), _LEAST_COST)
            if room <= 0:
                yield batch
                batch, room = [], BATCH_BYTES
    if batch:
        yield batch


def unpack(batch: Iterable[Piece], folder: Path) -> None:
    """A piece that arrives twice does no harm."""
    for name, offset, data in batch:
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(os.open(folder / name, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:  # noqa: PTH123
                file.seek(offset)
                file.write(data)
        except OSError as problem:
            if problem.errno != errno.ENAMETOOLONG:  # A script's doing, which must not end the run.
                raise


def assemble(entries: Iterable[Entry], blobs: Path, folder: Path) -> None:
    """Build an input from files that are named by their digests. It appears whole or not at all."""
    partial = folder.with_name(os.urandom(8).hex())
    partial.mkdir(parents=True)
    for name, kind, content in entries:
        if kind == "folder":
            (partial / name).mkdir()
        elif kind == "link":
            (partial / name).symlink_to(content)
        else:
            try:
                (partial / name).hardlink_to(blobs / content)
            except OSError:  # A file can have only so many names.
                shutil.copyfile(blobs / content, partial / name)
            (partial / name).chmod(0o755 if content.endswith("x") else 0o644)
    partial.rename(folder)
