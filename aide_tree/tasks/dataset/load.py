"""From a user's settings to a dataset task, or to a clear error before anything has been spent."""

import asyncio
import copy
import dataclasses
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from aide_tree.config import Config, TaskConfig
from aide_tree.errors import InputError
from aide_tree.files import decode
from aide_tree.interpreter import Machine, Runner
from aide_tree.llm import Model, Request
from aide_tree.render import render
from aide_tree.tasks.dataset import (
    glance,
    media,
    own_metric,
    preview,
    several,
    weights,
    words,
)
from aide_tree.tasks.dataset.archives import unpack
from aide_tree.tasks.dataset.assemble import assemble
from aide_tree.tasks.dataset.data import Data, read_data
from aide_tree.tasks.dataset.folder import Listing, fingerprint, list_files
from aide_tree.tasks.dataset.infer import infer
from aide_tree.tasks.dataset.marking import metric_by_name
from aide_tree.tasks.dataset.metrics import METRICS
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.referee import DatasetTask
from aide_tree.tasks.dataset.reported import ReportedTask
from aide_tree.tasks.dataset.wish import Unsettled, Wish
from aide_tree.tasks.task import Task
from aide_tree.tree import TaskInfo


async def load(
    config: Config,
    feedback: Model | None,
    workspace: Path,
    runner: Runner,
    function: own_metric.Function | None,
) -> Task:
    """Fills in `config.task` with what it concludes, so that a resumed run need not conclude it again."""
    if config.task.scoring not in ("referee", "reported"):
        raise InputError(f"task.scoring must be referee or reported, not {config.task.scoring!r}.")
    wish = _wish(config)
    try:
        listing = _listing(config)
        contents = await asyncio.to_thread(fingerprint, listing)
    except OSError as problem:
        raise InputError(f"Cannot read the data: {problem}") from None
    if config.preprocess_data:
        listing = await asyncio.to_thread(unpack, listing, workspace / "unpacked")
    if config.task.scoring == "reported":
        return await _reported(config, wish, listing, contents, feedback)
    return await _refereed(config, wish, listing, contents, feedback, workspace, function)


async def early_brief(
    config: Config,
    feedback: Model | None,
    workspace: Path,
    machine: Machine,
    function: own_metric.Function | None,
) -> Callable[[float], str] | None:
    """For large tables, a brief from their first rows, if those settle the question."""
    config, folder = copy.deepcopy(config), workspace / "glance"
    config.agent.k_fold_validation = config.agent.k_fold_validation or 1
    with suppress(ValueError, OSError):  # If the whole data is at fault too, `load` will say why.
        if config.task.scoring == "referee" and (cut := glance.shortened(_listing(config), folder)):
            task = await _refereed(config, _wish(config), cut[0], "", feedback, folder, function)
            return partial(task.brief_for, machine, cut[1])
    return None


def _listing(config: Config) -> Listing:
    assert config.data_dir
    return list_files(Path(config.data_dir), skip=[Path(config.log_dir), Path(config.workspace_dir)])


async def _refereed(
    config: Config,
    wish: Wish,
    listing: Listing,
    contents: str,
    feedback: Model | None,
    workspace: Path,
    function: own_metric.Function | None,
) -> DatasetTask:
    """The long steps run in a thread, so that requests to a model go on meanwhile."""
    data = await asyncio.to_thread(_data, config.task, wish, listing)
    function = function or own_metric.function_at(config.task.metric or "")
    named, wording = weights.weight_column(data.train.columns, wish.eval)
    weight = config.task.weight or (None if function else named)
    weight = None if weight == "none" else weight
    wording = re.sub(r"(?i)\bweighted\b(?! (?:f.?1|kappa))", "", wording) if weight else wish.eval
    question = await _question(data, dataclasses.replace(wish, eval=wording), config.task, function, feedback)
    config.task.metric = config.task.metric if function else question.metric
    config.task.target = question.setting
    return await asyncio.to_thread(
        assemble, config, wish, data, question, function, weight, workspace, contents
    )


def _data(given: TaskConfig, wish: Wish, listing: Listing) -> Data:
    if data := media.from_class_folders(listing):
        given.id, given.target = data.train.columns
        return data
    target = given.target and several.names_in(given.target)[0]
    return read_data(listing, target, f"{wish.goal}\n{wish.description}")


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
        return await asyncio.to_thread(infer, data, wish, given, function)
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
            return await asyncio.to_thread(infer, data, wish, given, function)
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
