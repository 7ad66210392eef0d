"""A user's own function as the metric. It is their code, so it runs here and not in the sandbox."""

import inspect
import re
import runpy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from aide_tree.errors import InputError, did_you_mean
from aide_tree.render import clip
from aide_tree.tasks.dataset.cells import typed
from aide_tree.tasks.dataset.metrics import METRICS, Array, Metric
from aide_tree.tasks.dataset.question import Question

Function = Callable[[Any, Any], float]


def function_at(place: str) -> Function | None:
    """The function that `path.py:function` names. None for any other text."""
    path, colon, name = place.rpartition(".py:")
    if not colon:
        return None
    try:
        found = runpy.run_path(f"{path}.py")
    except Exception as problem:
        raise InputError(f"task.metric: cannot load {path}.py: {problem!r}") from None
    if not callable(function := found.get(name)):
        raise InputError(f"task.metric: {path}.py has no function {name!r}.{did_you_mean(name, found)}")
    return function  # type: ignore[no-any-return]


def source_of(function: Function) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(function)
    return ""


def wants_probabilities(function: Function) -> bool:
    """Told by the name of its second parameter, as scikit-learn's are named."""
    return bool(re.search("prob|score", "".join(list(inspect.signature(function).parameters)[1:2])))


def wants_labels(function: Function, truth: Array) -> bool:
    """For whole numbers: a metric for classes rejects a near miss, or counts it as plain wrong."""
    if (truth % 1).any():
        return False
    guesses = truth, truth + 0.001, np.random.default_rng(0).permutation(truth)
    try:
        right, near, shuffled = (function(truth.copy(), guess.copy()) for guess in guesses)
    except Exception:
        return True
    return abs(near - right) > abs(shuffled - right) / 2


def as_metric(function: Function, question: Question, truth: Array) -> Metric:
    """Whether higher is better is found by scoring the truth against a shuffled answer."""
    name, needs = getattr(function, "__name__", "custom"), METRICS[question.metric].needs
    labels = typed(question.classes)

    def call(truth: Array, predictions: Array) -> float:
        if question.answer == "flags":
            truth, predictions = truth.astype(int), (predictions >= 0.5).astype(int)
        elif needs == "labels":
            predictions = labels[predictions.argmax(axis=1)]
        elif len(labels) == 2:
            predictions = predictions[:, 1]
        # Copies, since the function may work in place.
        return float(function(labels[truth] if len(labels) else truth.copy(), predictions.copy()))

    def formula(truth: Array, predictions: Array) -> float:
        try:
            return call(truth, predictions)
        except Exception:  # Then these predictions have no score, which makes their node buggy.
            return np.nan

    perfect = 0.98 * np.eye(len(labels))[truth] + 0.02 / len(labels) if len(labels) else truth
    try:
        right, shuffled = call(truth, perfect), call(truth, np.random.default_rng(0).permutation(perfect))
    except Exception as problem:
        raise InputError(f"task.metric: {name}(y_true, y_pred) fails on {needs}: {problem!r}") from None
    if not (right > shuffled or right < shuffled):
        raise InputError(
            f"task.metric: {name} gives {right:g} for the truth and {shuffled:g} for it shuffled."
        )
    meaning = "the user's own function"
    if source := source_of(function):
        meaning += f":\n```python\n{clip(source, 1500)}```\n"
    return Metric(name, meaning, formula, needs, maximize=right > shuffled, several=bool(question.several))
