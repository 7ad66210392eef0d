"""Run aide as an MLE-bench agent: python run.py [key=value ...]

It reads DATA_DIR, ends within TIME_LIMIT_SECS, and keeps SUBMISSION_DIR/submission.csv and
CODE_DIR/solution.py current. The journal, page and report go to LOGS_DIR, and scratch files to AGENT_DIR.
The exit status is 0 if there is a submission.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import yaml
from competition import Competition

from aide_tree.errors import InputError
from aide_tree.files import write_whole

FOLDERS = ("data", "submission", "code", "logs", "agent")
# The rest of a run's folder is as large as the data, and MLE-bench copies all that is in LOGS_DIR.
LOGS = ("journal.jsonl", "config.yaml", "results.tsv", "report.md", "tree_plot.html")
POLL_SECONDS, SECONDS_TO_STOP = 0.2, 5
BAD_INPUT = 2


class Agent:
    def __init__(self, words: list[str]) -> None:
        limit = os.environ.get("TIME_LIMIT_SECS", "")
        if not limit.isdecimal() or not int(limit):
            raise InputError(f"TIME_LIMIT_SECS must be a whole number of seconds above 0, not {limit!r}.")
        self._deadline = time.monotonic() + int(limit)
        self._reserve = min(60, int(limit) / 10)  # For aide to exit, and for the last copy.
        self._words, self._stopped, self._submitted = words, False, False
        self._seen: dict[Path, tuple[int, int, int]] = {}
        data, self._submission, self._code, self._logs, home = (
            Path(os.environ.get(f"{name.upper()}_DIR") or f"/home/{name}").absolute() for name in FOLDERS
        )
        self._competition = Competition(data)
        for folder in (self._submission, self._code, self._logs, home):
            folder.mkdir(parents=True, exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix="run-", dir=home))

    def stop(self, *_: object) -> None:
        self._stopped = True

    def compete(self) -> int:
        status = self._search("first")
        is_chosen = any(word.startswith("task.scoring=") for word in self._words)
        if status == BAD_INPUT and not (self._submitted or is_chosen or self._is_over(2 * self._reserve)):
            print("The referee cannot make this submission. Trying task.scoring=reported.", file=sys.stderr)
            status = self._search("reported", "task.scoring=reported")
        return 0 if self._submitted else status or 1

    def _search(self, name: str, *more: str) -> int:
        """Returns aide's exit status, or BAD_INPUT if the referee answers some other question."""
        competition, logs = self._competition, self._scratch / name
        seconds = max(1, int(self._deadline - self._reserve - time.monotonic()))
        defaults = [f"agent.time_limit={seconds}", f"workspace_dir={self._scratch / 'workspaces'}"]
        defaults += [f"eval={text}"] if (text := competition.evaluation()) else []
        fixed = [
            f"data_dir={competition.folder}",
            f"desc_file={competition.description}",
            f"log_dir={logs}",
            "exp_name=run",
        ]
        aide = subprocess.Popen([sys.executable, "-m", "aide_tree", *defaults, *self._words, *fixed, *more])
        run, is_useful, self._scoring = logs / "0-run", True, ""
        try:
            while is_useful and aide.poll() is None and not self._is_over(self._reserve / 2):
                time.sleep(POLL_SECONDS)
                is_useful = self._publish(run)
        finally:
            aide.terminate()
            with suppress(subprocess.TimeoutExpired):
                aide.wait(min(SECONDS_TO_STOP, self._deadline - time.monotonic()))
            aide.kill()
        is_useful = self._publish(run) and is_useful
        for path in filter(Path.exists, (run / file for file in LOGS)):
            shutil.copy(path, self._logs)
        return aide.wait() if is_useful else BAD_INPUT

    def _is_over(self, margin: float) -> bool:
        return self._stopped or time.monotonic() > self._deadline - margin

    def _publish(self, run: Path) -> bool:
        """Copy what is new. False if this run will never have a submission that MLE-bench can grade."""
        if config := self._news(run / "config.yaml"):
            self._scoring = yaml.safe_load(config)["task"]["scoring"]
        if script := self._news(run / "best_solution.py"):
            write_whole(self._code / "solution.py", script)
        if submission := self._news(run / "submission.csv"):
            if not self._competition.accepts(submission):
                print("This submission lacks the sample's shape, so it is not handed in.", file=sys.stderr)
                return self._scoring == "reported"  # There each script shapes its own.
            write_whole(self._submission / "submission.csv", submission)
            self._submitted = True
        return self._scoring != "items"  # Items are answered in JSON.

    def _news(self, path: Path) -> bytes:
        """The file's content if it has changed, or else nothing."""
        with suppress(FileNotFoundError), path.open("rb") as file:
            stat = os.fstat(file.fileno())
            if self._seen.get(path) != (version := (stat.st_ino, stat.st_mtime_ns, stat.st_size)):
                self._seen[path] = version
                return file.read()
        return b""


def main() -> int:
    try:
        agent = Agent(sys.argv[1:])
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, agent.stop)
        return agent.compete()
    except (InputError, OSError) as problem:
        print(f"error: {problem}", file=sys.stderr)
        return BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
