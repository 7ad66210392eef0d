"""The task for data that is no label table: scripts predict items, and a model's scorer marks them."""

import asyncio
import dataclasses
import json
import math
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np

from aide_tree.config import Config
from aide_tree.errors import some
from aide_tree.files import write_whole
from aide_tree.interpreter import Job, Outcome
from aide_tree.render import render
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.inputs import mirror
from aide_tree.tasks.dataset.items import Fields, Items, as_lines, describe_files
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.wish import Wish
from aide_tree.tasks.dataset.working import Working
from aide_tree.tasks.dataset.written import FILE, Failure, Program, Workshop
from aide_tree.tasks.fingerprint import fingerprint_of
from aide_tree.tasks.task import Bench
from aide_tree.tree import Evaluation, Files, Move, Node, Proposal, Result, TaskInfo

TOPIC = "splitter"
SUBMISSION = "submission.jsonl"
REFIT_COST = 1.5  # Of a fit on all items, against one on the training items.
CLOSING_SECONDS = 1.0


async def load(
    shop: Workshop, wish: Wish, listing: Listing, contents: str, complaint: str = ""
) -> "ItemsTask":
    """`complaint` is why the data could not be read as a table."""
    config, data = shop.config, shop.workspace / "data"
    mirror(listing, data, config.copy_data or not config.exec.sandbox)

    async def check(program: Program) -> ItemsTask:
        program.states("FIELDS", str)
        items = await Items.find(shop, program, data, secret=contents)
        checked, split = await items.verify(), items.split
        sealed = f"; {len(split.sealed):,} more are sealed until the end" if len(split.sealed) else ""
        info = TaskInfo(
            goal=wish.headline,
            metric=program.metric,
            maximize=program.maximize,
            validation=f"one holdout of {len(split.held):,} items, scored by a model's {FILE}{sealed}",
            notes=[
                f"A model wrote the code that reads the data. It finds {len(items.labelled):,} items with an "
                f"answer and {len(items.unlabelled):,} without; {some(items.answers)} is predicted from "
                f"{some(items.inputs)}.",
                checked,
            ],
            fingerprint=fingerprint_of(contents, program.sha, items.all, split.held, split.sealed),
        )
        return ItemsTask(config, wish, info, items)

    files = describe_files(listing, config.agent.data_preview)
    prompt = render(
        "prompts/write_splitter.md", files=files, given=config.task, complaint=complaint, machine=shop.machine
    )
    advice = "Describe the data in goal and the measure in eval, or give a table and task.metric."
    advice += f" Read as a table: {complaint}" if complaint else ""
    return await shop.commission(TOPIC, wish, prompt, check, advice)


class ItemsTask:
    def __init__(self, config: Config, wish: Wish, info: TaskInfo, items: Items) -> None:
        self.info = info
        self._config, self._wish, self._items, self._split = config, wish, items, items.split
        self._asked = np.concatenate([items.split.held, items.split.sealed, items.unlabelled])
        self._copy = not config.exec.sandbox  # Or a script could write through a link to the scorer's files.

    def open(self, bench: Bench) -> Mapping[str, Proposal]:
        self._bench, train = bench, self._split.folds[0].train
        self._view = self._items.write_view(bench.workspace / "view", train, self._asked, self._copy)
        self._items.program.save(bench.folder)
        self._working = Working(bench, lambda files: self._submit(files, self._read(files, self._asked)))
        return {}

    def brief(self, room: float) -> str:
        items, train = self._items, self._split.folds[0].train
        examples = [items.line(at, True) for at in train[:3]]
        return render(
            "prompts/items.md",
            wish=self._wish,
            room=room,
            agent=self._config.agent,
            info=self.info,
            train=len(train),
            test=len(self._asked),
            inputs=items.inputs,
            answers=items.answers,
            file_fields=items.file_fields,
            suffixes={field: PurePosixPath(examples[0][field]).suffix for field in items.file_fields},
            pictures={field: items.pictures(field, train) for field in items.file_fields},
            fields=items.program.states("FIELDS", str).strip(),
            code=items.program.without("items", "FIELDS"),
            examples=[json.dumps(line, ensure_ascii=False) for line in examples],
            machine=self._bench.machine,
            seconds=self._seconds,
        )

    async def evaluate(self, move: Move, files: Files) -> Evaluation:
        results, held = self._bench.workspace / "results" / move.id, self._split.held
        outcome = await self._run(files, self._view, results, self._seconds, int(move.id))
        try:
            if outcome.error:
                raise Failure(outcome.error)
            predictions = self._read(results, self._asked)
            score = await self._items.score(held, [predictions[at] for at in held], results)
        except Failure as failure:
            return Evaluation("buggy", None, outcome.output, str(failure), outcome.seconds)
        self._working.offer(move.id, score, results)
        return Evaluation("ok", score, outcome.output, "", outcome.seconds)

    def keep(self, node: Node) -> None:
        self._working.hand_over()
        shutil.rmtree(self._bench.workspace / "results" / node.id, ignore_errors=True)

    def seconds_to_finish(self) -> float:
        best = self._bench.tree.best
        return CLOSING_SECONDS + (REFIT_COST * best.seconds if best and len(self._items.unlabelled) else 0)

    async def finish(self, seconds: float) -> Result:
        items, bench, sealed = self._items, self._bench, self._split.sealed
        deadline = asyncio.get_running_loop().time() + seconds
        working, score, notes = bench.folder / "working", None, []
        try:
            predictions = self._read(working, self._asked)
            if len(sealed):
                score = await items.score(sealed, [predictions[at] for at in sealed], working)
        except Failure as failure:
            notes.append(f"The best script's predictions could not be scored at the end. {failure}")
        if not len(items.unlabelled):
            return Result(None, score, [*notes, f"{SUBMISSION} holds predictions for the held-back items."])
        # Only now, with the sealed score settled, may a script see the sealed answers.
        note = f"The final fit failed or ran out of time, so {SUBMISSION} comes from the scored fit."
        final = bench.workspace / "final"
        view = items.write_view(bench.workspace / "whole", items.labelled, items.unlabelled, self._copy)
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout_at(None if math.isinf(deadline) else deadline):
                outcome = await self._run(bench.tree.ranked[0].files, view, final, self._config.exec.timeout)
            if not outcome.error:
                self._submit(final, self._read(final, items.unlabelled))
                note = f"{SUBMISSION} comes from a final fit on all labelled items."
        return Result(None, score, [*notes, note])

    @property
    def _seconds(self) -> float:
        """So that one script cannot use up a time limit."""
        return min(self._config.exec.timeout, (self._config.agent.time_limit or math.inf) / 3)

    async def _run(
        self, files: Files, view: Path, results: Path, timeout: float, priority: int = 0
    ) -> Outcome:
        job = Job(files, timeout, {"input": view}, results, self._config.seed)
        label = f"node {priority}" if priority else "final fit"
        return await self._bench.runner.run(dataclasses.replace(job, priority=priority, label=label))

    def _read(self, working: Path, ids: Array) -> dict[int, Fields]:
        """The predictions by id, with their files' paths as the scorer will find them."""
        answers, found = self._items.answers, {}
        try:
            lines = [
                json.loads(line) for line in (working / SUBMISSION).read_bytes().splitlines() if line.strip()
            ]
        except OSError:
            raise Failure(f"The script did not write ./working/{SUBMISSION}.") from None
        except (ValueError, RecursionError):
            raise Failure(f"{SUBMISSION} must hold one JSON object on each line.") from None
        for line in lines:
            if not isinstance(line, dict) or not {"id", *answers} <= line.keys():
                raise Failure(f"Each line of {SUBMISSION} needs the keys {some(['id', *answers], 20)}.")
            found[str(line["id"])] = {
                field: _own_file(line[field], working) if field in self._items.file_fields else line[field]
                for field in answers
            }
        if len(lines) != len(ids) or found.keys() != set(map(str, ids)):
            raise Failure(f"{SUBMISSION} needs one line for each of the {len(ids):,} ids in test.jsonl.")
        return {int(at): found[str(at)] for at in ids}

    def _submit(self, working: Path, predictions: dict[int, Fields]) -> None:
        """Under the user's own names for the items."""
        items, folder = self._items, self._bench.folder
        shutil.rmtree(folder / "submission", ignore_errors=True)
        lines = []
        for at in items.unlabelled if len(items.unlabelled) else sorted(predictions):
            lines.append(line := {"name": items.all[at].name, **predictions[at]})
            for field in set(items.answers) & set(items.file_fields):
                source = working / PurePosixPath(line[field]).relative_to("predicted")
                suffix, place = source.suffix[:12], folder / "submission" / _plain(field)
                stem = _plain(line["name"].removesuffix(suffix))
                while (target := place / f"{stem}{suffix}").exists():
                    stem += f"-{at}"
                target.parent.mkdir(parents=True, exist_ok=True)
                line[field] = str(shutil.copyfile(source, target).relative_to(folder))
        write_whole(folder / SUBMISSION, as_lines(lines))


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]+|^\.|^$", "_", name[-50:])


def _own_file(path: object, working: Path) -> str:
    """Only a file that the script wrote: any other path might lead the scorer to the answer itself."""
    # The job's own folder is gone, so an absolute path counts from its `working`.
    within = PurePosixPath(re.sub(r"^(?:/.*/|\./)?working/", "", str(path)))
    with suppress(OSError, ValueError):
        if not within.is_absolute() and ".." not in within.parts and (working / within).is_file():
            return f"predicted/{within}"
    raise Failure(f"{SUBMISSION} names {some([path])}, which is not a file that was written in ./working/.")
