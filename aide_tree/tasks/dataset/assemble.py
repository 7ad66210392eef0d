"""From the data and a settled question to a task: what is withheld, how rows are split, and the metric."""

import asyncio
import dataclasses
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np

from aide_tree.config import Config
from aide_tree.errors import some
from aide_tree.tasks.dataset import (
    giveaways,
    media,
    own_metric,
    several,
    side_files,
    timeline,
    weights,
    written_metric,
)
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.histories import Histories
from aide_tree.tasks.dataset.inputs import Rows
from aide_tree.tasks.dataset.metrics import METRICS, Array, Metric
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.referee import DatasetTask
from aide_tree.tasks.dataset.splits import Split, split, usual_count
from aide_tree.tasks.dataset.wish import Wish
from aide_tree.tasks.dataset.written import FILE, Failure, NoLabelTable, Program, Workshop
from aide_tree.tasks.dataset.written_metric import TableScorer
from aide_tree.tasks.fingerprint import fingerprint_of
from aide_tree.tree import TaskInfo

NO_SANDBOX = "the sandbox is off, so scripts could read the labels"
BASELINE = "the last known value"


def assemble(
    config: Config,
    wish: Wish,
    data: Data,
    question: Question,
    function: own_metric.Function | None,
    weight: str | None,
    workspace: Path,
    contents: str,  # The fingerprint of the files.
    written: tuple[Workshop, Program] | None = None,
) -> DatasetTask:
    conclusion, table = _conclusion(data, question), data.train
    data, question = media.disguise(data, question, workspace / "media", secret=contents)
    shared, withheld = data.others, []
    forms = [*(question.listed or ())[:1], *question.targets[: giveaways.MOST_TARGETS]]
    labelled = data.train
    if question.marks and shared:
        labelled, forms = (
            labelled.assign(**{"all labels": several.combined(labelled, question)}),
            [*forms, "all labels"],
        )
    for target in forms:
        one = dataclasses.replace(question, target=target)
        shared, more = side_files.screen(shared, labelled, one, config.task.keep)
        withheld += more
    data, notes = giveaways.withhold(data, question, config.task.keep, weight)
    if question.media:
        notes.append(f"Each row's {question.media[0]} is the file that {question.media[1]!r} names.")
    if weight:
        data = dataclasses.replace(data, unknown=[*data.unknown, weight])  # Weights often follow the label.
        notes.append(f"Each row counts as much as its {weight!r} says.")
    rows = Rows(dataclasses.replace(data, others=shared), question, config.seed, weight)
    count = config.agent.k_fold_validation or usual_count(rows.train, question)
    strata = several.strata(rows.labels, question) if question.several else rows.labels
    folds = split(rows.train, question, strata, count, config.seed)
    if scorer := written and TableScorer(*written, table, rows, folds):
        metric = scorer.metric
    elif function:
        metric = own_metric.as_metric(function, question, rows.labels)
    else:
        metric = several.metric_for(question, rows.labels) if question.several else METRICS[question.metric]
    metric = weights.weighted(metric, weight, len(question.classes)) if weight and not scorer else metric
    histories = Histories(shared, rows, folds, config.task.keep)
    shared = histories.shared
    notes += [*withheld, *histories.notes]
    if lacking := [name for name in rows.train_only if name not in data.unknown]:
        notes.append(f"The test rows lack {some(lacking)}, so the validation rows do too.")
    code = scorer.program.sha if scorer else function and own_metric.source_of(function)
    held = [*(fold.held for fold in folds.folds), folds.sealed]
    info = TaskInfo(
        goal=wish.headline,
        metric=metric.name,
        maximize=metric.maximize,
        perfect=None if scorer or function else float(metric.maximize),
        validation=folds.description,
        unverified="" if config.exec.sandbox else NO_SANDBOX,
        notes=[conclusion, *notes],
        baseline={} if scorer else _baseline(rows, folds, metric),
        fingerprint=fingerprint_of(
            contents,
            question,
            metric.name,
            code,
            weight,
            rows.asked,
            [*sorted(shared), *histories.names],
            held,
        ),
    )
    return DatasetTask(config, wish, info, rows, folds, metric, histories, scorer)


async def with_written_scorer(
    shop: Workshop, wish: Wish, data: Data, weight: str | None, contents: str
) -> DatasetTask:
    allowed = await asyncio.to_thread(written_metric.shapes, data, wish, shop.config.task)

    async def check(program: Program) -> DatasetTask:
        if (needs := program.states("NEEDS", str)) == "other":
            raise NoLabelTable("A prediction is neither a number nor a class.")
        if needs not in allowed:
            raise Failure(f"NEEDS must be one of {[*allowed, 'other']}.")
        folder = shop.workspace / uuid.uuid4().hex
        task = await asyncio.to_thread(
            assemble, shop.config, wish, *allowed[needs], None, weight, folder, contents, (shop, program)
        )
        assert task.scorer
        checked, baseline = await task.scorer.verify(), {}
        if (guesses := _last_values(task.rows, task.split)) is not None:
            with suppress(Failure):
                baseline[BASELINE] = (await task.scorer.score(task.split.held, guesses, in_full=False)).value
        task.info = dataclasses.replace(
            task.info,
            validation=f"{task.info.validation}; a model wrote the metric, in {FILE}",
            notes=[*task.info.notes, checked, "With such a metric there is no ensemble."],
            baseline=baseline,
        )
        return task

    prompt = written_metric.prompt(shop, allowed, weight)
    return await shop.commission(written_metric.TOPIC, wish, prompt, check, written_metric.ADVICE)


def _baseline(rows: Rows, folds: Split, metric: Metric) -> dict[str, float]:
    truth, classes = rows.truth[folds.held], len(rows.question.classes)
    if (last := _last_values(rows, folds)) is not None:
        name, values = BASELINE, [metric(truth, last)]
    else:
        labels = rows.labels[folds.held]
        guesses = (
            [np.bincount(labels, minlength=classes) / len(labels)]
            if classes
            else [np.mean(labels, 0), np.median(labels, 0)]
        )
        name, values = (
            "one guess for every row",
            [metric(truth, np.tile(one, (len(truth), 1))) for one in guesses],
        )
    values = [value for value in values if np.isfinite(value)]
    return {name: (max if metric.maximize else min)(values)} if values else {}


def _last_values(rows: Rows, folds: Split) -> Array | None:
    question = rows.question
    if question.series is None or question.classes or question.marks:
        return None
    each = [dataclasses.replace(question, target=target) for target in question.targets]
    guesses = [
        np.hstack([timeline.last_values(rows.train, one, fold.train, fold.held) for one in each])
        for fold in folds.folds
    ]
    return np.concatenate(guesses)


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
