"""What is to be predicted, and in which shape."""

from dataclasses import dataclass
from typing import Literal

Answer = Literal["value", "label", "probability", "probabilities"]


@dataclass(frozen=True)
class Question:
    target: str
    id: str
    metric: str
    classes: tuple[str, ...]  # Empty for regression. Of two classes, the last is the positive one.
    answer: Answer  # "probability" is that of the positive class; "probabilities" has a column per class.
    columns: tuple[str, ...]  # The submission's answer columns, in the order of `classes`.
    group: str | None = None  # Set when the test rows come from new groups.
    time: str | None = None  # Set when the test rows come later.
    # Set when each period has one row of each series: the columns that tell the series apart, if several.
    series: tuple[str, ...] | None = None
    horizon: int = 0  # Then, how many periods ahead to predict.
    media: tuple[str, str] | None = (
        None  # What kind of file each row has, and the user's column that names it.
    )
    solve: str | None = (
        None  # Set when a `solve` function will do: "frame", or the shape of a row, as in "8x8".
    )

    @property
    def row_names(self) -> list[str]:
        """The columns, where a table has them, by which its owner knows a row."""
        when = [self.time, *self.series] if self.time and self.series is not None else []
        return list(dict.fromkeys([self.id, *when, *(self.media or ())[1:]]))
