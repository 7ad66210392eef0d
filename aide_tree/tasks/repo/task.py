"""Improving some files of a repository, which the user's own command scores."""

import asyncio
import json
import logging
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from aide_tree.config import Config
from aide_tree.errors import InputError, some
from aide_tree.files import decode, write_whole
from aide_tree.interpreter import Runner
from aide_tree.render import render
from aide_tree.tasks.fingerprint import fingerprint_of
from aide_tree.tasks.repo import rules
from aide_tree.tasks.repo.branch import Branch, Origin
from aide_tree.tasks.repo.checkout import Checkout
from aide_tree.tasks.repo.evaluator import Evaluator
from aide_tree.tasks.task import Bench
from aide_tree.tree import Evaluation, Files, Move, Node, Proposal, Result, Score, TaskInfo

log = logging.getLogger("aide")

STATE = "repo.json"
EXTRA_IF_NOISY = 2  # Every later decision rests on this measure of the noise.
_NEEDED = {
    "files": 'repo.files="[prompts/*.md]"',
    "command": 'repo.command="python evaluate.py"',
    "metric": "repo.metric=score",
    "maximize": "repo.maximize=true",
}


class BrokenBaseline(InputError):
    def __init__(self, run: Evaluation, when: str = "") -> None:
        self.run, self.summary = run, f"The baseline fails{when}: {run.error.rstrip('.')}."
        super().__init__(f"{self.summary} To see its output, run aide check with the same keys.")


async def load_repo(
    config: Config, runner: Runner, workspace: Path, resumed: Path | None = None
) -> "RepoTask":
    if missing := [example for key, example in _NEEDED.items() if getattr(config.repo, key) in (None, [])]:
        raise InputError(f"repo.path needs more keys, such as: {' '.join(missing)}")
    checkout = await asyncio.to_thread(Checkout, config, workspace)
    task = RepoTask(config, checkout, Evaluator(config, checkout, runner, workspace))
    stored = resumed / STATE if resumed else None
    await task.measure(json.loads(stored.read_text()) if stored and stored.exists() else {})
    return task


class RepoTask:
    info: TaskInfo
    baseline: Evaluation

    def __init__(self, config: Config, checkout: Checkout, evaluator: Evaluator) -> None:
        self._config, self.checkout, self.evaluator = config, checkout, evaluator
        self._description = config.desc_file and decode(Path(config.desc_file).read_bytes())
        self._screened: dict[str, Score | None] = {}  # The quick command's scores, by node.
        self._where = ""
        settings = {
            "A setting": f"{config.goal} {config.eval} {config.repo.command} {config.repo.quick_command}"
        }
        for name, text in {**checkout.files, **settings}.items():
            for secret in filter(re.compile("KEY|TOKEN|SECRET|PASS", re.I).search, config.repo.env):
                if evaluator.mask(text).count(f"<{secret}>") > text.count(f"<{secret}>"):
                    raise InputError(f"{name} holds the value of {secret}, which would be stored. Remove it.")

    async def measure(self, stored: dict[str, Any]) -> None:
        """`stored` is what an earlier start of this run found."""
        repo, digests = self._config.repo, self.checkout.digests
        if changed := [name for name, old in stored.get("digests", {}).items() if digests.get(name) != old]:
            raise _changed(some(changed))
        self.evaluator.units |= stored.get("units", {})
        kinds = [True] * bool(repo.quick_command) + [False]
        first = {quick: await self._run_baseline(quick) for quick in kinds}
        self.evaluator.protect()
        self._quick = (await self._repeated(first[True], quick=True)).score if repo.quick_command else None
        self.baseline = first[False] if stored else await self._repeated(first[False], quick=False)
        assert self.baseline.score
        if stored:
            before = Score(**stored["baseline"])
            # This covers what has no digest, such as the packages.
            if (
                repo.repeats > 1
                and not before.samples
                and not math.isclose(before.value, self.baseline.score.value)
            ):
                raise _changed(
                    f"The baseline's score, once {before.value:.6g} and now {self.baseline.score.value:.6g},"
                )
            self.baseline = replace(self.baseline, score=before)
        self._stored, self.info = stored, self._info()

    async def _run_baseline(self, quick: bool, when: str = "") -> Evaluation:
        run = await self.evaluator.run(self.checkout.files, "the baseline", quick=quick)
        if run.error:
            raise BrokenBaseline(run, when)
        return run

    async def _repeated(self, first: Evaluation, quick: bool) -> Evaluation:
        runs, repeats = [first], self._config.repo.repeats
        while (score := rules.average(runs).score) and len(runs) < repeats + EXTRA_IF_NOISY * bool(
            score.samples
        ):
            runs.append(await self._run_baseline(quick, " when it is repeated"))
        return rules.average(runs)

    @property
    def _base(self) -> Score:
        assert self.baseline.score
        return self.baseline.score

    def _info(self) -> TaskInfo:
        repo, mask, notes = self._config.repo, self.evaluator.mask, []
        if samples := self._base.samples:
            notes.append(f"The score is noisy: the baseline gave {min(samples):.6g} to {max(samples):.6g}.")
        if outputs := sorted(self.evaluator.outputs - self.checkout.caches):
            notes.append(f"The command rewrites {some(outputs)}, which is therefore not read-only.")
        return TaskInfo(
            goal=mask(self._config.goal or f"{'Raise' if repo.maximize else 'Lower'} {repo.metric}."),
            metric=repo.metric or "",
            maximize=bool(repo.maximize),
            validation=mask(f"the command `{repo.command}`"),
            notes=notes,
            baseline={"the working tree": self._base.value},
            fingerprint=fingerprint_of(repo.command, repo.metric, repo.maximize, self.checkout.files),
        )

    def open(self, bench: Bench) -> Mapping[str, Proposal]:
        self._bench, checkout = bench, self.checkout
        _keep_from_git(bench.folder.parent, "/.lock", self._config)
        _keep_from_git(bench.folder, "*", self._config)
        state = self._stored or {
            "origin": asdict(Origin.now(checkout.git, bench.folder.name)),
            "baseline": asdict(self._base),
            "units": self.evaluator.units,
            "digests": {
                name: one for name, one in checkout.digests.items() if name not in self.evaluator.outputs
            },
        }
        write_whole(bench.folder / STATE, json.dumps(state))
        self._branch = Branch(checkout, Origin(**state["origin"]))
        self._deliver()  # A kill may have come between the journal and the branch.
        return {"baseline": Proposal("The working tree as it stands.", checkout.files)}

    def brief(self, room: float) -> str:
        mask = self.evaluator.mask  # Before any cut, which could leave half of a value.
        return render(
            "prompts/repo.md",
            task=self.info,
            repo=replace(self._config.repo, command=mask(self._config.repo.command or "")),
            evaluation=mask(self._config.eval or ""),
            description=mask(self._description or ""),
            context={name: mask(text) for name, text in self.checkout.context.items()},
            baseline=self._base,
            per_line=self._price_of(1),
            seconds=self._config.exec.timeout,
            machine=self._bench.machine,
            room=room,
        )

    async def evaluate(self, move: Move, files: Files) -> Evaluation:
        tree, repo, original = self._bench.tree, self._config.repo, self.checkout.files
        if files == original:
            return self.baseline
        # A fix is part of the experiment that it mends.
        lines = (tree.lineage(tree.nodes[parent]) for parent in move.parents)
        parents = [next((up.files for up in line if up.status != "buggy"), original) for line in lines]
        if error := rules.broken(repo, files, original, parents or [original]):
            return Evaluation("buggy", error=error)
        runs = [await self._screen(move, files)] if repo.quick_command else []
        if not (runs and runs[0].error):
            runs.append(await self.evaluator.run(files, f"node {move.id}"))
        result, fresh = runs[-1], list[Evaluation]()
        # The run that raised the hope is left out of the average: it was picked for being high.
        while result.score and self._is_in_doubt(result.score, runs[-1], len(fresh)):
            fresh.append(await self.evaluator.run(files, f"node {move.id}, repeat {len(fresh) + 1}"))
            result = fresh[-1] if fresh[-1].error else rules.average(fresh)
        result = replace(result, seconds=sum(run.seconds for run in runs + fresh))
        # Nothing is awaited from here on, so the best cannot change before the node joins the tree.
        if result.score and (reason := self._objection(result.score, files)):
            error = f"It scored {result.score.value:.6g} against {self._best[0].value:.6g}, but {reason}."
            return replace(result, status="pruned", score=None, error=error)
        return result

    async def _screen(self, move: Move, files: Files) -> Evaluation:
        run = await self.evaluator.run(files, f"node {move.id}, quick", quick=True)
        self._screened[move.id], best = run.score, self._bench.tree.best
        if not (run.score and self._quick):
            return run
        bar: Score | None = self._quick
        if best and best.files != self.checkout.files:
            if best.id not in self._screened:  # After a resume.
                again = await self.evaluator.run(best.files, f"node {best.id}, quick", quick=True)
                self._screened[best.id] = again.score
            bar = self._screened[best.id]
        if bar and -run.score.gain_over(bar, self.info.maximize).amount > rules.noise(
            self._quick, bar, run.score
        ):
            error = f"The quick command gave {run.score.value:.6g}, against {bar.value:.6g} for the best."
            return replace(run, status="pruned", score=None, error=error)
        return run

    @property
    def _best(self) -> tuple[Score, Files]:
        best = self._bench.tree.best
        return (best.score, best.files) if best and best.score else (self._base, self.checkout.files)

    def _gain(self, score: Score) -> float:
        return score.gain_over(self._best[0], self.info.maximize).amount

    def _price_of(self, lines: int) -> float:
        return lines * self._config.repo.min_gain_per_line * (abs(self._base.value) or 1)

    def _is_in_doubt(self, score: Score, first: Evaluation, repeats: int) -> bool:
        """Repeats, once begun, go on to the end unless the gain is gone."""
        if self._gain(score) <= 0 or repeats >= self._config.repo.repeats:
            return False
        if not self._base.samples:  # A coarse score can repeat by chance, and a change can bring noise.
            assert first.score
            is_repeated = repeats > 0 and not score.samples and score.value == first.score.value
            return self._config.repo.repeats > 1 and not is_repeated
        return repeats > 0 or self._gain(score) <= rules.noise(self._base, self._best[0], score)

    def _objection(self, score: Score, files: Files) -> str:
        """Why a score that beats the best is not kept, if it is not."""
        (best, best_files), gain = self._best, self._gain(score)
        if gain <= 0:
            return ""
        if math.isclose(score.value, best.value, rel_tol=1e-12):
            return "that is a tie"
        if gain <= (noise := rules.noise(self._base, best, score)):
            return f"repeats did not confirm a gain beyond the noise of {noise:.3g}"
        if gain < (price := self._price_of(added := rules.lines(files) - rules.lines(best_files))):
            return f"{added:,} more lines must gain at least {price:.3g}"
        return ""

    def keep(self, node: Node) -> None:
        if node is self._bench.tree.best:
            self._deliver()

    def _deliver(self) -> None:
        if self._best[1] == self.checkout.files:
            return
        try:
            patch, where = self._branch.write(self._bench.tree)
        except InputError as problem:  # The journal has the files, so the search can go on.
            self._where = f"The branch and best.patch are out of date: {problem}"
            log.warning(self._where)
            return
        write_whole(self._bench.folder / "best.patch", patch)
        self._where = where

    def seconds_to_finish(self) -> float:
        return 0

    async def finish(self, seconds: float) -> Result:
        return Result(notes=[self._where or "No change was kept, so there is no branch and no patch."])


def _changed(what: str) -> InputError:
    return InputError(
        f"{what} has changed since this run began, so new scores could not be compared with the old. "
        "Restore it, or start a new run."
    )


def _keep_from_git(folder: Path, pattern: str, config: Config) -> None:
    """So that `git status` stays as it was when our folders lie in the repository."""
    folder, root = folder.expanduser().resolve(), Path(config.repo.path or "").expanduser().resolve()
    inside = any((up / ".git").exists() for up in folder.parents) and not root.is_relative_to(folder)
    if inside and folder.is_dir() and not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(f"/.gitignore\n{pattern}\n")
