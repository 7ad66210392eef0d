"""From a user's settings to a dataset task, or to a clear error before anything has been spent."""

import asyncio
import copy
import dataclasses
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from aide_tree.config import Config, TaskConfig
from aide_tree.errors import InputError, some
from aide_tree.files import decode
from aide_tree.interpreter import Machine
from aide_tree.llm import Model, Request
from aide_tree.render import render
from aide_tree.tasks.dataset import (
    glance,
    items,
    items_task,
    media,
    own_metric,
    preview,
    several,
    weights,
    words,
    written_metric,
)
from aide_tree.tasks.dataset.archives import unpack
from aide_tree.tasks.dataset.assemble import NO_SANDBOX, assemble, with_written_scorer
from aide_tree.tasks.dataset.data import Data, is_loose, read_data
from aide_tree.tasks.dataset.folder import Listing, fingerprint, list_files
from aide_tree.tasks.dataset.infer import infer
from aide_tree.tasks.dataset.marking import metric_by_name
from aide_tree.tasks.dataset.metrics import METRICS
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.referee import DatasetTask
from aide_tree.tasks.dataset.reported import ReportedTask
from aide_tree.tasks.dataset.tables import TABLE_SUFFIXES
from aide_tree.tasks.dataset.wish import Unsettled, Wish
from aide_tree.tasks.dataset.written import NoLabelTable, Workshop
from aide_tree.tasks.fingerprint import fingerprint_of
from aide_tree.tasks.task import Task
from aide_tree.tree import TaskInfo


async def load(
    config: Config,
    feedback: Model | None,
    workspace: Path,
    shop: Workshop | None,  # Without one, no scorer is written.
    function: own_metric.Function | None,
) -> Task:
    """Fills in `config.task` with what it concludes, so that a resumed run need not conclude it again."""
    if config.task.scoring not in ("referee", "items", "reported"):
        raise InputError(f"task.scoring must be referee, items or reported, not {config.task.scoring!r}.")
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
    complaint = ""
    if config.task.scoring == "referee":
        try:
            return await _refereed(config, wish, listing, contents, feedback, workspace, function, shop)
        except NoLabelTable as problem:
            if not (shop and feedback and listing) or function or config.task.metric:
                raise
            complaint = str(problem)
    return await _as_items(shop, wish, listing, contents, function, complaint)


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
            task = await _refereed(config, _wish(config), cut[0], "", feedback, folder, function, None)
            labels = task.rows.labels
            # In a file that is sorted by class, the first rows lack some classes.
            if not task.question.classes or (labels[1:] != labels[:-1]).sum() > 2 * len(
                task.question.classes
            ):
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
    shop: Workshop | None,
) -> DatasetTask:
    """The long steps run in a thread, so that requests to a model go on meanwhile."""
    with _doubting(listing, config.task):
        data = await asyncio.to_thread(_data, config.task, wish, listing)
    function = function or own_metric.function_at(config.task.metric or "")
    named, wording = weights.weight_column(data.train.columns, wish.eval)
    weight = config.task.weight or (None if function else named)
    weight = None if weight == "none" else weight
    wording = re.sub(r"(?i)\bweighted\b(?! (?:f.?1|kappa))", "", wording) if weight else wish.eval
    frozen = shop and written_metric.TOPIC in shop.replies
    try:
        with _doubting(listing, config.task):
            worded = dataclasses.replace(wish, eval=wording)
            question = await _question(data, worded, config.task, function, None if frozen else feedback)
    except Unsettled as problem:
        if problem.key != "metric" or not (shop and (feedback or frozen)):
            raise
        task = await with_written_scorer(shop, wish, data, weight, contents)
        config.task.target = task.question.setting
        return task
    config.task.metric = config.task.metric if function else question.metric
    config.task.target = question.setting
    return await asyncio.to_thread(
        assemble, config, wish, data, question, function, weight, workspace, contents
    )


def _data(given: TaskConfig, wish: Wish, listing: Listing) -> Data:
    if data := media.from_class_folders(listing):
        files, folders = (cells for _, cells in data.train.items())
        named = [METRICS.get(name) for name in words.metrics_named(wish.eval, ())]
        of_classes = not wish.eval or any(metric and metric.needs != "values" for metric in named)
        if not given.target and items.look_paired(files, folders, of_classes or bool(given.metric)):
            raise NoLabelTable(
                f"The files in {some(folders.unique())} pair up by name, like inputs and their answers, "
                f"and it takes a model to score those. If they are classes, set task.target={folders.name}."
            )
        given.id, given.target = data.train.columns
        return data
    target = given.target and several.names_in(given.target)[0]
    return read_data(listing, target, f"{wish.goal}\n{wish.description}")


@contextmanager
def _doubting(listing: Listing, given: TaskConfig) -> Iterator[None]:
    """Where no file is surely a table, failing to read one may only mean that there is none."""
    try:
        yield
    except InputError as problem:
        is_table = any(name.lower().endswith(TABLE_SUFFIXES) and not is_loose(name) for name in listing)
        if is_table or given.target or (isinstance(problem, Unsettled) and problem.key == "metric"):
            raise
        raise NoLabelTable(str(problem)) from None


async def _as_items(
    shop: Workshop | None,
    wish: Wish,
    listing: Listing,
    contents: str,
    function: own_metric.Function | None,
    complaint: str,
) -> Task:
    if not (shop and (shop.model or items_task.TOPIC in shop.replies)):
        raise InputError("task.scoring=items needs a model to write the scorer. Set an API key.")
    if function or ".py:" in (shop.config.task.metric or ""):
        raise InputError("task.scoring=items cannot use your own function. Describe the measure in eval.")
    if not listing:
        raise InputError("data_dir holds no files.")
    task = await items_task.load(shop, wish, listing, contents, complaint)
    task.info = dataclasses.replace(task.info, unverified="" if shop.config.exec.sandbox else NO_SANDBOX)
    shop.config.task.scoring = "items"
    return task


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
            setattr(given, problem.key, answer[problem.key])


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
        goal=wish.headline,
        metric=metric,
        maximize=maximize,
        validation="each script's own, as read from its output by the feedback model",
        unverified="each script reports its own score",
        fingerprint=fingerprint_of(contents, "reported", metric, maximize),
    )
    return ReportedTask(config, dataclasses.replace(wish, eval=wish.eval or metric), info, listing, feedback)


async def _ask(feedback: Model, wish: Wish, question: str, fields: dict[str, object]) -> dict[str, object]:
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    request = Request(render("prompts/wish.md", wish=wish, room=1), question, schema)
    return await feedback.ask_json(request, "task") or {}
