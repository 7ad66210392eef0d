"""Applying a run's result to new rows. Its scripts are fitted again, in the sandbox."""

import dataclasses
import json
from pathlib import Path

import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.files import write_whole
from aide_tree.interpreter import Job, Runner
from aide_tree.tasks.dataset import ensemble, media
from aide_tree.tasks.dataset.answers import for_user
from aide_tree.tasks.dataset.cells import loose
from aide_tree.tasks.dataset.data import spelled_like
from aide_tree.tasks.dataset.inputs import View, write_tables
from aide_tree.tasks.dataset.jobs import attempt, started
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.side_files import TAKEN_NAMES
from aide_tree.tasks.dataset.spelling import Habits, respell
from aide_tree.tree import Journal

QUESTION_FILE = "question.json"


def save_question(question: Question, habits: Habits, folder: Path) -> None:
    write_whole(
        folder / QUESTION_FILE, json.dumps({**dataclasses.asdict(question), "habits": habits}, indent=1)
    )


async def predict(
    journal: Journal, rows: pd.DataFrame, as_saved: bool, runner: Runner, workspace: Path
) -> pd.DataFrame:
    """The answer columns for `rows`, whose cells are text, after their ids if they have any.

    Rows `as_saved` in a file are taken to spell numbers and dates as the run's data did.
    """
    folder, best = journal.folder, journal.tree.best
    if not (folder and best and (folder / QUESTION_FILE).exists()):
        raise InputError("Only a dataset run that the referee scored, with a working script, can predict.")
    fields = json.loads((folder / QUESTION_FILE).read_bytes())
    fields |= {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
    habits = fields.pop("habits")
    question = Question(**fields)
    train = pd.read_csv(folder / "input" / "train.csv", dtype=str, keep_default_na=False)
    asked = pd.read_csv(folder / "input" / "test.csv", dtype=str, nrows=0)
    rows = spelled_like(rows, asked)
    files: dict[str, Path] = {}
    if question.media:
        rows, files = _with_files(rows, question.media[1])
    if missing := [name for name in asked.columns if name not in rows and name != question.id]:
        raise InputError(f"The rows to predict lack the columns {some(missing)}.")
    test = respell([rows.reindex(columns=asked.columns, fill_value="")], habits if as_saved else {})[0]
    if question.id not in rows or not loose(test[question.id]).is_unique:
        test[question.id] = pd.RangeIndex(1, len(test) + 1).astype(str)
    view = View(workspace / "view", pd.Index(test[question.id]))
    write_tables(view.folder, question, train, test)

    kept = journal.ending and journal.ending.result.ensemble
    weights = kept.weights if kept else {best.id: 1.0}
    side = {
        f"input/{path.name}": path.resolve()
        for path in (folder / "input").iterdir()
        if path.name not in TAKEN_NAMES
    }
    timeout, seed = journal.config["exec"]["timeout"], journal.config["seed"]
    jobs = {key: Job(journal.tree.nodes[key].files, timeout, side | files, seed=seed) for key in weights}
    predictions = {}
    async with started(
        attempt(runner, jobs[key], view, question, workspace / key) for key in jobs
    ) as attempts:
        for key, running in zip(jobs, attempts, strict=True):
            if (done := await running).predictions is None:
                raise InputError(f"The script of node {key} fails on these rows: {done.error}")
            predictions[key] = done.predictions
    named = rows[[name for name in question.row_names if name in rows]]
    return named.assign(**for_user(ensemble.blend(predictions, weights), question))


def _with_files(rows: pd.DataFrame, column: str) -> tuple[pd.DataFrame, dict[str, Path]]:
    paths = [Path(cell) for cell in rows.get(column, ())]
    if not paths or not all(path.is_file() for path in paths):
        raise InputError(
            f"Each row needs, in the column {column!r}, the path of a file from the current folder."
        )
    files = {f"new_files/{number}{path.suffix}": path.resolve() for number, path in enumerate(paths)}
    return rows.assign(**{media.COLUMN: list(files)}), {f"input/{name}": path for name, path in files.items()}
