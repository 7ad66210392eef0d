"""What every request for a script says about a table task."""

from typing import Any

import numpy as np

from aide_tree.tasks.dataset import preview, timeline
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.inputs import Rows
from aide_tree.tasks.dataset.media import FOLDER
from aide_tree.tasks.dataset.metrics import Array

CELLS_A_SECOND, BYTES_A_SECOND, FILES_A_SECOND = 30_000, 250_000, 100


def about_data(rows: Rows, known: Array, shared: Listing, share: float, room: float) -> dict[str, Any]:
    """Only the `known` rows are described. `share` is below 1 if `rows` are the first of a larger table."""
    question = rows.question
    sample = rows.train.iloc[np.sort(np.random.default_rng(0).permutation(known)[: preview.MAX_ROWS])]
    if share < 1:  # Any of these labels may be sealed once the whole table is split.
        sample = sample.drop(columns=question.targets)
    first = [name for name in (question.id, *question.targets[:10]) if name in sample]
    reading = len(known) * sample.shape[1] / share / CELLS_A_SECOND
    reading += (
        sum(path.stat().st_size for path in shared.values()) / BYTES_A_SECOND + len(shared) / FILES_A_SECOND
    )
    return {
        "question": question,
        "train_rows": round(len(known) / share),
        "train_only": rows.train_only,
        "columns": preview.describe_columns(sample, first, room),
        "files": preview.describe_files(shared, room),
        "pictures": preview.describe_pictures(
            path for name, path in shared.items() if name.startswith(f"{FOLDER}/")
        ),
        "periods": _first_periods(rows),
        # Told only the timeout, models write stacks that take fifty times longer than they need.
        "aim": max(5, reading),
    }


def _first_periods(rows: Rows) -> list[str]:
    if not (rows.question.horizon and rows.question.time):
        return []
    times = rows.train[rows.question.time].drop_duplicates()
    return list(times.iloc[timeline.periods(times).argsort()[:3]])
