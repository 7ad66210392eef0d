"""A scratch copy of the repository. Making one is slow, so it is put back in order after each use."""

import os
import shutil
import stat
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from aide_tree.interpreter.warm.workspace import remove

# Paths are plain text here: this runs on every file for every candidate, and pathlib is slow.
# ruff: noqa: PTH101, PTH102, PTH116, PTH208

# By name: for a file, when it last changed, which no program can forge; for a folder, its own Stamps.
Stamps = dict[str, Any]


class Scratch:
    def __init__(self, snapshot: Path, folder: Path) -> None:
        self.folder, self._snapshot = folder, snapshot
        self._outputs: Collection[str] | None = None
        self._stamps: Stamps = self._copy("")

    def protect(self, outputs: Collection[str]) -> None:
        """From now on, every file but these is read-only."""
        self._outputs = outputs
        pending = [("", self._stamps)]
        for folder, stamps in pending:
            for name, stamp in stamps.items():
                if isinstance(stamp, dict):
                    pending.append((f"{folder}{name}/", stamp))
                else:
                    stamps[name] = self._seal(folder + name)

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Unchanged ones too, so that `make` rebuilds for the baseline what it will for a candidate."""
        for name, content in contents.items():
            path = self.folder / name
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
            path.write_bytes(content)
            stamps = self._stamps
            for part in name.split("/")[:-1]:
                stamps = stamps[part]
            stamps[path.name] = self._seal(name)

    def restore(self) -> list[str]:
        """Remove what is new, and put back what was changed or removed. Returns the names of the latter."""
        changed: list[str] = []
        self._sweep("", self._stamps, changed)
        return changed

    def _sweep(self, folder: str, stamps: Stamps, changed: list[str]) -> None:
        path, intact = f"{self.folder}/{folder}", set()
        if os.stat(path).st_mode & 0o700 != 0o700:
            os.chmod(path, 0o755)
        descriptor = os.open(path, os.O_RDONLY)
        try:
            for name in os.listdir(descriptor):
                status, stamp = os.lstat(name, dir_fd=descriptor), stamps.get(name)
                if status.st_ctime_ns == stamp:
                    intact.add(name)
                elif not stat.S_ISDIR(status.st_mode):
                    os.unlink(name, dir_fd=descriptor)
                elif isinstance(stamp, dict):
                    intact.add(name)
                    self._sweep(f"{folder}{name}/", stamp, changed)
                else:
                    remove(Path(path, name))
        finally:
            os.close(descriptor)
        for name in stamps.keys() - intact:
            changed.append(folder + name)
            stamps[name] = self._copy(folder + name)

    def _copy(self, name: str) -> Any:
        source, target = f"{self._snapshot}/{name}", f"{self.folder}/{name}"
        if stat.S_ISDIR(os.lstat(source).st_mode):
            os.mkdir(target)
            return {entry: self._copy(f"{name}/{entry}".lstrip("/")) for entry in os.listdir(source)}
        shutil.copy2(source, target, follow_symlinks=False)
        return self._seal(name)

    def _seal(self, name: str) -> int:
        path = f"{self.folder}/{name}"
        if (
            self._outputs is not None
            and name not in self._outputs
            and stat.S_ISREG(mode := os.lstat(path).st_mode)
        ):
            os.chmod(path, mode & ~0o222)
        return os.lstat(path).st_ctime_ns
