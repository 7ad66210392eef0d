"""A table whose metric is not built in: the folds are ours, and only the scorer is a model's."""

import dataclasses
import math
import time
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from aide_tree.config import TaskConfig
from aide_tree.errors import InputError
from aide_tree.render import clip, render
from aide_tree.tasks.dataset import preview, written
from aide_tree.tasks.dataset.cells import typed
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.infer import infer
from aide_tree.tasks.dataset.inputs import Rows
from aide_tree.tasks.dataset.metrics import METRICS, Array, Metric
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.splits import Split
from aide_tree.tasks.dataset.wish import Wish
from aide_tree.tasks.dataset.written import NoLabelTable, Program, Workshop
from aide_tree.tree import Score

TOPIC = "scorer"
# The question takes a built-in metric that is answered in the same shape. It is never computed.
SHAPED_LIKE = {"values": "rmse", "labels": "accuracy", "probabilities": "log_loss"}
MOST_LABELS_SHOWN = 50
ADVICE = "Set task.metric to a built-in metric, or to path.py:function."


def shapes(data: Data, wish: Wish, given: TaskConfig) -> dict[str, tuple[Data, Question]]:
    """The question for each kind of answer that the target and the sample submission allow."""
    found, problems = {}, []
    for needs, metric in SHAPED_LIKE.items():
        copy = dataclasses.replace(data, train=data.train.copy())  # Inferring may respell the labels.
        try:
            found[needs] = copy, infer(copy, wish, dataclasses.replace(given, metric=metric))
        except InputError as problem:
            problems.append(problem)
    if not found:
        raise problems[1 if isinstance(problems[1], NoLabelTable) else 0]
    return found


def prompt(shop: Workshop, allowed: dict[str, tuple[Data, Question]], weight: str | None) -> str:
    """It is not yet known which rows will be sealed, so of the target it gives only the classes."""
    data, question = next(iter(allowed.values()))
    classes = max((question.classes for _, question in allowed.values()), key=len)
    table, shown = (
        data.train.drop(columns=[*question.targets, question.setting], errors="ignore"),
        shop.config.agent.data_preview,
    )
    return render(
        "prompts/write_scorer.md",
        question=question,
        rows=len(table),
        allowed=list(allowed),
        classes=typed(classes).tolist() if len(classes) <= MOST_LABELS_SHOWN else [],
        columns=preview.describe_columns(table, [], 1) if shown else clip(repr(list(table.columns)), 6000),
        weight=weight,
        machine=shop.machine,
    )


class TableScorer:
    def __init__(
        self, shop: Workshop, program: Program, table: pd.DataFrame, rows: Rows, split: Split
    ) -> None:
        """`table` is the user's, with the columns that scripts are not shown."""
        self.program, self._shop, self._split, self._question = program, shop, split, rows.question
        self._labels = rows.labels.reshape(len(table), -1)
        self._table = table.assign(**dict(zip(rows.question.targets, self._labels.T, strict=True)))
        self.seconds = 0.0  # That the quickest full score took, any wait for a worker included.
        self._truths: dict[bytes, Path] = {}
        self._fold_of = np.zeros(len(table), int)
        for number, fold in enumerate(split.folds):
            self._fold_of[fold.held] = number
        meaning = f"computed by this code:\n```python\n{clip(program.code, 3000)}```\n"
        needs = METRICS[rows.question.metric].needs
        self.metric = Metric(program.metric, meaning, _never, needs, program.maximize)

    async def verify(self) -> str:
        held, count = self._split.held, len(self._question.classes)
        perfect = np.eye(count)[self._labels[held, 0]] if count else self._labels[held]
        if self.metric.needs == "probabilities":  # Short of certain, so that logarithms are finite.
            perfect = 0.98 * perfect + 0.02 / (count or 2)
        return await written.verify(
            self.program, len(held), lambda order, seed: self.score(held, perfect[order], False, seed)
        )

    async def score(self, rows: Array, predictions: Array, in_full: bool = True, seed: int = 0) -> Score:
        """Raises Failure. `in_full` adds each fold's value and the samples."""
        predictions, rows, question = predictions[rows.argsort()], np.sort(rows), self._question
        classes = typed(question.classes).tolist()
        order = {"targets": question.targets, "classes": classes, "needs": self.metric.needs}
        blocks, folds = (self._split.blocks[rows], self._fold_of[rows]) if in_full else (None, None)
        with self._shop.scratch() as scratch:
            np.save(path := Path(scratch, "predictions.npy"), predictions.astype(float))
            inputs = {"truth.csv": self._truth(rows), path.name: path}
            began = time.monotonic()
            score = await self._shop.score(self.program, "table", inputs, order, blocks, folds, seed)
        if in_full:
            self.seconds = min(self.seconds or math.inf, time.monotonic() - began)
        return score

    def _truth(self, rows: Array) -> Path:
        if (key := rows.tobytes()) not in self._truths:
            self._truths[key] = self._shop.workspace / f"truth-{len(self._truths)}.csv"
            self._table.iloc[rows].to_csv(self._truths[key], index=False)
        return self._truths[key]


def _never(truth: Array, predictions: Array) -> NoReturn:
    raise RuntimeError("A model's scorer runs only in the sandbox.")
