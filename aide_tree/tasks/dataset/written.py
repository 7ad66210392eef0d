"""A scorer that a model writes: asking for it, checking it, and running it in the sandbox."""

import ast
import dataclasses
import hashlib
import json
import logging
import math
import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.files import write_whole
from aide_tree.interpreter import Job, Machine, Runner
from aide_tree.llm import Model, ModelError, Request, UnreadableReply, read_program
from aide_tree.llm.scripts import parse
from aide_tree.render import render
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.wish import Wish
from aide_tree.tree import Reply, Score

log = logging.getLogger("aide")

FILE = "scorer.py"
TRIES = 4
Made = TypeVar("Made")


class NoLabelTable(InputError):
    """The data is not rows with a number or a class each. A model's splitter may be able to read it."""


class Failure(Exception):
    """The message holds no label, so a candidate's author may read it. `detail` is for the scorer's."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class Program:
    """The model's file. What it states is read from its text, as it must never run in this process."""

    def __init__(self, code: str) -> None:
        self.code, self.sha = code, hashlib.sha256(code.encode(errors="replace")).hexdigest()
        self.stated: dict[str, Any] = {}
        if not (tree := parse(code)):
            raise Failure("It is not valid Python.")
        for statement in tree.body:
            match statement:
                case ast.Assign([ast.Name(key)], ast.Constant(value)) | ast.AnnAssign(
                    ast.Name(key), _, ast.Constant(value)
                ):
                    self.stated[key] = value

    def states(self, key: str, kind: type[Made]) -> Made:
        if not isinstance(value := self.stated.get(key), kind) or value == "":
            raise Failure(f"It must set {key} to a plain {kind.__name__} literal.")
        return value

    @property
    def metric(self) -> str:
        return _one_line(self.states("METRIC", str), 40)

    @property
    def maximize(self) -> bool:
        return self.states("HIGHER_IS_BETTER", bool)

    def without(self, *names: str) -> str:
        """The code less these functions and constants."""
        tree = ast.parse(self.code)
        tree.body = [
            one
            for one in tree.body
            if not any(re.match(rf"(def )?{name}\b", ast.unparse(one)) for name in names)
        ]
        return ast.unparse(tree)

    def save(self, folder: Path) -> None:
        """A copy to read. What runs comes from the journal."""
        path = folder / FILE
        if path.exists() and (edited := hashlib.sha256(path.read_bytes()).hexdigest()) != self.sha:
            aside = path.replace(path.with_name(f"scorer.edited-{edited[:8]}.py"))
            log.warning("This run keeps the scorer that it began with. Your edited copy is now %s.", aside)
        write_whole(path, self.code)


@dataclass(frozen=True)
class Workshop:
    """What it takes to have a program written and to run it."""

    config: Config
    model: Model | None
    replies: Mapping[str, Sequence[Reply]]  # The journal's, by topic.
    runner: Runner
    machine: Machine
    workspace: Path

    async def commission(
        self, topic: str, wish: Wish, prompt: str, check: Callable[[Program], Awaitable[Made]], advice: str
    ) -> Made:
        """What `check` makes of the first program that passes it."""
        # A run begins only once a program has passed, so its last reply is the frozen one.
        frozen = list(self.replies.get(topic, ()))[-1:]
        system, question = render("prompts/wish.md", wish=wish, room=1), prompt
        for turn in range(1 if frozen else TRIES):
            reply = frozen[0] if frozen else await self._ask(Request(system, question), topic, turn, advice)
            code = ""
            try:
                if reply.truncated:
                    raise UnreadableReply("The reply was cut off at the length limit.")
                program = Program(code := read_program(reply.text)[1])
                if reason := program.stated.get("CANNOT"):
                    raise InputError(f"The model declined to write a scorer: {_one_line(reason)!r}. {advice}")
                return await check(program)
            except (Failure, UnreadableReply) as failure:
                problem, detail = str(failure), getattr(failure, "detail", "")
            if reply.final and not frozen:
                raise InputError(f"The model wrote no scorer. {problem} {advice}")
            question = render(
                "prompts/mend_scorer.md", prompt=prompt, code=code, problem=problem, detail=detail
            )
        what = (
            "This run's scorer no longer passes its checks"
            if frozen
            else (f"The model wrote no sound scorer in {TRIES} tries")
        )
        said = detail.strip().rpartition("\n")[2]
        raise InputError(f"{what}. {_one_line(f'{problem} ({said})' if said else problem, 500)} {advice}")

    async def _ask(self, request: Request, topic: str, turn: int, advice: str) -> Reply:
        assert self.model
        try:
            return await self.model.ask(request, topic, turn)
        except ModelError as error:
            raise InputError(f"The model could not be asked for a scorer: {error} {advice}") from None

    async def call(
        self,
        program: Program,
        action: str,
        inputs: Mapping[str, Path],
        order: object,
        results: Path,
        seed: int = 0,
    ) -> Any:
        """Run one action of templates/written/run.py.jinja in a job of its own, ahead of waiting scripts."""
        files = {"run.py": render("written/run.py.jinja", action=action), FILE: program.code}
        job = Job(
            files | {"order.json": json.dumps(order)},
            self.config.exec.timeout,
            inputs,
            results,
            seed,
            -1,
            "scoring",
        )
        outcome = await self.runner.run(job)
        with suppress(OSError, ValueError, LookupError, TypeError):
            report = json.loads((results / "report.json").read_bytes())
            if "raised" not in report:
                return report["result"]
            # Not the exception's own words, which may quote a label.
            line = program.code.split("\n")[report["line"] - 1].strip() if report["line"] else ""
            where = f" at `{line[:200]}`" if line else ""
            raise Failure(f"The scorer raised {report['raised']}{where}.", outcome.output)
        raise Failure(
            "The scorer crashed, or ran out of time or memory.", f"{outcome.output}\n{outcome.error}"
        )

    def scratch(self) -> "tempfile.TemporaryDirectory[str]":
        self.workspace.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix="scoring-", dir=self.workspace)

    async def score(
        self,
        program: Program,
        action: str,
        inputs: Mapping[str, Path],
        order: Mapping[str, object],
        blocks: Array | None = None,
        folds: Array | None = None,
        seed: int = 0,
    ) -> Score:
        """The value, each fold's and the jackknife samples. `blocks` and `folds` number each row's."""
        groupings = {"blocks": blocks, "folds": folds}
        order = {**order, **{key: [] if rows is None else rows.tolist() for key, rows in groupings.items()}}
        with self.scratch() as results:
            found = await self.call(program, action, inputs, order, Path(results), seed)
        value, without = found["value"], np.array(found["without"], float)
        if not math.isfinite(value):
            raise Failure(f"The scorer gave {value}.")
        with np.errstate(all="ignore"):
            samples = len(without) * value - (len(without) - 1) * without
        score = Score(value, samples.tolist() if np.isfinite(samples).all() else ())
        parts = {f"fold {at}": part for at, part in enumerate(found["folds"], 1) if math.isfinite(part)}
        return dataclasses.replace(score, parts=parts)


async def verify(program: Program, count: int, score: Callable[[Array, int], Awaitable[Score]]) -> str:
    """Check a scorer, and say so. `score(order, seed)` hands it the `count` true answers in that order."""
    name, maximize = program.metric, program.maximize
    right, mixed = np.arange(count), np.random.default_rng(0).permutation(count)
    values = []
    for what, order, seed in (("true", right, 0), ("shuffled", mixed, 0), ("shuffled", mixed, 1)):
        try:
            values.append((await score(order, seed)).value)
        except Failure as failure:
            raise Failure(f"{failure} It was given the {what} answers.", failure.detail) from None
    truth, shuffled, again = values
    if not math.isclose(shuffled, again, rel_tol=1e-9):
        raise Failure(f"It gave {shuffled:g} and then {again:g} for the same answers.")
    if math.isclose(truth, shuffled, rel_tol=1e-9) or (truth > shuffled) != maximize:
        raise Failure(
            f"It gives {truth:g} for the true answers and {shuffled:g} for them shuffled, "
            f"yet says that {'higher' if maximize else 'lower'} is better."
        )
    return (
        f"A model wrote the code that measures {name!r}: read {FILE} in the run folder to see that it is "
        f"what you meant. It gives {truth:.4g} for the true answers and {shuffled:.4g} for them shuffled."
    )


def _one_line(text: object, limit: int = 300) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in str(text)).split())[:limit]
