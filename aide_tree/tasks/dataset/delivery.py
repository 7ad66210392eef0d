"""Turning stored predictions into what the user takes away: a submission, an ensemble, a last score."""

import asyncio
import io
import json
import math
import shutil
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from aide_tree.files import write_whole
from aide_tree.render import render
from aide_tree.tasks.dataset import ensemble
from aide_tree.tasks.dataset.arrays import runnable
from aide_tree.tasks.dataset.inputs import Rows
from aide_tree.tasks.dataset.jobs import Attempt, started
from aide_tree.tasks.dataset.metrics import Array, Metric
from aide_tree.tasks.dataset.splits import Split
from aide_tree.tasks.dataset.working import Working
from aide_tree.tasks.dataset.written import Failure
from aide_tree.tasks.task import Bench
from aide_tree.tree import Ensemble, Node, Result, Score

TOP_CANDIDATES = 12
REFIT_COST = 1.5  # Of a fit on all rows, against one fold's.
CLOSING_SECONDS = 0.3

# Predictions for: the scored rows; the sealed and then the test rows, averaged over the folds;
# the test rows, from a fit on all labels.
Part = Literal["held", "carried", "final"]
Refit = Callable[[Node, Path], Coroutine[Any, Any, Attempt]]


def read_stored(run: Path, node_id: str) -> dict[Part, Array]:
    paths = {part: _path_in(run, node_id, part) for part in get_args(Part)}
    return {part: np.load(path) for part, path in paths.items() if path.exists()}


def _path_in(run: Path, node_id: str, part: Part) -> Path:
    return run / "predictions" / f"{node_id}.{part}.npy"


class Delivery:
    def __init__(self, bench: Bench, rows: Rows, split: Split, metric: Metric, combine: bool) -> None:
        self._bench, self._rows, self._split, self._combine = bench, rows, split, combine
        self._metric, self._truth = metric, rows.truth[split.held]
        self._weights: dict[str, float] = {}
        self._useful: dict[str, None] = {}  # Nodes that have been members, the latest last.
        self.blended: Array | None = None  # The running ensemble's predictions for the scored rows.
        (bench.folder / "predictions").mkdir(exist_ok=True)
        for node in bench.tree.ranked[: 4 * TOP_CANDIDATES]:
            self._consider(node)
        self.working = Working(bench, lambda _: self._submit({bench.tree.ranked[0].id: 1.0}))

    def store(self, node_id: str, part: Part, predictions: Array) -> None:
        content = io.BytesIO()
        np.save(content, predictions)
        write_whole(self._path(node_id, part), content.getvalue())

    def load(self, node_ids: Iterable[str], part: Part) -> dict[str, Array]:
        return {node_id: np.load(self._path(node_id, part)) for node_id in node_ids}

    def keep(self, node: Node) -> None:
        """A valid submission exists from the first working node on, however the run ends."""
        self._consider(node)
        self.working.hand_over()

    def seconds_to_finish(self) -> float:
        if not len(self._rows.unlabelled):
            return CLOSING_SECONDS
        fits = [self._refit_seconds(node_id) for node_id in self._weights] or [0.0]
        # The longest fit may be the last to start.
        return CLOSING_SECONDS + max(fits) + (sum(fits) - max(fits)) / self._bench.machine.workers

    async def finish(
        self, seconds: float, refit: Refit, score_sealed: Callable[[Array], Awaitable[Score]]
    ) -> Result:
        best, deadline = self._bench.tree.ranked[0], asyncio.get_running_loop().time() + seconds
        kept = self._ensemble(best)
        weights = kept.weights if kept else {best.id: 1.0}
        self._submit(weights)
        sealed, score, notes = self._split.sealed, None, []
        if len(sealed):
            predictions = ensemble.blend(self.load(weights, "carried"), weights)[: len(sealed)]
            try:
                score = await score_sealed(predictions)
            except Failure as failure:
                notes.append(f"The sealed rows have no score. {failure}")
        note = "With no test file, submission.csv holds predictions for rows held back from training."
        if len(self._rows.unlabelled):
            # Only now, with the sealed score settled, may a script see the sealed labels.
            await self._refit(weights, deadline - CLOSING_SECONDS, refit)
            self._submit(weights)
            stale = sum(not self._path(node_id, "final").exists() for node_id in weights)
            note = "submission.csv comes from a final fit on all labelled rows"
            note += (
                f", but for {stale} of {len(weights)} scripts that failed or ran out of time."
                if stale
                else "."
            )
            if stale == len(weights):
                note = "The final fit failed or ran out of time, so submission.csv comes from the folds."
        return Result(kept, score if score and math.isfinite(score.value) else None, [*notes, note])

    def _consider(self, node: Node) -> None:
        held = self.load([node.id], "held")[node.id]
        is_best = node is self._bench.tree.best
        if not self._combine:
            self._weights = {node.id: 1.0} if is_best else self._weights
        elif (
            self.blended is None
            or is_best
            or ensemble.would_help(held, self.blended, self._truth, self._metric)
        ):
            candidates = self.load([*self._weights, node.id], "held")
            self._weights = ensemble.select(candidates, self._truth, self._metric)
            self._useful |= dict.fromkeys(self._weights)
            self.blended = ensemble.blend(candidates, self._weights)

    def _ensemble(self, best: Node) -> Ensemble | None:
        tree, blocks = self._bench.tree, self._split.blocks[self._split.held]
        top = [node.id for node in tree.ranked[:TOP_CANDIDATES]]
        candidates = self.load({*top, *self._weights, *list(self._useful)[-TOP_CANDIDATES:]}, "held")
        candidates = dict(sorted(candidates.items(), key=lambda item: int(item[0])))
        if not self._combine or len(candidates) < 2 or len(np.unique(blocks)) < 2:
            return None
        weights = ensemble.select(candidates, self._truth, self._metric)
        score = ensemble.cross_fitted_score(candidates, self._truth, blocks, self._metric)
        assert best.score
        wins = len(weights) > 1 and score.gain_over(best.score, tree.maximize).amount > 0
        return Ensemble(weights, score) if wins else None

    async def _refit(self, weights: dict[str, float], deadline: float, refit: Refit) -> None:
        tree, scratch = self._bench.tree, self._bench.workspace / "final"
        # The most weight for the time goes first, in case they do not all finish.
        todo = sorted(
            (node_id for node_id in weights if not self._path(node_id, "final").exists()),
            key=lambda node_id: self._refit_seconds(node_id) / weights[node_id],
        )
        seconds = deadline - asyncio.get_running_loop().time()
        todo = [node_id for node_id in todo if self._refit_seconds(node_id) < REFIT_COST * seconds]
        if not todo:
            return
        async with started(refit(tree.nodes[node_id], scratch / node_id) for node_id in todo) as jobs:
            done, _ = await asyncio.wait(jobs, timeout=None if math.isinf(seconds) else seconds)
        for node_id, job in zip(todo, jobs, strict=True):
            if job in done and (predictions := job.result().predictions) is not None:
                if tree.nodes[node_id] is tree.best:
                    self.working.set_aside(node_id, scratch / node_id)
                self.store(node_id, "final", predictions)
        self.working.hand_over()

    def _refit_seconds(self, node_id: str) -> float:
        return REFIT_COST * self._bench.tree.nodes[node_id].seconds / len(self._split.folds)

    def _submit(self, weights: dict[str, float]) -> None:
        rows, split, carried = self._rows, self._split, self.load(weights, "carried")
        if len(rows.unlabelled):
            averaged = {node_id: both[len(split.sealed) :] for node_id, both in carried.items()}
            final = self.load(
                [node_id for node_id in weights if self._path(node_id, "final").exists()], "final"
            )
            predictions = ensemble.blend(averaged | final, weights)
        else:
            held = ensemble.blend(self.load(weights, "held"), weights)
            predictions = np.full((len(rows.labelled), held.shape[1]), np.nan)
            predictions[split.held], predictions[split.sealed] = held, ensemble.blend(carried, weights)
        write_whole(self._bench.folder / "submission.csv", rows.submission(predictions))
        self._write_ensemble(weights)

    def _write_ensemble(self, weights: dict[str, float]) -> None:
        folder = self._bench.folder / "ensemble"
        shutil.rmtree(folder, ignore_errors=True)
        if len(weights) > 1:
            folder.mkdir()
            members = {}
            for node_id, weight in weights.items():
                script = {f"node_{node_id}.py": self._bench.tree.nodes[node_id].code}
                files = runnable(script, self._rows.question, f"call_{node_id}.py")
                for name, code in files.items():
                    write_whole(folder / name, code)
                members[next(iter(files))] = weight
            write_whole(folder / "weights.json", json.dumps(members, indent=2))
            write_whole(folder / "run.py", render("ensemble.py.jinja", question=self._rows.question))

    def _path(self, node_id: str, part: Part) -> Path:
        return _path_in(self._bench.folder, node_id, part)
