"""Scripts for a table that need no language model: which to write, how large, and in what order."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aide_tree.interpreter.runner import Machine
from aide_tree.render import render
from aide_tree.tasks.dataset.columns import Column, describe
from aide_tree.tasks.dataset.question import Question
from aide_tree.tree import Proposal

_SHARE = 0.35  # Of the time for all scripts, the most that one may take.
_UNLIMITED = 60.0  # The most seconds for one script when the run has no limit.
_LEAST_EFFORT = 0.25  # Below this share of its usual rounds or trees, a script drops rows instead.
_MANY_VALUES = 12  # A category with more is also given its mean target.

# A script imports those of these names that it uses. Each dictionary is one paragraph of imports.
_IMPORTS = (
    {"from itertools import": "pairwise", "from pathlib import": "Path"},
    {
        "import lightgbm as": "lgb",
        "import numpy as": "np",
        "import pandas as": "pd",
        "import": "torch",
        "from catboost import": "CatBoostClassifier CatBoostRegressor",
        "from scipy import": "sparse",
        "from scipy.linalg import": "cho_solve cholesky solve_triangular",
        "from scipy.special import": "log_softmax softmax",
        "from sklearn.cluster import": "KMeans",
        "from sklearn.ensemble import": "ExtraTreesClassifier ExtraTreesRegressor",
        "from sklearn.feature_extraction.text import": "TfidfVectorizer",
        "from sklearn.linear_model import": "LogisticRegression Ridge",
        "from sklearn.metrics import": "euclidean_distances",
        "from sklearn.neighbors import": "KNeighborsClassifier KNeighborsRegressor",
        "from sklearn.neural_network import": "MLPClassifier MLPRegressor",
        "from sklearn.pipeline import": "make_union",
        "from sklearn.preprocessing import": "OneHotEncoder normalize",
        "from sklearn.svm import": "LinearSVC",
        "from torch import": "nn",
        "from xgboost import": "XGBClassifier XGBRegressor",
    },
)


@dataclass(frozen=True)
class _Recipe:
    name: str
    template: str
    plan: str
    cost: float  # Rough seconds on one core that shrink with effort: rounds, trees, epochs.
    setup: float = 0  # And those that shrink only with the rows.
    values: dict[str, object] = field(default_factory=dict)


def portfolio(
    train: pd.DataFrame, question: Question, machine: Machine, seconds: float | None
) -> dict[str, Proposal]:
    """Named scripts in the order they should run, given `seconds` of one core to fit them all once."""
    data = _Data(train, question)
    limit = _UNLIMITED if seconds is None else _SHARE * seconds
    most_effort = 1 if seconds is None else min(max(seconds / 12, 1), 1.6)
    left = float("inf") if seconds is None else seconds
    planned: dict[str, Proposal] = {}
    spare: dict[str, Proposal] = {}
    for recipe in _recipes(data, machine):
        effort = min(max((limit - recipe.setup) / max(recipe.cost, 1e-9), _LEAST_EFFORT), most_effort)
        cost = recipe.setup + effort * recipe.cost
        kept = min(1, limit / cost if cost else 1, machine.memory / data.bytes)
        if kept < 0.25 and len(planned) >= 2:
            continue
        rows = max(int(kept * data.rows), 500)
        sizing = {"effort": effort, "sample": rows if rows < 0.8 * data.rows else 0}
        body = render(f"portfolio/{recipe.template}.py.jinja", **data.values | sizing | recipe.values)
        proposal = Proposal(recipe.plan, {"solution.py": _script(recipe.plan, body)})
        if kept * cost <= left:
            left -= kept * cost
            planned[recipe.name] = proposal
        else:
            spare[recipe.name] = proposal
    return planned | spare


class _Data:
    """What the recipes and the templates need to know of the table."""

    def __init__(self, train: pd.DataFrame, question: Question) -> None:
        self.question, self.rows = question, len(train)
        columns = describe(train, {question.id, question.target, question.group} - {question.time})
        # A time that is neither a date nor a number can order the rows, but its later values mean nothing.
        used = [c for c in columns if c.name != question.time or c.kind in ("number", "date")]
        self.numbers, self.categories, self.dates, self.texts = (
            [c for c in used if c.kind == kind] for kind in ("number", "category", "date", "text")
        )
        self.outputs = len(question.classes) if len(question.classes) > 2 else 1
        self.encoded = [c for c in self.categories if c.distinct > _MANY_VALUES and self.outputs <= 5]
        self.drifting = [*self.dates, *(c for c in self.numbers if c.name == question.time)] * bool(
            question.time
        )

        numeric = len(self.numbers) + 4 * len(self.dates) + 5 * len(self.texts)
        numeric += self.outputs * (len(self.encoded) + bool(self.texts))
        levels = min(max(1000 // max(len(self.categories), 1), 3), 40)
        knots = min(10, 1000 // max(numeric, 1), self.rows // 20)
        knots = knots if numeric and knots > 3 else 0
        self.width = numeric + len(self.categories)  # Columns that trees see,
        self.flat = numeric + sum(min(c.distinct, levels) for c in self.categories)  # and smooth models,
        self.ramped = self.flat + numeric * knots  # and those with ramps.
        self.characters = self.rows * sum(c.length for c in self.texts)
        self.bytes = 20 * self.rows * (self.ramped + 1) + 100 * self.characters

        target = train[question.target]
        y = (target == target.iloc[0] if question.classes else target).astype(float)
        self.skewed = (
            not question.classes and y.min() >= 0 and float(((y - y.mean()) ** 3).mean()) > 0.7 * y.std() ** 3
        )
        self.link = _link(question.metric, y.min(), self.skewed)
        self.clustering = _clustering(y, train[question.group]) if question.group else 1.0
        self.values: dict[str, object] = {
            "q": question,
            "literal": _literal,
            **self._lists(columns),
            **{
                name: [c.name for c in getattr(self, name)]
                for name in ("numbers", "categories", "dates", "texts", "encoded", "drifting")
            },
            "numeric": numeric > 0,
            "calendar": self._calendar(),
            "levels": levels,
            "knots": knots,
            "link": self.link,
            "nonnegative": y.min() >= 0,
            "loss": "huber" if question.metric in ("mae", "mape", "smape") else "l2",
            "clustering": self.clustering,
            "penalty": float(round(10 * self.clustering)),
            "trials": 5 if self.rows < 1500 * self.clustering else 2 if self.rows < 20_000 else 1,
            "batch": int(np.clip(2 ** round(np.log2(self.rows / 40)), 32, 512)),
            "epochs": 60 if self.rows < 3000 else 35,
            "words": "word" if self.texts else "",
            **dict.fromkeys(("trend", "recent", "residual", "random", "native"), False),
        }

    def _lists(self, columns: list[Column]) -> dict[str, object]:
        """The column names that a script spells out. The longest list, if long, is the rest of the table."""
        kinds = {
            "NUMBERS": self.numbers,
            "CATEGORIES": self.categories,
            "DATES": self.dates,
            "TEXTS": self.texts,
        }
        listed = {title: [c.name for c in kind] for title, kind in kinds.items() if kind}
        rest = max(("NUMBERS", "CATEGORIES"), key=lambda title: len(kinds[title]))
        if len(kinds[rest]) <= 20:
            return {"listed": listed, "rest": ""}
        used = {name for names in listed.values() for name in names} | {self.question.target}
        del listed[rest]
        unused = [c.name for c in columns if c.name not in used and c.distinct != 1]  # Constants do no harm.
        return {"listed": listed | {"UNUSED": unused}, "rest": rest}

    def _calendar(self) -> list[str]:
        """A season can be told from a trend only once it has come round again."""
        seasons = not self.question.time or any(c.days > 550 for c in self.dates)
        return (
            ["day_of_week"] + ["hour"] * any(c.clock for c in self.dates) + ["day", "day_of_year"] * seasons
        )


def _link(metric: str, least: float, skewed: bool) -> str:
    """The NumPy function of the target on which a plain loss comes closest to the metric."""
    if metric == "rmsle":
        return "log1p"
    if least >= 0 and (metric in ("mape", "smape") or (metric == "mae" and skewed)):
        return "log" if least > 0 else "sqrt"
    return ""


def _clustering(y: "pd.Series[float]", groups: "pd.Series[str]") -> float:
    """How many rows are worth one independent row, because rows of a group have like targets."""
    count = groups.nunique()
    if count == len(y) or not y.var():
        return 1.0
    within = ((y - y.groupby(groups).transform("mean")) ** 2).sum() / (len(y) - count)
    return float(1 + (len(y) / count - 1) * max(1 - within / y.var(), 0))


def _recipes(data: _Data, machine: Machine) -> Iterator[_Recipe]:
    """Every script that suits the data, the most useful beside its forerunners first."""
    q, n = data.question, data.rows
    read = 1.5e-7 * n * data.width + 0.03
    setup = read + data.characters * (4e-7 + 1e-7 * data.outputs)
    rounds = data.outputs * (0.15 + 3e-6 * n * data.width)
    epochs = 0.4 + 4e-7 * n * (data.ramped + 150)
    leaf = int(min(max(15, 2 * data.clustering), max(n // 12, 2)))
    leaves = int(np.clip((n / data.clustering) ** 0.5 / 3, 8, 96))
    on_raw_scale = not q.classes and not data.link

    def linear(name: str, plan: str, **values: object) -> _Recipe:
        return _Recipe(name, "linear", plan, 0, setup + 4e-8 * n * data.ramped * data.outputs**0.5, values)

    def boosted(name: str, plan: str, **values: object) -> _Recipe:
        usual = {"leaves": leaves, "leaf": leaf, "share": 0.3, "rate": 0.04}
        return _Recipe(name, "lightgbm", plan, rounds, setup, usual | values)

    def booster(library: str, plan: str, rate: float) -> Iterator[_Recipe]:
        if library in machine.packages and n >= 200:
            values = {"library": library, "rate": rate, "depth": 6 if n / data.clustering > 500 else 3}
            yield _Recipe(library, "boosters", plan, 1.2 * rounds, setup, values)

    def kernel(name: str, plan: str, smooth: bool) -> _Recipe:
        cells = 1 if n <= 6000 else n // 2500
        exact = 4e-8 * n**2 if cells == 1 else 0.5 * cells
        values = {"smooth": smooth, "cells": cells, "step": 0.7}
        return _Recipe(
            name, "kernel", plan, 0.3 + 3e-4 * data.flat, setup + exact * (1 + data.flat / 2000), values
        )

    def network(name: str, plan: str, **values: object) -> _Recipe:
        return _Recipe(name, "network", plan, epochs, setup, {"decay": 0.05} | values)

    def text(name: str, plan: str, analyzer: str, contrast: float = 0) -> _Recipe:
        cost = data.characters * (1.5e-6 + 1.2e-7 * data.outputs) / (4 if analyzer == "word" else 1)
        values = {"analyzer": analyzer, "contrast": contrast, "words": "", "encoded": []}
        return _Recipe(name, "text", plan, 0, read + cost, values)

    average = _Recipe(
        "average",
        "average",
        "The same prediction for every row.",
        0,
        values={"listed": {}, "rest": "", "numbers": []},
    )
    trend = linear("trend", "A linear model that follows the level over time.", trend=True)
    if data.width == len(data.drifting):  # Nothing to learn from, but perhaps the time.
        yield from [average, trend] if data.drifting else [average]
        return

    if data.texts:
        finest = "char_wb" if data.characters / n < 500 else "word"
        yield text("ngrams", "A linear model on the n-grams of the text, beside the other columns.", finest)
        if q.classes:
            yield text(
                "contrast",
                "A linear model on n-grams weighted by how well they tell the classes apart.",
                finest,
                1.0,
            )
        yield boosted(
            "stacked",
            "Boosted trees on the table and on a linear model's reading of the text.",
            words=finest,
            leaves=8,
            rate=0.06,
        )
        if finest != "word":
            yield text(
                "phrases",
                "A linear model on words and on characters across word ends.",
                "char",
                0.5 * bool(q.classes),
            )
    yield boosted("boosted", "Gradient-boosted trees (LightGBM).")
    yield linear("linear", "A regularised linear model in which the effect of each number may bend.")
    if data.clustering > 10:
        yield average
    yield kernel("kernel", "A Gaussian process that learns how much each column matters.", smooth=True)
    if not q.classes:
        yield boosted(
            "residual",
            "A linear model, then boosted trees on what it leaves unexplained.",
            residual=True,
            trend=True,
            leaves=max(leaves // 2, 4),
        )
    if on_raw_scale and data.skewed:
        yield boosted(
            "poisson",
            "Boosted trees whose effects multiply, as suits a skewed target.",
            loss="poisson",
            rate=0.06,
        )
    yield network("network", "An average of small neural networks.")
    yield from booster("catboost", "Boosted symmetric trees (CatBoost).", 0.06)
    yield boosted(
        "randomised",
        "Boosted trees that split at random thresholds, for a smoother fit.",
        random=True,
        share=0.6,
        leaf=max(leaf // 3, 2),
        rate=0.06,
    )
    yield boosted(
        "shallow",
        "Boosted shallow trees that split categories into sets.",
        leaves=6,
        rate=0.06,
        native=True,
        encoded=[],
        numeric=bool(data.numbers or data.dates or data.texts),
    )
    if q.time:
        yield boosted("recent", "Boosted trees that trust recent rows most.", recent=True)
        if data.drifting:
            yield trend
    if on_raw_scale and data.skewed:
        yield network("root", "Small neural networks on the square root of a skewed target.", link="sqrt")
    forest = {"leaf": max(2, leaf // 5 if data.clustering > 10 else 2, n // 20_000)}
    yield _Recipe(
        "forest",
        "forest",
        "A forest of extremely randomised trees.",
        0.1 + 5e-6 * n * data.width,
        setup,
        forest,
    )
    yield kernel("rough", "A Gaussian process that allows sudden changes.", smooth=False)
    if "torch" in machine.packages:
        yield _Recipe(
            "torch",
            "torch",
            "Neural networks that learn periodic features of each number.",
            2 * epochs,
            setup,
        )
    yield from booster("xgboost", "Gradient-boosted trees (XGBoost).", 0.04)
    yield boosted("deep", "Boosted deep trees.", leaves=3 * leaves, leaf=max(leaf // 3, 2), share=0.5)
    yield linear(
        "straight",
        "A strongly regularised linear model.",
        knots=0,
        penalty=float(round(100 * data.clustering)),
    )
    yield _Recipe(
        "neighbours",
        "neighbours",
        "The nearest neighbours, by the columns that matter.",
        0,
        setup + n * data.flat * (4e-7 + 2e-11 * n),
    )


def _literal(items: Sequence[str]) -> str:
    """A list in Python, wrapped between items and never inside one."""
    lines = [""]
    for item in map(repr, items):
        if lines[-1] and len(lines[-1]) + len(item) > 102:
            lines.append("")
        lines[-1] += f" {item},"
    if len(lines) == 1 and len(lines[0]) < 90:
        return f"[{lines[0][1:-1]}]"
    return "[\n   " + "\n   ".join(lines) + "\n]"


def _script(plan: str, body: str) -> str:
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    paragraphs = [
        "\n".join(
            f"{start} {found}"
            for start, names in imports.items()
            if (found := ", ".join(name for name in names.split() if name in used))
        )
        for imports in _IMPORTS
    ]
    return "\n\n".join([f'"""{plan}"""', *paragraphs, body.lstrip()])
