"""Scoring as published AIDE does it: the script validates itself, and a model reads what it printed."""

import math
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.files import write_whole
from aide_tree.interpreter import Job
from aide_tree.llm import Model, Request
from aide_tree.render import render
from aide_tree.tasks.dataset import preview
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.glance import LARGE
from aide_tree.tasks.dataset.inputs import mirror
from aide_tree.tasks.dataset.tables import read_table
from aide_tree.tasks.dataset.wish import Wish
from aide_tree.tasks.dataset.working import Working
from aide_tree.tasks.task import Bench
from aide_tree.tree import Evaluation, Files, Move, Node, Proposal, Result, Score, TaskInfo

_VERDICT = {
    "type": "object",
    "properties": {
        "is_bug": {"type": "boolean"},
        "summary": {"type": "string"},
        "metric": {"type": ["number", "null"]},
    },
    "required": ["is_bug", "summary", "metric"],
    "additionalProperties": False,
}


class ReportedTask:
    def __init__(self, config: Config, wish: Wish, info: TaskInfo, files: Listing, reader: Model) -> None:
        self.info = info
        self._config, self._wish, self._files, self._reader = config, wish, files, reader

    def open(self, bench: Bench) -> Mapping[str, Proposal]:
        self._bench, config = bench, self._config
        self._inputs = mirror(
            self._files, bench.workspace / "shared", config.copy_data or not config.exec.sandbox
        )
        self._working = Working(bench, self._submit)
        return {}

    def brief(self, room: float) -> str:
        return render(
            "prompts/reported.md",
            wish=self._wish,
            room=room,
            agent=self._config.agent,
            files=preview.describe_files(self._files, room),
            table=self._main_table(room),
            machine=self._bench.machine,
            seconds=self._config.exec.timeout,
        )

    def _main_table(self, room: float) -> str:
        sizes = {
            name: path.stat().st_size for name, path in self._files.items() if name.lower().endswith(".csv")
        }
        small = [name for name in sizes if sizes[name] < LARGE]
        with suppress(InputError):
            if name := max(small, key=lambda name: ("train" in name.lower(), sizes[name]), default=None):
                table = read_table(self._files[name])
                columns = preview.describe_columns(table, list(table.columns[-1:]), room)
                return f"./input/{name} has {len(table):,} rows, and these columns:\n{columns}"
        return ""

    async def evaluate(self, move: Move, files: Files) -> Evaluation:
        config, results = self._config, self._bench.workspace / "results" / move.id
        job = Job(
            files, config.exec.timeout, self._inputs, results, config.seed, int(move.id), f"node {move.id}"
        )
        outcome = await self._bench.runner.run(job)
        if outcome.error:
            return Evaluation("buggy", None, outcome.output, outcome.error, outcome.seconds)
        system = render("prompts/wish.md", wish=self._wish, room=1)
        question = render("prompts/read_score.md", code=next(iter(files.values())), output=outcome.output)
        verdict = await self._reader.ask_json(Request(system, question, _VERDICT), f"{move.id}/score") or {}
        value = verdict.get("metric")
        if not verdict.get("is_bug") and type(value) in (int, float) and math.isfinite(value or 0):
            self._working.offer(move.id, score := Score(float(value or 0)), results)
            return Evaluation("ok", score, outcome.output, "", outcome.seconds)
        error = " ".join(str(verdict.get("summary") or "No score could be read from the output.").split())
        return Evaluation("buggy", None, outcome.output, error, outcome.seconds)

    def keep(self, node: Node) -> None:
        self._working.hand_over()
        shutil.rmtree(self._bench.workspace / "results" / node.id, ignore_errors=True)

    def _submit(self, working: Path) -> None:
        written, submission = working / "submission.csv", self._bench.folder / "submission.csv"
        if written.is_file():
            write_whole(submission, written.read_bytes())
        else:
            submission.unlink(missing_ok=True)

    def seconds_to_finish(self) -> float:
        return 0

    async def finish(self, seconds: float) -> Result:
        return Result()
