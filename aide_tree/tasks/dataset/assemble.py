"""From the data and a settled question to a task: what is withheld, how rows are split, and the metric."""

import dataclasses
import hashlib
from pathlib import Path

import numpy as np

from aide_tree.config import Config
from aide_tree.errors import some
from aide_tree.tasks.dataset import giveaways, media, own_metric, several, side_files, timeline, weights
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.inputs import Rows
from aide_tree.tasks.dataset.metrics import METRICS, Metric
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.referee import DatasetTask
from aide_tree.tasks.dataset.splits import Split, split, usual_count
from aide_tree.tasks.dataset.wish import Wish
from aide_tree.tree import TaskInfo

NO_SANDBOX = "the sandbox is off, so scripts could read the labels"


def assemble(
    config: Config,
    wish: Wish,
    data: Data,
    question: Question,
    function: own_metric.Function | None,
    weight: str | None,
    workspace: Path,
    contents: str,  # The fingerprint of the files.
) -> DatasetTask:
    conclusion = _conclusion(data, question)
    data, question = media.disguise(data, question, workspace / "media", secret=contents)
    shared, withheld = data.others, []
    for target in question.listed[:1] if question.listed else question.targets[: giveaways.MOST_TARGETS]:
        one = dataclasses.replace(question, target=target)
        shared, more = side_files.screen(shared, data.train, one, config.task.keep)
        withheld += more
    data, notes = giveaways.withhold(data, question, config.task.keep, weight)
    if question.media:
        notes.append(f"Each row's {question.media[0]} is the file that {question.media[1]!r} names.")
    if weight:
        data = dataclasses.replace(data, unknown=[*data.unknown, weight])  # Weights often follow the label.
        notes.append(f"Each row counts as much as its {weight!r} says.")
    rows = Rows(data, question, config.seed, weight)
    if function:
        metric = own_metric.as_metric(function, question, rows.labels)
    else:
        metric = several.metric_for(question, rows.labels) if question.several else METRICS[question.metric]
    metric = weights.weighted(metric, weight, len(question.classes)) if weight else metric
    count = config.agent.k_fold_validation or usual_count(rows.train, question)
    strata = several.strata(rows.labels, question) if question.several else rows.labels
    folds = split(rows.train, question, strata, count, config.seed)
    notes += withheld
    if lacking := [name for name in rows.train_only if name not in data.unknown]:
        notes.append(f"The test rows lack {some(lacking)}, so the validation rows do too.")
    setup = ascii([contents, question, metric.name, metric.meaning, rows.asked, sorted(shared)]).encode()
    info = TaskInfo(
        goal=wish.goal or wish.description,
        metric=metric.name,
        maximize=metric.maximize,
        validation=folds.description,
        unverified="" if config.exec.sandbox else NO_SANDBOX,
        notes=[conclusion, *notes],
        baseline=_baseline(rows, folds, metric),
        fingerprint=hashlib.sha256(setup + folds.held.tobytes()).hexdigest(),
    )
    return DatasetTask(config, wish, info, rows, folds, metric, shared)


def _baseline(rows: Rows, folds: Split, metric: Metric) -> dict[str, float]:
    question = rows.question
    if question.series is None or question.classes or question.marks:
        return {}
    each = [dataclasses.replace(question, target=target) for target in question.targets]
    guesses = [
        np.hstack([timeline.last_values(rows.train, one, fold.train, fold.held) for one in each])
        for fold in folds.folds
    ]
    value = metric(rows.truth[folds.held], np.concatenate(guesses))
    return {"the last known value": value} if np.isfinite(value) else {}


def _conclusion(data: Data, question: Question) -> str:
    kind = "a number"
    if len(question.classes) == 2:
        kind = f"two classes, of which {question.classes[1]!r} is the positive"
    elif question.classes:
        kind = f"{len(question.classes)} classes"
    named = (
        f"the id is {question.id!r}" if question.id in data.train else f"rows are numbered in {question.id!r}"
    )
    test = "no test file" if data.test is None else f"{len(data.test):,} test rows"
    rows = f"{len(data.train):,} rows in {data.name}, {test}"
    what = f"The target is {question.target!r} ({kind})"
    if question.listed:
        what = f"The target is {question.listed[0]!r} (any number of {len(question.several)} labels)"
    elif question.several:
        what = f"The targets are {some(question.several)} ({'yes or no' if question.marks else 'numbers'})"
    return f"{what}; {named}; {rows}."
