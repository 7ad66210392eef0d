"""From a user's settings to a dataset task, or to a clear error before anything has been spent."""

import dataclasses
import hashlib
import re
from pathlib import Path

import numpy as np

from aide_tree.config import Config, TaskConfig
from aide_tree.errors import InputError, some
from aide_tree.files import decode
from aide_tree.llm import Model, Request
from aide_tree.render import render
from aide_tree.tasks.dataset import (
    giveaways,
    media,
    own_metric,
    preview,
    side_files,
    timeline,
    weights,
    words,
)
from aide_tree.tasks.dataset.archives import unpack
from aide_tree.tasks.dataset.data import Data, read_data
from aide_tree.tasks.dataset.folder import Listing, fingerprint, list_files
from aide_tree.tasks.dataset.infer import infer
from aide_tree.tasks.dataset.inputs import Rows
from aide_tree.tasks.dataset.marking import metric_by_name
from aide_tree.tasks.dataset.metrics import METRICS, Metric
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.referee import DatasetTask
from aide_tree.tasks.dataset.reported import ReportedTask
from aide_tree.tasks.dataset.splits import Split, split, usual_count
from aide_tree.tasks.dataset.wish import Unsettled, Wish
from aide_tree.tasks.task import Task
from aide_tree.tree import TaskInfo

NO_SANDBOX = "the sandbox is off, so scripts could read the labels"


async def load(
    config: Config, feedback: Model | None, workspace: Path, function: own_metric.Function | None = None
) -> Task:
    """Fills in `config.task` with what it concludes, so that a resumed run need not conclude it again."""
    assert config.data_dir
    if config.task.scoring not in ("referee", "reported"):
        raise InputError(f"task.scoring must be referee or reported, not {config.task.scoring!r}.")
    wish = _wish(config)
    try:
        listing = list_files(Path(config.data_dir), skip=[Path(config.log_dir), Path(config.workspace_dir)])
        contents = fingerprint(listing)
    except OSError as problem:
        raise InputError(f"Cannot read the data: {problem}") from None
    if config.preprocess_data:
        listing = unpack(listing, workspace / "unpacked")
    if config.task.scoring == "reported":
        return await _reported(config, wish, listing, contents, feedback)

    text = f"{wish.goal}\n{wish.description}"
    if data := media.from_class_folders(listing):
        config.task.id, config.task.target = data.train.columns
    else:
        data = read_data(listing, config.task.target, text)
    function = function or own_metric.function_at(config.task.metric or "")
    named, wording = weights.weight_column(data.train.columns, wish.eval)
    weight = config.task.weight or (None if function else named)
    wording = (
        re.sub(r"(?i)\bweighted\b(?! (?:f.?1|kappa))", "", wording)
        if weight not in (None, "none")
        else wish.eval
    )
    question = await _question(data, dataclasses.replace(wish, eval=wording), config.task, function, feedback)
    config.task.metric = config.task.metric if function else question.metric
    config.task.target = question.target
    conclusion = _conclusion(data, question)
    data, question = media.disguise(data, question, workspace / "media", secret=contents)
    data, notes = giveaways.withhold(data, question, config.task.keep, weight)
    if question.media:
        notes.append(f"Each row's {question.media[0]} is the file that {question.media[1]!r} names.")
    if weight := None if weight == "none" else weight:
        data = dataclasses.replace(data, unknown=[*data.unknown, weight])  # Weights often follow the label.
        notes.append(f"Each row counts as much as its {weight!r} says.")
    rows = Rows(data, question, config.seed, weight)
    metric = own_metric.as_metric(function, question, rows.labels) if function else METRICS[question.metric]
    metric = weights.weighted(metric, weight, len(question.classes)) if weight else metric
    count = config.agent.k_fold_validation or usual_count(rows.train, question)
    folds = split(rows.train, question, rows.labels, count, config.seed)
    shared, withheld = side_files.screen(data.others, data.train, question, config.task.keep)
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


def _wish(config: Config) -> Wish:
    description: str | None = ""
    if config.desc_file:
        path = Path(config.desc_file)
        description = decode(path.read_bytes()) if path.is_file() else None
    if description is None:
        raise InputError(f"desc_file {config.desc_file} is not a text file.")
    if not (config.goal or description.strip() or config.task.target):
        raise InputError('Say what to predict, with goal="..." or desc_file=FILE.')
    goal = config.goal or ("" if description.strip() else f"Predict {config.task.target}.")
    return Wish(goal, config.eval or "", description)


async def _question(
    data: Data, wish: Wish, given: TaskConfig, function: own_metric.Function | None, feedback: Model | None
) -> Question:
    try:
        return infer(data, wish, given, function)
    except Unsettled:
        if feedback is None:
            raise
    text = {"type": ["string", "null"]}
    answer = await _ask(
        feedback,
        wish,
        render(
            "prompts/infer.md",
            # Names only: it is not yet known which rows will be sealed.
            columns=list(data.train.columns),
            sample=[] if data.sample is None else list(data.sample.columns),
            metrics=METRICS.values(),
        ),
        {"target": text, "metric": text},
    )
    known = {"target": list(data.train.columns), "metric": list(METRICS)}
    # Only what is open is taken from the model: where the user's own words settle the metric, they stand.
    while True:
        try:
            return infer(data, wish, given, function)
        except Unsettled as problem:
            if answer.get(problem.key) not in known[problem.key]:
                raise
            given = dataclasses.replace(given, **{problem.key: answer[problem.key]})  # type: ignore[arg-type]


async def _reported(
    config: Config, wish: Wish, listing: Listing, contents: str, feedback: Model | None
) -> Task:
    if feedback is None:
        raise InputError("task.scoring=reported needs a model to read the scores. Set an API key.")
    if not listing:
        raise InputError("data_dir holds no files.")
    stated = wish.eval or words.sentences_on_scoring(wish.description) or wish.goal
    named = [metric_by_name(config.task.metric)] if config.task.metric else words.metrics_named(stated, ())
    if len(named) == 1:
        metric, maximize = named[0], METRICS[named[0]].maximize
    else:
        question = render("prompts/direction.md", files=preview.describe_files(listing, 1))
        answer = await _ask(
            feedback, wish, question, {"metric": {"type": "string"}, "maximize": {"type": "boolean"}}
        )
        if not isinstance(answer.get("maximize"), bool):
            raise InputError(
                "Cannot tell whether a higher score is better. Set task.metric, or say so in eval."
            )
        metric, maximize = str(answer.get("metric") or "score")[:40], bool(answer["maximize"])
    info = TaskInfo(
        goal=wish.goal or wish.description,
        metric=metric,
        maximize=maximize,
        validation="each script's own, as read from its output by the feedback model",
        unverified="each script reports its own score",
        fingerprint=hashlib.sha256(f"{contents} reported {metric} {maximize}".encode()).hexdigest(),
    )
    return ReportedTask(config, dataclasses.replace(wish, eval=wish.eval or metric), info, listing, feedback)


async def _ask(feedback: Model, wish: Wish, question: str, fields: dict[str, object]) -> dict[str, object]:
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    request = Request(render("prompts/wish.md", wish=wish, room=1), question, schema)
    return await feedback.ask_json(request, "task") or {}


def _baseline(rows: Rows, folds: Split, metric: Metric) -> dict[str, float]:
    question = rows.question
    if question.series is None or question.classes:
        return {}
    guesses = [timeline.last_values(rows.train, question, fold.train, fold.held) for fold in folds.folds]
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
    return f"The target is {question.target!r} ({kind}); {named}; {rows}."
