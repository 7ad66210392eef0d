"""The operators that ask a model what to do next. Each answers with the move to make, or with a stop."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

from aide_tree.llm import Model, PromptTooLong, Request, UnreadableReply, read_json
from aide_tree.llm.replies import read_verdict
from aide_tree.operators import memory
from aide_tree.operators.subject import Subject
from aide_tree.operators.write import ROOMS
from aide_tree.render import render
from aide_tree.tree import Move, Node, Reply, Stop, Tree

log = logging.getLogger("aide")

HISTORY = 15
VERDICTS = ("refine", "pivot", "stop")
_REVIEW = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": list(VERDICTS)},
        "directive": {"type": "string"},
        "node": {"type": ["integer", "null"]},
    },
    "required": ["verdict", "directive", "node"],
    "additionalProperties": False,
}


class _Decider:
    by_model = True
    name: str

    def __init__(self, model: Model, brief: Callable[[float], str], in_repo: bool) -> None:
        self._model, self._brief, self._in_repo = model, brief, in_repo

    async def _ask(
        self, tree: Tree, topic: str, request: Callable[[float, dict[str, Any]], Request]
    ) -> Reply:
        for room in ROOMS:
            recent = _attempts(tree, max(2, int(HISTORY * room)))
            values = {
                "room": room,
                "history": [memory.attempt(node) for node in recent],
                "earlier": sum(node.by_model for node in tree.nodes.values()) - len(recent),
                "last": _last(tree),
                "best": tree.best,
                "subject": Subject(tree, _last(tree), self._in_repo),
                "may_stop": _may_stop(tree),
            }
            try:
                return await self._model.ask(request(room, values), topic)
            except PromptTooLong:
                if room == ROOMS[-1]:
                    raise
        raise AssertionError


class Attempt(_Decider):
    """The coder decides. Its reply is the first one of the move that it leads to, so it is paid for once."""

    name = "attempt"

    async def propose(self, move: Move, tree: Tree) -> Move | Stop:
        last = _last(tree)
        reply = await self._ask(
            tree,
            move.id,
            lambda room, values: Request(self._brief(room), render("prompts/attempt.md", **values).lstrip()),
        )
        verdict, reason = read_verdict(reply.text, ["stop"])
        with suppress(UnreadableReply):
            Subject(tree, last, self._in_repo).read(reply.text)
            verdict = ""
        if verdict and not reply.truncated and _may_stop(tree):
            return Stop("model_stop", f"The model chose to stop. {reason}".strip())
        return _build_on(last)


class Review(_Decider):
    """A reviewer decides, and the coder follows its directive."""

    name = "review"

    async def propose(self, move: Move, tree: Tree) -> Move | Stop:
        def request(room: float, values: dict[str, Any]) -> Request:
            system = render("prompts/reviewer.md", brief=self._brief(room))
            return Request(system, render("prompts/review.md", **values).lstrip(), _REVIEW)

        last, text = _last(tree), (await self._ask(tree, f"{move.id}/review", request)).text
        answer = read_json(text) or {}
        verdict, directive = str(answer.get("verdict")).strip().lower(), str(answer.get("directive") or "")
        if not answer:
            verdict, directive = read_verdict(text, VERDICTS)
        directive = re.sub(r"\s+", " ", directive).strip()[:500]
        if verdict == "stop" and _may_stop(tree):
            return Stop("reviewer_stop", f"The reviewer chose to stop. {directive}".strip())
        if verdict == "pivot":
            return Move(
                "draft",
                hint=f"{'Pivot' if last else 'Start'}: {directive or 'Try another family of methods.'}",
            )
        named = tree.nodes.get(str(answer.get("node")))
        usual = last if last and last.status == "buggy" else tree.best
        if verdict != "refine":
            log.warning("The reviewer gave no directive that can be followed, so the coder chooses.")
        hint = f"Refine: {directive}" if verdict == "refine" and directive else ""
        return _build_on(named if named and named.files else usual, hint)


def _attempts(tree: Tree, count: int) -> list[Node]:
    return list(islice((node for node in reversed(tree.nodes.values()) if node.by_model), count))[::-1]


def _last(tree: Tree) -> Node | None:
    """The model's latest script; until it has written one, the baseline."""
    return next((node for node in reversed(tree.nodes.values()) if node.by_model and node.files), tree.best)


def _may_stop(tree: Tree) -> bool:
    """Not before a script of the model's has worked. A pruned one has, and lost to a better."""
    return any(node.by_model and node.status != "buggy" for node in tree.nodes.values())


def _build_on(node: Node | None, hint: str = "") -> Move:
    if node is None:
        return Move("draft", hint=hint)
    return Move("debug" if node.status == "buggy" else "improve", (node.id,), hint)
