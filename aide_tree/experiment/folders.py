"""Where a run finds its data, keeps its results and does its work."""

import importlib
import os
import re
import shlex
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path

from filelock import FileLock, Timeout

from aide_tree.config import Config
from aide_tree.errors import InputError, did_you_mean

EXAMPLES = "example_tasks"


def examples_folder() -> Path:
    return Path(str(resources.files(f"aide_tree.{EXAMPLES}")))


def find(key: str, typed: str) -> str:
    """The absolute path of a file or folder. `example_tasks/...` is also looked for in the package."""
    path = Path(typed).expanduser()
    places = [path]
    if path.parts[:1] == (EXAMPLES,):
        places.append(examples_folder().joinpath(*path.parts[1:]))
    if path.parts == (EXAMPLES, "digits"):
        places.append(_digits())
    for place in places:
        if place.exists():
            return str(place.absolute())
    near = [other.name for place in places if place.parent.is_dir() for other in place.parent.iterdir()]
    raise InputError(f"{key}: there is no file or folder {typed!r}.{did_you_mean(path.name, near)}")


def _digits() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aide-tree", "digits")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            importlib.import_module(f"aide_tree.{EXAMPLES}.digits").write(folder)
    return folder


def new_run_folder(log_dir: Path, name: str) -> Path:
    """Numbers rise, and differ even for runs that start at the same moment."""
    slug = re.sub(r"[^\w.]+", "-", name).strip("-.")[:50] or "run"
    try:
        log_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(log_dir / ".lock"):
            taken = [int(match[1]) for path in log_dir.iterdir() if (match := re.match(r"(\d+)-", path.name))]
            folder = log_dir / f"{max(taken, default=-1) + 1}-{slug}"
            folder.mkdir()
    except OSError as problem:
        raise InputError(f"log_dir: cannot make a folder in {log_dir}: {problem.strerror}.") from None
    return folder


@contextmanager
def claimed(run: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so a killed run can resume and a live one cannot."""
    try:
        lock = FileLock(run / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{run} is still running. Stop it first, or wait for it to end.") from None
    with lock:
        yield


@contextmanager
def workspace_in(root: Path) -> Iterator[Path]:
    """A scratch folder for one start of one run. Those that killed runs left behind are cleared away."""
    for stale in {
        path.with_suffix(".lock")
        for path in root.glob("aide-*")
        if re.fullmatch(r"aide-[\da-f]{12}", path.stem)
    }:
        with suppress(OSError), FileLock(stale, timeout=0):
            _remove(stale)
    mark = root / f"aide-{uuid.uuid4().hex[:12]}.lock"
    try:
        lock = FileLock(mark).acquire()
    except OSError as problem:
        raise InputError(f"workspace_dir: cannot write to {root}: {problem.strerror}.") from None
    with lock:
        try:
            mark.with_suffix("").mkdir(mode=0o700)  # It holds the user's data, perhaps in a shared folder.
            yield mark.with_suffix("")
        finally:
            _remove(mark)


def full_disk(problem: Exception, config: Config, run: Path | None) -> InputError:
    rooms = [
        f"{key} has {shutil.disk_usage(folder).free // 10**6:,} MB free"
        for key, folder in (("log_dir", config.log_dir), ("workspace_dir", config.workspace_dir))
        if Path(folder).exists()
    ]
    onward = f"go on with: aide resume {shlex.quote(str(run))}" if run else "start again."
    return InputError(
        f"The disk is full ({'; '.join([str(problem).rstrip('.'), *rooms])}). Make room, then {onward}"
    )


def _remove(mark: Path) -> None:
    shutil.rmtree(mark.with_suffix(""), ignore_errors=True)
    mark.unlink(missing_ok=True)
