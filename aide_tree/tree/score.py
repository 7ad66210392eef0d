"""Scores, and telling a real gain from noise."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gain:
    """How much better one score is than another. Positive is better in either direction of the metric."""

    amount: float
    margin: float | None = None  # Half the 95% interval; None when the scores have no paired samples.

    @property
    def beyond_noise(self) -> bool:
        return self.margin is not None and abs(self.amount) > self.margin


@dataclass(frozen=True)
class Score:
    value: float
    # Independent estimates of the value. Sample i of every node comes from the same rows or instances.
    samples: Sequence[float] = ()
    parts: dict[str, float] = field(default_factory=dict)  # For people to read, such as each fold's score.

    @property
    def margin(self) -> float | None:
        """Half the width of the 95% interval."""
        return _margin(self.samples)

    @property
    def is_finite(self) -> bool:
        return all(map(math.isfinite, (self.value, *self.samples, *self.parts.values())))

    def gain_over(self, other: "Score", maximize: bool) -> Gain:
        amount = self.value - other.value if maximize else other.value - self.value
        amount = math.copysign(min(abs(amount), sys.float_info.max), amount)  # JSON has no infinity.
        if len(self.samples) != len(other.samples):
            return Gain(amount)
        return Gain(amount, _margin([a - b for a, b in zip(self.samples, other.samples, strict=True)]))


def _margin(samples: Sequence[float]) -> float | None:
    count = len(samples)
    if count < 3:
        return None
    mean = sum(samples) / count
    deviation = math.hypot(*(sample - mean for sample in samples)) / math.sqrt(count - 1)
    # Student's t at 97.5%, within 2% from two degrees of freedom up, without importing SciPy.
    t = 1.96 + 2.4 / (count - 1) + 4.3 / (count - 1) ** 2
    return margin if math.isfinite(margin := t * deviation / math.sqrt(count)) else None
