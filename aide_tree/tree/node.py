"""One step of a search: a Move leads to a Proposal, whose Evaluation makes it a Node."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

from aide_tree.tree.score import Gain, Score

Files = dict[str, str]  # Path to text. The first is the main file.
SEED = "seed"  # The operator of the nodes that a run is given to start from.


@dataclass(frozen=True)
class Move:
    """A policy's decision to make one node."""

    operator: str
    parents: tuple[str, ...] = ()
    hint: str = ""  # Steers the operator: a direction for the model, or the name of a portfolio script.
    id: str = ""  # The engine fills in these two.
    by_model: bool = False


@dataclass(frozen=True)
class Stop:
    reason: str  # One word for programs, such as "steps".
    detail: str = ""  # A sentence for people.


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0  # Cached tokens included.
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # Estimated US dollars; None when a model's price is unknown.

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage = Usage(calls=1, cost=None)
    truncated: bool = False
    refused: bool = False
    session: str = ""  # Where a back end that keeps conversations can find this one's end.
    final: bool = False  # Then the model is not asked again, even if the reply is of no use.


@dataclass(frozen=True)
class Proposal:
    plan: str
    files: Files
    error: str = ""  # Set when the operator could not make a program.


@dataclass(frozen=True)
class Evaluation:
    status: Literal["ok", "buggy", "pruned"]
    score: Score | None = None  # Only when the status is "ok".
    output: str = ""
    error: str = ""  # Why it is buggy or pruned, in a line that says what to fix.
    seconds: float = 0.0  # Summed over its jobs.


@dataclass(frozen=True, kw_only=True)
class Node(Evaluation):
    id: str
    operator: str
    parents: tuple[str, ...] = ()
    hint: str = ""
    by_model: bool = False
    plan: str = ""
    files: Files
    gain: Gain | None = None  # Over its best working parent.
    same_as: str | None = None  # The earlier node with the same program, whose evaluation this repeats.
    essence: str = ""  # A hash by which the search knows that program again, without parsing it on a resume.
    usage: Usage = Usage()
    finished: float = 0.0  # Seconds into the run.

    @property
    def code(self) -> str:
        return next(iter(self.files.values()), "")

    @property
    def sha(self) -> str:
        """For one file, what `sha256sum` gives."""
        text = json.dumps(self.files) if len(self.files) > 1 else self.code
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()

    @property
    def value(self) -> float | None:
        return self.score.value if self.score else None


def is_step(made: Move | Node, has_model: bool) -> bool:
    """With a model, a step is a node that it writes. With none, every node but a seed is."""
    return made.by_model or not (has_model or made.operator == SEED)
