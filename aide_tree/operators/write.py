"""The operators that ask a model for code. They differ only in their template."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from aide_tree.llm import Model, PromptTooLong, Request, UnreadableReply
from aide_tree.operators import memory
from aide_tree.operators.operator import Operator
from aide_tree.operators.subject import START, Subject
from aide_tree.render import render
from aide_tree.tree import Move, Proposal, Reply, Tree

TRIES = 3
ROOMS = (1.0, 0.4, 0.1)  # Shares of the full context, tried in turn when a model finds a prompt too long.
MEMORY_LINES = 8
_TEMPLATES = {name: name for name in ("draft", "debug", "improve", "crossover")}
_TEMPLATES |= dict.fromkeys(("e1", "e2", "m1", "m2", "m3"), "evolve")


def model_operators(model: Model, brief: Callable[[float], str], in_repo: bool) -> list[Operator]:
    brief = cache(brief)
    plans: dict[str, str] = {}
    return [Write(name, model, brief, in_repo, plans) for name in _TEMPLATES]


class Write:
    by_model = True

    def __init__(
        self, name: str, model: Model, brief: Callable[[float], str], in_repo: bool, plans: dict[str, str]
    ) -> None:
        self.name, self._model, self._brief, self._in_repo = name, model, brief, in_repo
        self._plans = plans  # By move, and shared: the tree learns a plan only once its script has run.
        self._rooms: tuple[float, ...] = ROOMS

    async def propose(self, move: Move, tree: Tree) -> Proposal:
        subject, problem = (
            Subject(tree, tree.nodes[move.parents[0]] if move.parents else None, self._in_repo),
            "",
        )
        for turn in range(TRIES):
            reply = await self._ask(move, tree, turn, problem)
            try:
                if reply.refused:
                    raise UnreadableReply("The model, or its provider's filter, declined to answer.")
                if reply.truncated:
                    raise UnreadableReply("The reply was cut off at the length limit. Keep it shorter.")
                proposal = subject.read(reply.text)
            except UnreadableReply as unreadable:
                problem = str(unreadable)
                if reply.final:
                    return Proposal(reply.text[:2000], {}, problem)
            else:
                self._plans[move.id] = memory.gist(proposal)
                return proposal
        return Proposal(reply.text[:2000], {}, f"No usable code in {TRIES} replies. {problem}")

    async def _ask(self, move: Move, tree: Tree, turn: int, problem: str) -> Reply:
        while True:
            room, *smaller = self._rooms
            prompt = self._prompt(move, tree, room)
            if problem:
                prompt = render("prompts/again.md", prompt=prompt, problem=problem)
            try:
                request = Request(self._brief(room), prompt, branched=True)
                if room == ROOMS[0]:  # A history that has grown too long is left behind.
                    request = replace(request, **self._history(move, tree))
                return await self._model.ask(request, move.id, turn)
            except PromptTooLong:
                if not smaller:
                    raise
                self._rooms = tuple(smaller)

    def _history(self, move: Move, tree: Tree) -> dict[str, Any]:
        """Siblings share one conversation, which branches off from the one that wrote their parent."""
        parent = tree.nodes[move.parents[0]] if move.parents else None
        family = tree.children(parent) if parent else tree.roots
        kin = (other.id for other in reversed(family) if other.parents[:1] == move.parents[:1])
        if resume := next(filter(None, map(self._model.session_after, kin)), ""):
            return {"resume": resume}
        ancestors = (up.id for up in tree.lineage(parent)) if parent else ()
        return {"fork": next(filter(None, map(self._model.session_after, ancestors)), "")}

    def _prompt(self, move: Move, tree: Tree, room: float) -> str:
        parents, lines = [tree.nodes[parent] for parent in move.parents], int(MEMORY_LINES * room)
        running = [
            f"{self._plans[other.id]} [still running]"
            for other in tree.pending.values()
            if other.id in self._plans and other.parents == move.parents
        ][:lines]
        siblings = running + memory.siblings(tree, parents[0], lines) if parents else []
        subject = Subject(tree, parents[0] if parents else None, self._in_repo)
        return render(
            f"prompts/{_TEMPLATES[self.name]}.md",
            move=move,
            room=room,
            parents=parents,
            subject=subject,
            experiments=memory.experiments(tree, 3 * lines) + running if subject.is_repo else [],
            best=tree.best,
            start=tree.nodes.get(START),
            approaches=memory.approaches(tree, lines) + running,
            siblings=siblings,
            lessons=memory.lessons(tree, lines, known=siblings),
            failed_fixes=memory.failed_fixes(tree, parents[0], lines) if parents else [],
            ideas=[memory.intent(tree, tree.untuned(parent)) for parent in parents],
            intent=memory.intent(tree, parents[0]) if parents else "",
        ).lstrip()
