"""Unpacking the archives in a data folder, so that what they hold is treated like any other file."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from aide_tree.errors import InputError
from aide_tree.tasks.dataset.folder import Listing

MAX_GROWTH = 200  # Tables shrink about tenfold, so more than this is no real data set.
ALWAYS_ALLOWED = 1 << 28
_ZIP = (".zip", ".npz")
_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def unpack(listing: Listing, into: Path) -> Listing:
    """The listing with each archive replaced by its files. A file that is already there wins."""
    archives = {name: path for name, path in listing.items() if name.lower().endswith((*_ZIP, ".gz", *_TAR))}
    unpacked = {name: path for name, path in listing.items() if name not in archives}
    for name, path in archives.items():
        room = max(ALWAYS_ALLOWED, MAX_GROWTH * path.stat().st_size)
        try:
            for member, content in _members(PurePosixPath(name).name, path):
                inside = PurePosixPath(name).parent / member
                # This also skips ".." and absolute paths.
                if str(inside) in unpacked or any(part.startswith((".", "/", "__")) for part in inside.parts):
                    continue
                copy = unpacked[str(inside)] = into / inside
                copy.parent.mkdir(parents=True, exist_ok=True)
                with copy.open("wb") as file:
                    while chunk := content.read(1 << 20):
                        if (room := room - file.write(chunk)) < 0:
                            raise OSError(f"it grows more than {MAX_GROWTH}-fold; unpack it yourself")
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error) as problem:
            raise InputError(f"Cannot unpack {name}: {str(problem).splitlines()[0]}") from None
    return unpacked


def _members(name: str, path: Path) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    if name.lower().endswith(_ZIP):
        with zipfile.ZipFile(path) as zipped:
            yield from ((file.filename, zipped.open(file)) for file in zipped.infolist() if not file.is_dir())
    elif name.lower().endswith(_TAR):
        with tarfile.open(path) as tar:
            for file in tar:
                if file.isfile() and (content := tar.extractfile(file)):
                    yield file.name, content
    else:
        with gzip.open(path) as single:
            yield name[:-3], single
