"""The user's working tree as it stood at the start. It is only ever read."""

import hashlib
import os
import re
import shutil
import stat
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from aide_tree.config import Config
from aide_tree.errors import InputError, did_you_mean, some
from aide_tree.files import SECRET_NAME, decode
from aide_tree.tasks.repo.git import Git
from aide_tree.tree import Files

LARGE_FILE = 8 * 2**20  # Larger files are linked, not copied,
LARGE_FOLDER = 2000, 64 * 2**20  # and so are untracked folders with more files or bytes.
MOST_EDITABLE = 2**20  # Bytes. Every node holds them all.
_LEFT_OUT = re.compile(r"\.git|__pycache__|\.env(rc|\.(?!example$|sample$|template$).+)?")
_UNSTEADY = re.compile(r"(^|/)\.|\.(log|out)$")  # Untracked files that tools and shells write all the time.


class Checkout:
    def __init__(self, config: Config, workspace: Path) -> None:
        self.root = Path(config.repo.path or "").expanduser().resolve()
        if not self.root.is_dir():
            raise InputError(f"repo.path must be a folder, and {config.repo.path!r} is not.")
        workspace.mkdir(parents=True, exist_ok=True)
        workspace.chmod(0o700)  # It may lie in /tmp, and the project may be private.
        self.git = Git(self.root, workspace)
        ours = [Path(path).expanduser().resolve() for path in (config.log_dir, config.workspace_dir)]
        if self.root in ours:
            raise InputError("log_dir and workspace_dir cannot be repo.path itself. Name a folder in it.")
        self._ours = [os.path.relpath(path, self.root) for path in ours if path.is_relative_to(self.root)]
        self._tracked = _with_folders(self.git.tracked())
        self._original = self._read_editable(config.repo.files)
        self.files: Files = {name: _text(content) for name, content in self._original.items()}
        self.context = {
            name: text
            for name in self._matching("repo.context", config.repo.context)
            if name not in self.files and (text := decode(_start_of(self.root / name)))
        }
        self.snapshot = workspace.resolve() / "snapshot"
        self.linked: list[Path] = []  # What the snapshot leads to, outside itself.
        self.withheld: list[Path] = []
        self.caches: set[str] = set()
        self.digests: dict[str, str] = {}
        self._entered = _with_folders([*self.files, *self._ours])
        self._take("")

    def content(self, name: str, text: str) -> bytes:
        """An editable file's text, with the line ends and the byte order mark that the file had."""
        original = self._original[name]
        if text == self.files[name]:
            return original
        content = text.encode(errors="replace")
        if 2 * original.count(b"\r\n") > original.count(b"\n"):
            content = re.sub(rb"\r?\n", b"\r\n", content)
        return BOM_UTF8 * original.startswith(BOM_UTF8) + content

    def _matching(self, key: str, patterns: list[str]) -> Iterator[str]:
        for pattern in patterns:
            if not Path(os.path.normpath(self.root / pattern)).is_relative_to(self.root):
                raise InputError(f"{key}: {pattern!r} lies outside repo.path.")
            names = [name for name in self.git.matching(pattern or ".") if self._is_plain_file(name)]
            # These go to the model, the journal and the branch. One that is committed is no secret.
            names = [
                name
                for name in names
                if name in self._tracked
                or name == os.path.normpath(pattern)
                or not SECRET_NAME.search(name.rpartition("/")[2])
            ]
            if not names:
                raise InputError(
                    f"{key}: no file in {self.root} matches {pattern!r}. Links, .env and files that Git "
                    f"ignores do not count.{did_you_mean(pattern, sorted(self._tracked)[:2000])}"
                )
            yield from names

    def _is_plain_file(self, name: str) -> bool:
        path = self.root / name
        return (
            path.is_file()
            and path.resolve() == path
            and not any(map(self._is_private, _with_folders([name])))
        )

    def _is_private(self, name: str) -> bool:
        ours = any(name == folder or name.startswith(f"{folder}/") for folder in self._ours)
        return bool(_LEFT_OUT.fullmatch(name.rpartition("/")[2])) or (ours and name not in self._tracked)

    def _read_editable(self, patterns: list[str]) -> dict[str, bytes]:
        found, size = {}, 0
        for name in dict.fromkeys(self._matching("repo.files", patterns)):
            if b"\0" in (content := _start_of(self.root / name)):
                continue
            if (size := size + len(content)) > MOST_EDITABLE:
                raise InputError("repo.files matches over 1 MB of text. Name the files that matter most.")
            if content.decode(errors="replace").encode() != content:
                raise InputError(f"repo.files: {name!r} is not UTF-8. Save it as that, or leave it out.")
            found[name] = content
        if not found:
            raise InputError(f"repo.files: {some(patterns)} matches no UTF-8 text file.")
        return found

    def _take(self, folder: str) -> None:
        (self.snapshot / folder).mkdir(parents=True)
        for path in (self.root / folder).iterdir():
            name = f"{folder}{path.name}"
            if self._is_private(name):
                self.withheld += [path] * (path.name != "__pycache__")
                continue
            status, target = path.lstat(), self.snapshot / name
            if stat.S_ISLNK(status.st_mode):
                if (real := Path(os.path.realpath(path))).is_relative_to(self.root):
                    target.symlink_to(os.path.relpath(real, path.parent))
                elif not (self.root.is_relative_to(real) or Path.home().is_relative_to(real)):
                    self._link(real, target)
            elif not os.access(path, os.R_OK):
                continue
            elif stat.S_ISDIR(status.st_mode):
                if name in self._tracked or name in self._entered or not _is_bulk(path):
                    self._take(f"{name}/")
                else:
                    self._link(path, target)
            elif status.st_size > LARGE_FILE:
                self._link(path, target)
                self.digests[name] = f"{status.st_size} {status.st_mtime_ns}"
            elif stat.S_ISREG(status.st_mode):
                shutil.copy2(path, target)
                known = name in self._tracked or name in self.files
                if not known and "cache" in name.lower():
                    self.caches.add(name)
                elif known or not _UNSTEADY.search(name):
                    self.digests[name] = hashlib.sha256(target.read_bytes()).hexdigest()[:16]

    def _link(self, real: Path, target: Path) -> None:
        target.symlink_to(real)
        self.linked.append(real)
        self.withheld += [path for path in real.glob(".*") if _LEFT_OUT.fullmatch(path.name)]


def _is_bulk(folder: Path) -> bool:
    """Installed packages, or too much to copy."""
    if any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
        return True
    size = 0
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return any(
        count > LARGE_FOLDER[0] or (size := size + path.lstat().st_size) > LARGE_FOLDER[1]
        for count, path in enumerate(paths, 1)
    )


def _with_folders(names: list[str]) -> set[str]:
    parents = {name.rpartition("/")[0] for name in names}
    return {*names, *parents, *(str(up) for name in parents for up in PurePosixPath(name).parents)}


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MOST_EDITABLE + 1)


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig").replace("\r\n", "\n")
