"""What a run returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aide_tree import config as configuration
from aide_tree.errors import InputError
from aide_tree.experiment.blocking import block_on
from aide_tree.experiment.parts import Parts
from aide_tree.experiment.settings import stored
from aide_tree.experiment.shown import Shown
from aide_tree.tree import Journal

if TYPE_CHECKING:
    import pandas as pd


class NoSolution(RuntimeError):
    """The run ended and no script had worked."""


@dataclass(frozen=True)
class Solution(Shown):
    code: str = field(repr=False)  # The best single script,
    valid_metric: float  # and its score.
    ensemble_metric: float | None  # None unless an ensemble beat that script.
    sealed_metric: float | None  # Of what is in submission.csv, on rows that played no part in the search.
    metric: str
    verified: bool
    folder: Path

    def predict(self, rows: Any) -> "pd.DataFrame":
        """The submission's columns for an array, or for a DataFrame and under its index."""
        from aide_tree.tasks.dataset.cells import as_table, as_text, typed

        if (frame := as_table(rows)).empty:
            raise InputError("There are no rows to predict.")
        answers = predict(self.folder, as_text(frame), as_saved=False)
        answers.index = rows.index if hasattr(rows, "columns") else frame.index
        return answers.assign(
            **{name: typed(answers[name]) for name in answers.select_dtypes(exclude="number").columns}
        )

    def _shown(self) -> Journal:
        return Journal.read(self.folder)


def predict(run: Path, rows: "pd.DataFrame", as_saved: bool) -> "pd.DataFrame":
    from aide_tree.tasks.dataset import predict as dataset

    journal = Journal.read(run.absolute())
    config = configuration.load(stored(journal))

    async def in_sandbox() -> "pd.DataFrame":
        async with Parts().started(config) as (runner, _, workspace):
            return await dataset.predict(journal, rows, as_saved, runner, workspace)

    return block_on(in_sandbox())
