"""The loop: ask the policy for a move whenever there is room, and turn each move into a node."""

import asyncio
import dataclasses
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.interpreter import Runner
from aide_tree.llm import ModelError
from aide_tree.operators import Operator
from aide_tree.search.budget import Budget
from aide_tree.search.policy import Policy, Turn
from aide_tree.search.twins import Twins
from aide_tree.tasks import Task
from aide_tree.tree import Evaluation, Journal, Move, Node, Proposal, Stop, Usage

POLL_SECONDS = 0.02  # A worker can come free while no node finishes.


class Plan(NamedTuple):
    config: Config
    task: Task
    policies: Sequence[Policy]  # The first that has a move gets it.
    operators: Sequence[Operator]


class Search:
    def __init__(self, plan: Plan, journal: Journal, runner: Runner, on_change: Callable[[], None]) -> None:
        config, task, policies, operators = plan
        self._journal, self._tree, self._task, self._runner = journal, journal.tree, task, runner
        self._policies, self._on_change = policies, on_change
        self._operators = {operator.name: operator for operator in operators}
        self._seed, self._code_ahead = config.seed, config.agent.search.code_ahead
        self._budget = Budget(config.agent, journal, has_model=any(one.by_model for one in operators))
        self._workers = runner.idle
        self._twins = Twins(self._tree, only_run=bool(config.data_dir or config.problem))
        self._running: dict[str, asyncio.Task[None]] = {}
        self._proposing: set[str] = set()
        # Moves that a stopped run left unfinished go first: their replies may already be paid for.
        self._left_over = list(self._tree.pending.values())
        self._stop: Stop | None = None

    async def run(self) -> Stop:
        try:
            while (seconds := self._budget.seconds_left - self._task.seconds_to_finish()) > 0:
                began = self._begin_a_move()
                if not began and self._is_over():
                    return self._stop or self._out_of_moves()
                # After a new move, let it queue its jobs before looking for idle workers again.
                timeout = min(seconds, POLL_SECONDS / 20 if began else POLL_SECONDS)
                await asyncio.wait(self._running.values(), timeout=timeout, return_when="FIRST_COMPLETED")
                for node_id in [key for key, running in self._running.items() if running.done()]:
                    self._running.pop(node_id).result()
            return self._stop or Stop("time_limit", "The time limit was reached.")
        finally:
            for running in self._running.values():
                running.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)

    @property
    def _wants_steps(self) -> bool:
        return not self._stop and self._budget.begun < self._budget.steps

    def _is_over(self) -> bool:
        """Filler never delays the end, unless it is the only hope of a result."""
        steps_in_flight = any(self._budget.counts(self._tree.moves[key]) for key in self._running)
        return not self._running or not (steps_in_flight or self._wants_steps or self._tree.best is None)

    def _out_of_moves(self) -> Stop:
        if self._wants_steps:
            return Stop("exhausted", "There was nothing left to try.")
        steps = self._budget.steps
        return Stop("steps", "The one step was taken." if steps == 1 else f"All {steps} steps were taken.")

    def _begin_a_move(self) -> bool:
        # The baseline goes first. After that the model does, as it is the slower to answer.
        for by_model in (True, False) if self._tree.moves else (False, True):
            if self._has_room(by_model) and (move := self._choose(by_model)):
                self._budget.begun += self._budget.counts(move)
                self._proposing.add(move.id)
                self._running[move.id] = asyncio.create_task(self._make(move))
                self._on_change()
                return True
        return False

    def _has_room(self, by_model: bool) -> bool:
        if self._code_ahead == 0 and self._running:
            return False
        alike = [key for key in self._running if self._tree.moves[key].by_model == by_model]
        if by_model:
            # Bounded by code_ahead and not by the workers, so that most steps build on finished ones.
            asking = len(self._proposing.intersection(alike))
            return self._wants_steps and len(alike) <= self._code_ahead and asking < max(self._code_ahead, 1)
        filling = self._budget.has_model and (len(alike) < len(self._running) or not self._tree.best)
        # Each has queued its jobs by now, unless its task uses no runner; then this is what bounds them.
        return (self._wants_steps or filling) and self._runner.idle > 0 and len(alike) < self._workers

    def _choose(self, by_model: bool) -> Move | None:
        offered = frozenset(name for name, one in self._operators.items() if one.by_model == by_model)
        if move := next((move for move in self._left_over if move.operator in offered), None):
            self._left_over.remove(move)
            return move
        node_id = str(self._tree.next_id)
        for policy in self._policies if offered else ():
            rng = random.Random(f"{self._seed} {node_id}")
            choice = policy.choose(self._tree, Turn(offered, self._budget.progress, len(self._running), rng))
            if isinstance(choice, Stop):
                self._stop = self._stop or choice
                return None
            if choice and choice.operator not in self._operators and by_model:
                raise InputError(f"The policy chose {choice.operator!r}, which is not an operator.")
            if choice and choice.operator in offered:
                node_id = (
                    choice.id if choice.id and int(choice.id) > int(node_id) else node_id
                )  # A replay skips some.
                self._journal.begin(dataclasses.replace(choice, id=node_id, by_model=by_model))
                return self._tree.moves[node_id]
        return None

    async def _make(self, move: Move) -> None:
        try:
            while isinstance(
                proposal := await self._operators[move.operator].propose(move, self._tree), Move
            ):
                self._journal.begin(move := dataclasses.replace(proposal, id=move.id, by_model=move.by_model))
        except ModelError as error:
            self._stop = self._stop or Stop(error.reason, str(error))
            return  # The move stays pending, for a resume.
        finally:
            self._proposing.discard(move.id)
        if isinstance(proposal, Stop):
            self._journal.withdraw(move.id)
            self._stop = self._stop or proposal
            return
        self._on_change()  # The model has answered, and been paid.
        twin, essence = None, self._twins.essence(proposal.files)
        if proposal.error:
            evaluation = Evaluation("buggy", error=proposal.error)
        elif (first := self._twins.first_with(essence, move.id)) == move.id:
            evaluation = await self._task.evaluate(move, proposal.files)
            if evaluation.score and not evaluation.score.is_finite:  # From a user's own task.
                reason = "The score, or a part of it, is not a finite number."
                evaluation = dataclasses.replace(evaluation, status="buggy", score=None, error=reason)
        else:
            if first not in self._tree.nodes:
                await asyncio.shield(self._running[first])
            twin = self._tree.nodes[first]
            evaluation = Evaluation(twin.status, twin.score, twin.output, twin.error)
        self._journal.add(self._node(move, proposal, essence, evaluation, twin))
        self._task.keep(self._tree.nodes[move.id])
        self._stop = self._stop or self._budget.same_failure(self._tree) or self._budget.plateau(self._tree)
        self._on_change()

    def _node(
        self, move: Move, proposal: Proposal, essence: str, evaluation: Evaluation, twin: Node | None
    ) -> Node:
        # A fix is measured against the last script in its line that worked.
        lines = (self._tree.lineage(self._tree.nodes[parent]) for parent in move.parents)
        before = [next((up.score for up in line if up.score), None) for line in lines]
        score, maximize = evaluation.score, self._tree.maximize
        gains = [score.gain_over(old, maximize) for old in before if score and old]
        replies = [
            reply
            for topic in (f"{move.id}/review", move.id, f"{move.id}/score")
            for reply in self._journal.replies.get(topic, ())
        ]
        return Node(
            **vars(move),
            **vars(evaluation),
            plan=proposal.plan,
            files=proposal.files,
            gain=min(gains, key=lambda gain: gain.amount, default=None),
            same_as=twin.id if twin else None,
            essence=essence,
            usage=sum((reply.usage for reply in replies), Usage()),
            finished=round(self._journal.clock(), 3),
        )
