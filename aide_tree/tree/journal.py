"""The append-only log that is the run. Its format is described in docs/runs.md."""

import dataclasses
import json
import os
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from aide_tree.errors import InputError
from aide_tree.files import write_whole
from aide_tree.tree.node import Move, Node, Reply, Stop, Usage
from aide_tree.tree.run import Ending, Ensemble, Result, TaskInfo
from aide_tree.tree.score import Gain, Score
from aide_tree.tree.tree import Tree

FORMAT = 1
FILE_NAME = "journal.jsonl"

Json = dict[str, Any]


class Journal:
    """Records events and holds the state they add up to. It stays in memory until `keep_in` is called."""

    task: TaskInfo
    tree: Tree

    def __init__(self, started: float | None = None) -> None:
        self.config: Json = {}
        self.replies: defaultdict[str, list[Reply]] = defaultdict(list)  # By node id or purpose.
        self.submissions: dict[str, list[str]] = {}  # The nodes behind each, by its hash; the latest last.
        self.usage = Usage()
        self.spent = 0.0  # Dollars, of the calls whose price is known.
        self.ending: Ending | None = None  # None while the run is live, and after it was killed.
        self.folder: Path | None = None
        self.seconds = 0.0  # On the run's clock at the last event.
        self._start_clock(started)
        self._unwritten: list[str] = []
        self._system: str | None = None
        self._intact = 0  # Bytes of the whole lines that were read.

    @classmethod
    def read(cls, folder: Path, started: float | None = None) -> "Journal":
        """Open a stored run. Its clock goes on from the last event."""
        journal, path = cls(), folder / FILE_NAME
        if not path.is_file():
            raise InputError(f"{folder} is not a run: it has no {FILE_NAME}.")
        with path.open("rb", buffering=1 << 20) as lines:
            for number, line in enumerate(lines, 1):
                if not line.endswith(b"\n"):
                    break  # Torn by a crash, so it never counted.
                try:
                    record = json.loads(line)
                    if number == 1 and record["version"] > FORMAT:
                        raise InputError(
                            f"{folder} has journal format {record['version']}, and this version reads up "
                            f"to {FORMAT}. Upgrade aide-tree."
                        )
                    journal._apply(record)
                except InputError:
                    raise
                except (ValueError, LookupError, TypeError, AttributeError):
                    raise InputError(f"{path} is damaged at line {number}.") from None
                journal._intact += len(line)
        if not hasattr(journal, "task"):
            raise InputError(f"{path} is empty.")
        journal.folder = folder
        journal._start_clock(started)
        return journal

    def reread(self, started: float) -> "Journal":
        """What `read` would give now. That is this one if nothing was written since it was read."""
        assert self.folder
        if (self.folder / FILE_NAME).stat().st_size != self._intact:
            return self.read(self.folder, started)
        self._start_clock(started)
        return self

    def _start_clock(self, started: float | None) -> None:
        self._zero = (time.monotonic() if started is None else started) - self.seconds

    def keep_in(self, folder: Path) -> None:
        """Write from now on to `folder`. The caller holds the run's lock."""
        path = folder / FILE_NAME
        if self.folder is None:
            header = json.dumps({"event": "format", "at": 0, "version": FORMAT}) + "\n"
            write_whole(path, "".join([header, *self._unwritten]))
            self._unwritten = []
        else:
            os.truncate(path, self._intact)
        self.folder = folder
        self._flush(durable=True)

    def clock(self) -> float:
        """Seconds that the run has taken, over all its starts."""
        return time.monotonic() - self._zero

    def start(self, task: TaskInfo, config: Json) -> None:
        self._record("start", task=task, config=config)

    def begin(self, move: Move) -> None:
        self._record("move", move=move)

    def withdraw(self, node_id: str) -> None:
        self._record("withdraw", id=node_id)

    def add_reply(self, topic: str, reply: Reply, model: str = "", system: str = "", user: str = "") -> None:
        """The request is kept for people to read. Its system text is stored only when it changes."""
        request = {"model": model, "system": None if system == self._system else system, "user": user}
        self._record("reply", topic=topic, request=request, reply=reply)
        self._system = system

    def add(self, node: Node) -> None:
        self._record("node", node=node)

    def add_submission(self, sha: str, nodes: list[str]) -> None:
        self._record("submission", sha=sha, nodes=nodes)

    def end(self, ending: Ending) -> None:
        self._record("end", ending=ending)

    def _record(self, event: str, **fields: object) -> None:
        record = {"event": event, "at": round(self.clock(), 3), **fields}
        line = json.dumps(record, default=dataclasses.asdict, allow_nan=False)
        self._unwritten.append(line + "\n")
        self._flush(durable=event != "move")
        # State comes from the stored form, so a live run and a reopened one cannot differ.
        self._apply(json.loads(line))

    def _flush(self, durable: bool) -> None:
        if self.folder is None:
            return
        text, self._unwritten = "".join(self._unwritten).encode(), []
        with (self.folder / FILE_NAME).open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while text:  # After a short write, the next one says why.
                    text = text[file.write(text) :]
                if durable:
                    os.fsync(file.fileno())
            except OSError as problem:
                file.truncate(size)
                raise OSError(problem.errno, problem.strerror, str(file.name)) from None

    def _apply(self, record: Json) -> None:
        self.seconds = record["at"]
        match record["event"]:
            case "start":
                self.task, self.config, self.ending = TaskInfo(**record["task"]), record["config"], None
                self.tree = getattr(self, "tree", None) or Tree(self.task.maximize)
            case "move":
                self.tree.begin(_build(Move, record["move"], parents=tuple))
            case "withdraw":
                self.tree.withdraw(record["id"])
            case "reply":
                reply = _build(Reply, record["reply"], usage=Usage)
                self.replies[record["topic"]].append(reply)
                self.usage += reply.usage
                self.spent += reply.usage.cost or 0
            case "node":
                self.tree.add(
                    _build(Node, record["node"], parents=tuple, score=Score, gain=Gain, usage=Usage)
                )
            case "submission":
                self.submissions.pop(record["sha"], None)
                self.submissions[record["sha"]] = record["nodes"]
            case "end":
                ending = record["ending"]
                ensemble = ending["result"]["ensemble"]
                result = {
                    **ending["result"],
                    "ensemble": ensemble and _build(Ensemble, ensemble, score=Score),
                }
                self.ending = _build(
                    Ending, {**ending, "result": _build(Result, result, sealed=Score)}, stop=Stop
                )


def _build(kind: Any, fields: Json, **nested: Any) -> Any:
    for name, inner in nested.items():
        if (value := fields[name]) is not None:
            fields[name] = inner(**value) if isinstance(value, dict) else inner(value)
    return kind(**fields)
