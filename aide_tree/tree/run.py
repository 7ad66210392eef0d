"""What the journal says about a run as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from aide_tree.tree.node import Stop
from aide_tree.tree.score import Score


@dataclass(frozen=True)
class TaskInfo:
    goal: str
    metric: str
    maximize: bool
    validation: str = ""  # How scores are measured, such as "5 stratified folds over 900 rows".
    unverified: str = ""  # Why the scores cannot be trusted. Every view must show it when it is set.
    notes: Sequence[str] = ()  # What was inferred or withheld, a sentence each.
    baseline: dict[str, float] = field(default_factory=dict)  # What doing nothing clever scores, by name.
    fingerprint: str = ""  # Equal only for tasks whose scores can be compared.
    perfect: float | None = None  # The score that nothing can beat, if that is known.


@dataclass(frozen=True)
class Ensemble:
    weights: dict[str, float]  # By node id.
    score: Score  # On rows that the weights were not fitted to.


@dataclass(frozen=True)
class Result:
    """What a task hands over beyond the best node."""

    ensemble: Ensemble | None = None  # Only when it beats the best node.
    sealed: Score | None = None  # Of the ensemble if there is one, else of the best node.
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Ending:
    stop: Stop
    result: Result
    narrative: str = ""  # A model's account of the run, for the report.
