"""What is to be predicted, and in which shape."""

import json
from dataclasses import dataclass
from typing import Literal

# "probability" is that of the positive class, and "probabilities" has a column per class.
# "flags" (0 or 1) and "chances" have a column for each label, of which a row may have any number.
Answer = Literal["value", "label", "probability", "probabilities", "flags", "chances"]


@dataclass(frozen=True)
class Question:
    target: str  # The first, if there are several.
    id: str
    metric: str
    classes: tuple[str, ...]  # Empty for regression. Of two classes, the last is the positive one.
    answer: Answer
    columns: tuple[str, ...]  # The submission's answer columns, in the order of `classes` or `several`.
    group: str | None = None  # Set when the test rows come from new groups.
    time: str | None = None  # Set when the test rows come later.
    # Set when each period has one row of each series: the columns that tell the series apart, if several.
    series: tuple[str, ...] | None = None
    horizon: int = 0  # Then, how many periods ahead to predict.
    media: tuple[str, str] | None = None  # The kind of each row's file, and the column that names it.
    solve: str | None = None  # If a `solve` function will do: "frame", or a row's shape, as in "8x8".
    several: tuple[str, ...] = ()  # The targets, if there is more than one. Then `classes` is empty.
    marks: tuple[str, ...] = ()  # If they are labels: how the user spells no and yes. Scripts see 0 and 1.
    listed: tuple[str, str] | None = None  # If the user lists them in one column: it, and the separator.

    @property
    def targets(self) -> list[str]:
        return list(self.several or [self.target])

    @property
    def setting(self) -> str:
        """The `task.target` that asks for the same again."""
        if self.listed:
            return self.listed[0]
        return json.dumps(self.several, ensure_ascii=False) if self.several else self.target

    @property
    def row_names(self) -> list[str]:
        """The columns, where a table has them, by which its owner knows a row."""
        when = [self.time, *self.series] if self.time and self.series is not None else []
        return list(dict.fromkeys([self.id, *when, *(self.media or ())[1:]]))
