"""A job's folder: made before it, searched for results after it, and removed.

The last two run when all of the job's processes are dead, so nothing changes under them.
"""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from . import Order

_DEEPEST_RESULT = 32


def create(order: Order) -> None:
    Path(order.folder).mkdir(0o700, parents=True)
    Path(order.tmp).mkdir()
    Path(order.cwd, "working").mkdir(parents=True)
    for name in (*order.files, *order.inputs):
        Path(order.cwd, name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in order.files.items():
        Path(order.cwd, name).write_bytes(text.encode(errors="replace"))
    for name, source in order.inputs.items():
        Path(order.cwd, name).symlink_to(Path(source).resolve(strict=True))
    for name, source in order.lent.items():
        with suppress(OSError):  # The script can download what is missing.
            _lend(Path(source).resolve(), Path(order.tmp, name))


def collect(order: Order, results: Path) -> None:
    results.mkdir(parents=True, exist_ok=True)
    if _open_folder(Path(order.folder)) and _open_folder(Path(order.cwd)):
        _move_plain_files(Path(order.cwd, "working"), results, _DEEPEST_RESULT)


def remove(folder: Path) -> None:
    """Subfolders move to the top before they are emptied, so that no depth is too much."""
    pending = [folder] if _open_folder(folder) else []
    for current in pending:
        for entry in list(current.iterdir()):
            if _open_folder(entry):
                pending.append(entry.rename(folder / os.urandom(8).hex()))
            else:
                entry.unlink()
    for current in reversed(pending):
        current.rmdir()


def _lend(source: Path, target: Path) -> None:
    """Folders that the script can add to, and links in place of files, but for refs, which get rewritten."""
    target.parent.mkdir(parents=True, exist_ok=True)
    plain = not source.is_symlink()  # A link is left for the script to follow, inside its sandbox.
    if plain and source.is_dir():
        for entry in source.iterdir():
            _lend(entry, target / entry.name)
    elif plain and source.parent.name == "refs":
        shutil.copyfile(source, target)
    else:
        target.symlink_to(source)


def _move_plain_files(source: Path, target: Path, depth: int) -> None:
    if not (depth and _open_folder(source)):
        return
    for entry in list(source.iterdir()):
        if max(len(bytes(entry)), len(bytes(target / entry.name))) >= os.pathconf("/", "PC_PATH_MAX"):
            continue
        status = entry.lstat()
        # A file with a second name may be one that the script was never meant to read.
        if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
            entry.chmod(0o644)
            target.mkdir(parents=True, exist_ok=True)
            shutil.move(entry, target / entry.name)
        else:
            _move_plain_files(entry, target / entry.name, depth - 1)


def _open_folder(path: Path) -> bool:
    """Whether it is a real folder and no link. If so, undo whatever the script did to its mode."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(path.lstat().st_mode):
            path.chmod(0o700)
            return True
    return False
