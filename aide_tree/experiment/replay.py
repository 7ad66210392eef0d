"""Repeating an earlier run. What depended on which job finished first is taken from its journal."""

import copy
from pathlib import Path
from typing import Any, cast

from aide_tree.llm.names import ModelName
from aide_tree.search import Plan, Turn
from aide_tree.tasks import Task
from aide_tree.tree import Evaluation, Files, Journal, Move, Proposal, Stop, Tree


def source_of(model: str | None) -> Journal | None:
    name = ModelName.parse(model) if model else None
    return (
        Journal.read(Path(name.model).expanduser().absolute()) if name and name.backend == "replay" else None
    )


def settings_for(source: Journal) -> list[dict[str, Any]]:
    """Layers that give the same task, with no limit to end it sooner and no model to call."""
    cleared = (
        "agent.mode",
        "agent.time_limit",
        "agent.cost_limit",
        "agent.code.price",
        "agent.feedback.price",
        "report.price",
        "seed_from.sha",
        "seed_from.run",
        "seed_from.file",
    )
    steps = sum(node.by_model for node in source.tree.nodes.values())
    own = {key: value for key, value in source.config.items() if key not in ("log_dir", "workspace_dir")}
    return [own, dict.fromkeys(cleared) | {"agent.steps": max(steps, 1), "agent.search.prune": False}]


def repeating(plan: Plan, source: Tree) -> Plan:
    config = copy.deepcopy(plan.config)
    config.agent.steps = len(source.moves) + 1  # The moves say when to stop, and the last may be no step.
    names = {node.operator for node in source.nodes.values() if not node.by_model}
    operators = [
        *(one for one in plan.operators if one.by_model),
        *(_Recorded(name, source) for name in names),
    ]
    return Plan(config, cast(Task, _SameCuts(plan.task, source)), [_SameMoves(source)], operators)


class _SameMoves:
    def __init__(self, source: Tree) -> None:
        self._moves = [move for move in source.moves.values() if move.id in source.nodes]

    def choose(self, tree: Tree, turn: Turn) -> Move | Stop | None:
        if len(tree.moves) >= len(self._moves):
            return (
                None if turn.in_flight else Stop("replayed", "Every move of the earlier run was made again.")
            )
        move = self._moves[len(tree.moves)]
        return move if move.operator in turn.operators and set(move.parents) <= tree.nodes.keys() else None


class _Recorded:
    """Stands in for an operator that needs no model."""

    by_model = False

    def __init__(self, name: str, source: Tree) -> None:
        self.name, self._source = name, source

    async def propose(self, move: Move, tree: Tree) -> Proposal:
        node = self._source.nodes[move.id]
        return Proposal(node.plan, node.files, "" if node.files else node.error)


class _SameCuts:
    """The task, but a script that was pruned or ran out of time is not run again."""

    def __init__(self, task: Task, source: Tree) -> None:
        self._task, self._source = task, source

    async def evaluate(self, move: Move, files: Files) -> Evaluation:
        old = self._source.nodes[move.id]
        if old.status == "pruned" or old.error.startswith("Timed out"):
            return Evaluation(old.status, None, old.output, old.error)
        return await self._task.evaluate(move, files)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._task, name)
