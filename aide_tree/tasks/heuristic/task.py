"""Searching for a function or a class, which the user's own evaluator scores."""

import logging
import math
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from aide_tree.config import HEURISTIC_SECONDS, Config
from aide_tree.errors import InputError, some
from aide_tree.interpreter import Machine, Runner
from aide_tree.render import render
from aide_tree.tasks.heuristic.scorer import Scorer, where
from aide_tree.tasks.task import SCRIPT, Bench
from aide_tree.tree import Evaluation, Files, Journal, Move, Node, Proposal, Result, TaskInfo

log = logging.getLogger("aide")

MARK = re.compile(r"#[ \t]*tune:")
TUNING_ROUNDS = 20  # With no model and no limit, a search has time for at least this many evaluations.


async def load_problem(
    config: Config, runner: Runner, machine: Machine, workspace: Path, *, has_model: bool
) -> "HeuristicTask":
    scorer = Scorer(config, runner, workspace)
    await scorer.build()
    baseline = await scorer.score(scorer.template, "the template")
    if not baseline.score:
        raise InputError(
            f"The template does not score{where(baseline.output)}: {baseline.error.rstrip('.')}. "
            f"For the details, run: aide check {shlex.quote(str(config.problem))}"
        )
    agent = config.agent
    if own_limit := not (has_model or agent.steps or agent.time_limit):
        agent.time_limit = max(HEURISTIC_SECONDS, round(TUNING_ROUNDS * baseline.seconds))
    if not has_model and not MARK.search(scorer.template):
        log.warning(
            "The template marks no constants, so with no model it is only scored. "
            "Mark some like `WEIGHT = 1.0  # tune: 0.1..10 log`, or set an API key."
        )
    return HeuristicTask(config, scorer, baseline, may_overrun=own_limit)


class HeuristicTask:
    def __init__(self, config: Config, scorer: Scorer, baseline: Evaluation, may_overrun: bool) -> None:
        assert baseline.score
        self._scorer, self._baseline = scorer, baseline
        self._may_overrun = may_overrun  # A limit that nobody asked for must not cost the held-out score.
        self.info = TaskInfo(
            goal="\n\n".join(filter(None, [scorer.description, config.goal])),
            metric="score",
            maximize=False,
            validation="the problem's own evaluator",
            notes=[f"Withheld from candidates: {some(scorer.withheld)}."] if scorer.withheld else [],
            baseline={"the template": baseline.score.value},
            fingerprint=scorer.fingerprint,
        )

    def open(self, bench: Bench) -> Mapping[str, Proposal]:
        self._bench = bench
        return {"template": Proposal("The problem's template, as given.", {SCRIPT: self._scorer.template})}

    def brief(self, room: float) -> str:
        return render(
            "prompts/heuristic.md",
            task=self.info,
            scorer=self._scorer,
            baseline=self._baseline,
            room=room,
            machine=self._bench.machine,
            seconds=self._scorer.timeout,
        )

    async def evaluate(self, move: Move, files: Files) -> Evaluation:
        code = next(iter(files.values()))
        if code == self._scorer.template:
            return self._baseline
        return await self._scorer.score(code, f"node {move.id}", priority=not move.by_model)

    def adopt(self, source: Journal, node: Node, node_id: str) -> bool:
        return True

    def keep(self, node: Node) -> None:
        """The journal has all there is."""

    def seconds_to_finish(self) -> float:
        """The held-out instances may be more or larger than the others."""
        best = self._bench.tree.best
        return min(self._scorer.held_out_timeout, 2 + 5 * best.seconds) if best else 0

    async def finish(self, seconds: float) -> Result:
        best = self._bench.tree.best
        assert best
        if not self._scorer.held_out_timeout:
            return Result()
        seconds = math.inf if self._may_overrun else max(seconds, self.seconds_to_finish())
        sealed = await self._scorer.score_held_out(best.code, seconds)
        if not sealed.score:
            return Result(notes=[f"Node {best.id} failed on the held-out instances: {sealed.error}."])
        return Result(sealed=sealed.score)
