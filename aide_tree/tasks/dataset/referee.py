"""The dataset task: scripts predict rows whose labels they cannot reach, and the metric is computed here."""

import dataclasses
import math
import shutil
import statistics
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from aide_tree.config import Config
from aide_tree.interpreter import Job, Machine
from aide_tree.render import render
from aide_tree.tasks.dataset import ensemble
from aide_tree.tasks.dataset.brief import about_data
from aide_tree.tasks.dataset.delivery import Delivery, read_stored
from aide_tree.tasks.dataset.histories import Histories
from aide_tree.tasks.dataset.inputs import Rows, View, mirror
from aide_tree.tasks.dataset.jobs import Attempt, attempt, started
from aide_tree.tasks.dataset.metrics import Array, Metric
from aide_tree.tasks.dataset.portfolio import autogluon_seed, portfolio
from aide_tree.tasks.dataset.predict import save_question
from aide_tree.tasks.dataset.splits import Split
from aide_tree.tasks.dataset.wish import Wish
from aide_tree.tasks.dataset.written import Failure
from aide_tree.tasks.dataset.written_metric import TableScorer
from aide_tree.tasks.task import Bench
from aide_tree.tree import SEED, Evaluation, Files, Journal, Move, Node, Proposal, Result, Score, TaskInfo

WORTH_PRUNING = 0.25  # Seconds that stopping must save; below that, a full score is worth more.
WORTH_A_TRIAL = 10.0  # Seconds for one fold, above which a new script is tried on a small view first.
TRIAL_ROWS, BIG_TABLE_CELLS = 1000, 5_000_000
FILLER_PRIORITY = 1e9
SEARCH_SHARE = 0.85  # Of a time limit; the rest goes to starting and to the final fit.


class DatasetTask:
    def __init__(
        self,
        config: Config,
        wish: Wish,
        info: TaskInfo,
        rows: Rows,
        split: Split,
        metric: Metric,
        histories: Histories,  # With all the files that scripts may read.
        scorer: TableScorer | None,  # Set when a model wrote the metric, which cannot then be called here.
    ) -> None:
        self.info, self.scorer = info, scorer
        self._config, self._wish, self.rows, self.split = config, wish, rows, split
        self._histories, self._shared = histories, histories.shared
        self.question, self._metric = rows.question, metric
        self._truth, self._blocks = rows.truth[split.held], split.blocks[split.held]
        self._carried = np.concatenate([split.sealed, rows.unlabelled])
        self._folds = [fold for fold in split.folds if len(fold.held) or len(self._carried)]
        self._blends = config.agent.ensemble and not scorer
        self._recent_fold_seconds: deque[float] = deque(maxlen=5)

    def open(self, bench: Bench) -> Mapping[str, Proposal]:
        self._bench, config = bench, self._config
        # With no sandbox a script could write through a link to the user's own file.
        self._side = mirror(
            self._shared, bench.workspace / "shared", config.copy_data or not config.exec.sandbox
        )
        self._views = [
            self.rows.write_view(
                bench.workspace / "views" / str(number),
                fold.train,
                np.concatenate([fold.held, self._carried]) if fold.carries else fold.held,
            )
            for number, fold in enumerate(self._folds)
        ]
        self._views = [
            dataclasses.replace(
                view, side=self._histories.write(view.folder / "side", fold, bench.workspace / "shared")
            )
            for view, fold in zip(self._views, self._folds, strict=True)
        ]
        self._whole = self.rows.write_whole_view(bench.folder / "input")
        self._link_shared_files()
        save_question(self.question, self.rows.habits, bench.folder)
        if self.scorer:
            self.scorer.program.save(bench.folder)
        self._delivery = Delivery(bench, self.rows, self.split, self._metric, self._blends)
        if not config.agent.portfolio:
            return {}
        seconds = (
            config.agent.time_limit
            and SEARCH_SHARE * config.agent.time_limit * self._jobs_at_once_share(bench.machine)
        )
        return portfolio(self._usable, self.question, bench.machine, seconds, self._unsealed)

    def autogluon_seed(self) -> Proposal:
        return autogluon_seed(self._usable, self.question, self._unsealed)

    @property
    def _usable(self) -> pd.DataFrame:
        return self.rows.train.drop(columns=self.rows.train_only)

    @property
    def _unsealed(self) -> Array:
        return np.delete(self.rows.labelled, self.split.sealed)

    def brief(self, room: float) -> str:
        return self.brief_for(self._bench.machine, 1, room)

    def brief_for(self, machine: Machine, share: float, room: float) -> str:
        """`share` is below 1 if this task holds only the first rows of the real one."""
        fold, validation = self.split.folds[-1], self.info.validation
        return render(
            "prompts/dataset.md",
            wish=self._wish,
            room=room,
            agent=self._config.agent,
            metric=self._metric,
            blends=self._blends,
            validation=validation if share == 1 else validation.partition(", scored")[0],
            baseline=self.info.baseline if share == 1 else {},
            test_rows=round((len(fold.held) + len(self._carried)) / share),
            histories=self._histories.names,
            machine=machine,
            seconds=self._fair_seconds(machine),
            **about_data(self.rows, fold.train, self._shared, share, room),
        )

    async def evaluate(self, move: Move, files: Files) -> Evaluation:
        bench, results = self._bench, self._results(move.id)
        # Until something works, no script is too slow and none is mere filler.
        is_optional = bench.tree.best is not None and move.operator != SEED
        job = self._job(
            files, self._fair_seconds(bench.machine) if is_optional else self._config.exec.timeout
        )
        job = dataclasses.replace(
            job,
            label=f"node {move.id}, trial",
            priority=int(move.id) + FILLER_PRIORITY * (is_optional and not move.by_model),
        )
        if move.by_model and self._is_expensive(move):
            trial = await attempt(bench.runner, job, self._small_view, self.question, results / "trial")
            if trial.error:
                error = f"{trial.error} (in a trial on {len(self._trial_rows):,} training rows)"
                return Evaluation("buggy", None, trial.output, error, trial.seconds)

        done: list[Attempt] = []
        runs = (
            attempt(
                bench.runner,
                dataclasses.replace(job, label=f"node {move.id}, run {number + 1} of {len(self._views)}"),
                view,
                self.question,
                results / str(number),
            )
            for number, view in enumerate(self._views)
        )
        async with started(runs) as folds:
            for fold in folds:
                done.append(latest := await fold)
                seconds = sum(one.seconds for one in done)
                if latest.error:
                    return Evaluation("buggy", None, latest.output, latest.error, seconds)
                unfinished = sum(not other.done() for other in folds)
                may_stop = move.operator != SEED and latest.seconds * unfinished > WORTH_PRUNING
                if may_stop and (reason := self._hopeless(done)):
                    return Evaluation("pruned", None, done[0].output, reason, seconds)
        self._recent_fold_seconds.append(seconds / len(done))
        return await self._scored(move.id, done)

    def adopt(self, source: Journal, node: Node, node_id: str) -> bool:
        assert source.folder and node.score
        stored = read_stored(source.folder, node.id)
        if not {"held", "carried"} <= stored.keys():
            return False
        # The user's own metric may have changed beneath its name.
        if not (self.scorer or math.isclose(self._metric(self._truth, stored["held"]), node.score.value)):
            return False
        working = self._results(node_id) / str(len(self._views) - 1)
        if node is source.tree.best and (source.folder / "working").is_dir():
            shutil.copytree(source.folder / "working", working)
        else:  # Then the final fit has to make it.
            working.mkdir(parents=True)
            stored.pop("final", None)
        for part, predictions in stored.items():
            self._delivery.store(node_id, part, predictions)
        self._delivery.working.offer(node_id, node.score, working)
        return True

    def keep(self, node: Node) -> None:
        if node.status == "ok" and not node.same_as:
            self._delivery.keep(node)
        shutil.rmtree(self._results(node.id), ignore_errors=True)

    def seconds_to_finish(self) -> float:
        return self._delivery.seconds_to_finish() + (self.scorer.seconds if self.scorer else 0)

    async def finish(self, seconds: float) -> Result:
        async def refit(node: Node, results: Path) -> Attempt:
            job = dataclasses.replace(
                self._job(node.files, self._config.exec.timeout), label=f"node {node.id}, final fit"
            )
            return await attempt(self._bench.runner, job, self._whole, self.question, results)

        async def score_sealed(predictions: Array) -> Score:
            rows = self.split.sealed
            if self.scorer:
                return await self.scorer.score(rows, predictions)
            return self._metric.score(self.rows.truth[rows], predictions, self.split.blocks[rows])

        return await self._delivery.finish(seconds, refit, score_sealed)

    async def _scored(self, node_id: str, done: list[Attempt]) -> Evaluation:
        held, carried = self._sorted_out(done)
        predictions, seconds = np.concatenate(held), sum(one.seconds for one in done)
        try:
            score = (
                await self.scorer.score(self.split.held, predictions) if self.scorer else self._score(held)
            )
        except Failure as failure:
            return Evaluation("buggy", None, done[0].output, str(failure), seconds)
        self._delivery.store(node_id, "held", predictions)
        self._delivery.store(node_id, "carried", np.mean(carried, axis=0) if carried else predictions[:0])
        self._delivery.working.offer(node_id, score, self._results(node_id) / str(len(self._views) - 1))
        return Evaluation("ok", score, done[0].output, "", seconds)

    def _score(self, held: list[Array]) -> Score:
        score = self._metric.score(self._truth, np.concatenate(held), self._blocks)
        if not math.isfinite(score.value):
            raise Failure(f"{self._metric.name} is {score.value} for these predictions. Check their range.")
        truths = np.split(self._truth, np.cumsum([len(part) for part in held])[:-1])
        values = [self._metric(truth, part) for truth, part in zip(truths, held, strict=True) if len(part)]
        parts = {f"fold {number}": value for number, value in enumerate(values, 1) if math.isfinite(value)}
        return dataclasses.replace(score, parts=parts)

    def _sorted_out(self, done: list[Attempt]) -> tuple[list[Array], list[Array]]:
        """Each fold's predictions for its own rows, and those for the rows that it carries."""
        held, carried = [], []
        for fold, one in zip(self.split.folds, done, strict=False):
            assert one.predictions is not None
            held.append(one.predictions[: len(fold.held)])
            carried += [one.predictions[len(fold.held) :]] * fold.carries
        return held, carried

    def _hopeless(self, done: list[Attempt]) -> str:
        """Why the remaining folds are not worth running, or "". All is judged on the rows done so far."""
        best, blended = self._bench.tree.best, self._delivery.blended
        if best is None or self.scorer or not self._config.agent.search.prune:
            return ""
        so_far = np.concatenate(self._sorted_out(done)[0])
        truth, blocks = self._truth[: len(so_far)], self._blocks[: len(so_far)]
        if blended is not None and ensemble.would_help(so_far, blended[: len(so_far)], truth, self._metric):
            return ""
        ours, theirs = (
            self._metric.score(truth, predictions[: len(so_far)], blocks)
            for predictions in (so_far, self._delivery.load([best.id], "held")[best.id])
        )
        gain = ours.gain_over(theirs, self._metric.maximize)
        if gain.amount > 0 or not gain.beyond_noise:
            return ""
        return (
            f"Stopped after {len(done)} of {len(self._views)} folds, clearly behind node {best.id} on those "
            f"rows ({ours.value:.5g} against {theirs.value:.5g}) and of no use to the ensemble."
        )

    def _is_expensive(self, move: Move) -> bool:
        if len(self.split.folds[0].train) < 5 * TRIAL_ROWS:
            return False
        parents = [self._bench.tree.nodes[parent] for parent in move.parents]
        known = [node.seconds / len(self._views) for node in parents if node.status == "ok"]
        if known := known or list(self._recent_fold_seconds):
            return statistics.median(known) > WORTH_A_TRIAL
        return self.rows.train.size > BIG_TABLE_CELLS

    @cached_property
    def _trial_rows(self) -> Array:
        """A sample that keeps a few rows of every class, so that a sound script does not fail on it."""
        rows = np.random.default_rng(self._config.seed).permutation(self.split.folds[0].train)
        labels = self.rows.train[self.question.target].iloc[rows]
        rare = rows[labels.groupby(labels).cumcount() < 10] if self.question.classes else rows[:0]
        return np.union1d(rows[: max(TRIAL_ROWS, len(rows) // 50)], rare)

    @cached_property
    def _small_view(self) -> View:
        asked = self.split.folds[0].held[:TRIAL_ROWS]
        view = self.rows.write_view(self._bench.workspace / "views" / "trial", self._trial_rows, asked)
        return dataclasses.replace(view, side=self._views[0].side)

    def _jobs_at_once_share(self, machine: Machine) -> float:
        """Turns seconds of the run into seconds for each job of one node, the final fit included."""
        return machine.workers / (len(self._folds) + 1)

    def _fair_seconds(self, machine: Machine) -> float:
        """What one job may take, so that one script cannot use up a time limit."""
        limit = self._config.agent.time_limit or math.inf
        return min(self._config.exec.timeout, max(1, limit / 2 * min(1, self._jobs_at_once_share(machine))))

    def _job(self, files: Files, timeout: float) -> Job:
        return Job(files, timeout, self._side, seed=self._config.seed)

    def _results(self, node_id: str) -> Path:
        return self._bench.workspace / "results" / node_id

    def _link_shared_files(self) -> None:
        """Lets best_solution.py run in the run folder, without a second copy of the user's files."""
        for name, mirrored in self._side.items():
            link, original = self._bench.folder / name, Path(self._config.data_dir or "") / mirrored.name
            if original.exists():
                link.unlink(missing_ok=True)
                link.symlink_to(original)
            elif not link.exists():  # It came out of an archive, or was renamed.
                made = {
                    path: one for path, one in self._shared.items() if path.split("/")[0] == mirrored.name
                }
                mirror(made, link.parent, copy=False)
