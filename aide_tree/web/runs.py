"""The runs in `log_dir`. Those started here are `aide` processes, so they outlive any page."""

import json
import mmap
import re
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from aide_tree import config
from aide_tree.errors import InputError
from aide_tree.experiment import folders
from aide_tree.tree import Journal
from aide_tree.tree.journal import FILE_NAME as JOURNAL
from aide_tree.web.access import Access

State = Literal["live", "stopped", "done"]
Data = str | list[tuple[str, bytes]]  # A path, or the names and contents of uploaded files.
LOG = "output.log"
_CUT_SHORT = ("interrupted", "model_error", "usage_limit")
_TAIL = 30_000


@dataclass
class Run:
    name: str
    log: Path
    folder: Path | None = None  # The command makes it once it has accepted the input.
    process: subprocess.Popen[bytes] | None = None

    @property
    def ours(self) -> bool:
        """Whether it is running as a child of this process."""
        return self.process is not None and self.process.poll() is None

    def stop(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGINT)

    def output(self) -> str:
        with suppress(FileNotFoundError), self.log.open("rb") as file:
            if file.seek(max(self.log.stat().st_size - _TAIL, 0)):
                file.readline()
            return file.read().decode(errors="replace")
        return ""

    def error(self) -> str:
        """The command's one line, if it refused its input."""
        refused = self.process and self.process.poll() == 2
        return self.output().rstrip().rpartition("\n")[2].removeprefix("error: ") if refused else ""


class Runs:
    def __init__(self, defaults: Mapping[str, Any]) -> None:
        self.config = config.load(defaults)
        self.log_dir = Path(self.config.log_dir).expanduser().absolute()
        self._own = self.log_dir / ".ui"
        self._defaults = {key: _word(value) for key, value in defaults.items()}
        self._started: dict[str, Run] = {}
        self._requested: dict[int, Run] = {}
        self._lock = threading.RLock()  # Each page has a thread of its own.

    def names(self) -> list[str]:
        """Newest first."""
        found = [path.parent.name for path in self.log_dir.glob(f"*/{JOURNAL}")]
        return sorted(found, key=lambda name: (len(name.partition("-")[0]), name), reverse=True)

    def find(self, name: str) -> Run | None:
        if (run := self._started.get(name)) and (not run.folder or run.folder.exists()):
            return run
        folder = self.log_dir / name
        return Run(name, folder / LOG, folder) if name in self.names() else None

    def state(self, name: str) -> State:
        if (run := self._started.get(name)) and (run.ours or not run.folder):
            return "live" if run.ours else "stopped"
        folder = run.folder if run and run.folder else self.log_dir / name
        if reason := _stop_reason(folder):
            return "stopped" if reason in _CUT_SHORT else "done"
        try:
            with suppress(OSError), self._lock, folders.claimed(folder):
                pass
        except InputError:
            return "live"
        return "stopped"

    def start(self, data: Data, settings: Mapping[str, str], access: Access) -> Run:
        request = hash((tuple(data), *settings.items(), access))
        with self._lock:  # A double click must not pay for two runs.
            run = self._requested.get(request)
            if not (run and run.ours and not run.folder):
                run = self._requested[request] = self._start(data, settings, access)
        return run

    def resume(self, run: Run, steps: int | None, access: Access) -> None:
        assert run.folder
        settings = access.settings(Journal.read(run.folder).config["agent"]["code"]["model"])
        settings |= {"agent.steps": str(steps)} if steps else {}
        with self._lock:
            if self.state(run.name) != "live":
                self._spawn(run, ["resume", str(run.folder)], settings, access)

    def close(self) -> None:
        children = {run.process for run in self._started.values() if run.process}
        for child in children:
            child.send_signal(signal.SIGINT)
        for child in children:
            child.wait()

    def _start(self, data: Data, settings: Mapping[str, str], access: Access) -> Run:
        if not data:
            raise InputError("Upload files, type the path of a folder, or pick an example.")
        stem = self.config.exp_name or Path(data if isinstance(data, str) else data[0][0]).stem
        # The random end is how the run's folder is known when it appears.
        name = "-".join([*re.findall(r"\w+", stem[:40]), secrets.token_hex(3)])
        run, upload = Run(name, self._own / f"{name}.log"), self._own / name
        try:
            data_dir = folders.find("data_dir", data) if isinstance(data, str) else _keep(data, upload)
            own = {"data_dir": data_dir, "exp_name": name, **access.settings()}
            self._spawn(run, [], {**self._defaults, **settings, **own}, access)
        except BaseException:
            shutil.rmtree(upload, ignore_errors=True)
            raise
        threading.Thread(target=self._follow, args=[run, upload]).start()
        return run

    def _spawn(self, run: Run, command: list[str], settings: Mapping[str, str], access: Access) -> None:
        words = [f"{key}={value}" for key, value in settings.items()]
        environment = access.environment() | {"PYTHONIOENCODING": "utf-8"}
        if any("\0" in text for text in (*words, access.key)):
            raise InputError("The form holds a NUL character. Type that text again.")
        self._own.mkdir(parents=True, exist_ok=True)
        with run.log.open("ab") as log:
            run.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "aide_tree", *command, *words],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,  # So that it gets one Ctrl-C, from `close`, and not two.
            )
        self._started[run.name] = run

    def _follow(self, run: Run, upload: Path) -> None:
        """Moves the log into the run's folder. An upload is kept only if there is a run to resume."""
        while True:
            going = run.ours
            for journal in self.log_dir.glob(f"*-{run.name}/{JOURNAL}"):
                run.log, run.folder = run.log.rename(journal.with_name(LOG)), journal.parent
                self._started[run.folder.name] = run
                run.name = run.folder.name
                return
            if not going:
                return shutil.rmtree(upload, ignore_errors=True)
            time.sleep(0.05)


def _word(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)


def _keep(files: Iterable[tuple[str, bytes]], folder: Path) -> str:
    folder.mkdir(parents=True)
    for sent, content in files:
        name = PureWindowsPath(sent).name  # It splits at either kind of slash.
        if name in ("", "..") or "\0" in name or len(name.encode()) > 255:
            raise InputError(f"{sent[:80]!r} cannot be the name of a file.")
        if (folder / name).exists():
            raise InputError(f"Two of the files are named {name!r}.")
        (folder / name).write_bytes(content)
    return str(folder)


def _stop_reason(folder: Path) -> str | None:
    """From the journal's last line alone, so that a long list of long runs is quick."""
    with (
        suppress(OSError, ValueError, LookupError),
        (folder / JOURNAL).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        return str(json.loads(text[text.rfind(b"\n", 0, -1) + 1 :])["ending"]["stop"]["reason"])
    return None
