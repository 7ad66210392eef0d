"""Scripts for a table that need no language model: which to write, how large, and in what order."""

import ast
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.interpreter.runner import Machine
from aide_tree.render import render
from aide_tree.tasks.dataset import media
from aide_tree.tasks.dataset.cells import numbers, spread
from aide_tree.tasks.dataset.columns import Column, describe
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.timeline import periods
from aide_tree.tree import Proposal

_SHARE = 0.35  # Of the time for all scripts, the most that one may take.
_UNLIMITED = 60.0  # The most seconds for one script when the run has no limit.
_LEAST_EFFORT = 0.25  # Below this share of its usual rounds or trees, a script drops rows instead.
_MANY_VALUES = 12  # A category with more is also given its mean target.
_MANY_CLASSES = 5

_PLANS = {
    "average": "The same prediction for every row.",
    "boosted": "Gradient-boosted trees (LightGBM).",
    "catboost": "Boosted symmetric trees (CatBoost).",
    "contrast": "A linear model on n-grams weighted by how well they tell the classes apart.",
    "convolutions": "A small convolutional network (PyTorch).",
    "deep": "Boosted deep trees.",
    "forest": "A forest of extremely randomised trees.",
    "kernel": "A Gaussian process that learns how much each column matters.",
    "last": "Each series stays at its last known value.",
    "linear": "A regularised linear model.",
    "neighbours": "The nearest neighbours, by the columns that matter.",
    "network": "An average of small neural networks.",
    "ngrams": "A linear model on the n-grams of the text, beside the other columns.",
    "pixels": "A kernel model on the pixels of each picture, shrunk.",
    "randomised": "Boosted trees that split at random thresholds, for a smoother fit.",
    "residual": "A linear model, then boosted trees on what it leaves unexplained.",
    "root": "Small neural networks on the square root of a skewed target.",
    "rough": "A Gaussian process that allows sudden changes.",
    "shallow": "Boosted shallow trees.",
    "smoothing": "Exponential smoothing of each series, with a damped trend.",
    "straight": "A strongly regularised linear model.",
    "torch": "An average of neural networks with dropout (PyTorch).",
    "trend": "A linear model that follows the level over time.",
    "xgboost": "Gradient-boosted trees (XGBoost).",
}

# A script imports those of these names that it uses. Each dictionary is one paragraph of imports.
_IMPORTS = (
    {"from itertools import": "pairwise", "from pathlib import": "Path"},
    {
        "import lightgbm as": "lgb",
        "import numpy as": "np",
        "import pandas as": "pd",
        "import": "torch",
        "from autogluon.tabular import": "TabularPredictor",
        "from catboost import": "CatBoostClassifier CatBoostRegressor",
        "from PIL import": "Image",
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
    cost: float  # Rough seconds on one core that shrink with effort: rounds, trees, epochs.
    setup: float  # And those that shrink only with the rows.
    values: dict[str, object]


def portfolio(
    train: pd.DataFrame,
    question: Question,
    machine: Machine,
    seconds: float | None,
    rows: Array | None = None,
) -> dict[str, Proposal]:
    """Named scripts in the order they should run, given `seconds` of one core to fit them all once.

    Only `rows` are looked at, if given.
    """
    data = _Data(train, np.arange(len(train)) if rows is None else rows, question)
    seconds = seconds and seconds / len(question.targets)  # A script fits a model for each.
    limit = _UNLIMITED / len(question.targets) if seconds is None else _SHARE * seconds
    # With no limit the user is waiting for a set number of steps, so each is kept brisk.
    most_effort = 0.7 if seconds is None else min(max(seconds / 12, 1), 1.6)
    left = float("inf") if seconds is None else seconds
    planned: dict[str, Proposal] = {}
    spare: dict[str, Proposal] = {}
    for recipe in _recipes(data, machine):
        effort = min(max((limit - recipe.setup) / max(recipe.cost, 1e-9), _LEAST_EFFORT), most_effort)
        cost = recipe.setup + effort * recipe.cost
        kept = min(1, limit / cost if cost else 1, machine.memory / data.bytes)
        if kept < 0.25 and len(planned) >= 2:
            continue
        sample = max(int(kept * data.rows), 500)
        sizing = {"effort": effort, "sample": sample if sample < 0.8 * data.rows else 0}
        body = render(f"portfolio/{recipe.template}.py.jinja", **data.values | sizing | recipe.values)
        proposal = Proposal(_PLANS[recipe.name], {"solution.py": _script(_PLANS[recipe.name], body)})
        if kept * cost <= left:
            left -= kept * cost
            planned[recipe.name] = proposal
        else:
            spare[recipe.name] = proposal
    return planned | spare


def autogluon_seed(train: pd.DataFrame, question: Question, rows: Array) -> Proposal:
    """The control of the generator panel. No feature is engineered, as that is what the panel measures."""
    data, plan = _Data(train, rows, question), "AutoGluon's LightGBM, with no feature generator added."
    if data.width == len(data.drifting):
        raise InputError("agent.mode=ag_generator needs a table with columns to learn from.")
    body = render(
        "portfolio/autogluon.py.jinja", **data.values | {"sample": 0, "encoded": [], "words": False}
    )
    return Proposal(plan, {"solution.py": _script(plan, body)})


class _Data:
    """What the recipes and the templates need to know of the table."""

    def __init__(self, table: pd.DataFrame, rows: Array, whole: Question) -> None:
        question = (
            dataclasses.replace(whole, classes=("0", "1"), answer="probability") if whole.marks else whole
        )
        self.question, self.rows = question, len(rows)
        keys = dict.fromkeys(filter(None, (*question.targets, question.group, question.time)))
        train = table[list(keys)].iloc[rows]
        columns = describe(
            table.iloc[rows[spread(len(rows), 200_000)]],
            {question.id, *question.targets, question.group, media.COLUMN} - {question.time},
        )
        # A time that is neither a date nor a number can order the rows, but its later values mean nothing.
        used = [c for c in columns if c.name != question.time or c.kind in ("number", "date")]
        self.numbers, self.categories, self.dates, self.texts = (
            [c for c in used if c.kind == kind] for kind in ("number", "category", "date", "text")
        )
        self.outputs = len(question.classes) if len(question.classes) > 2 else 1
        self.encoded = [
            c for c in self.categories if c.distinct > _MANY_VALUES and self.outputs <= _MANY_CLASSES
        ]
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
        y = (target == target.iloc[0]).astype(float) if question.classes else numbers(target)
        answers = pd.DataFrame({name: numbers(train[name]) for name in whole.several} or {"": y})
        least = answers.min().min()
        self.skewed = (
            not question.classes and least >= 0 and float(((y - y.mean()) ** 3).mean()) > 0.7 * y.std() ** 3
        )
        self.link = _link(question.metric, least, self.skewed)
        self.clustering = _clustering(y, train[question.group]) if question.group else 1.0
        # A season can be told from a trend only once it has come round again.
        self.seasons = not question.time or any(c.days > 550 for c in self.dates)
        clock = any(c.clock for c in self.dates)
        self.values: dict[str, object] = {
            "q": question,
            "whole": whole,
            "exclusive": bool(whole.marks) and answers.sum(axis=1).eq(1).all(),
            "literal": _literal,
            **self._lists(columns),
            **{
                name: [c.name for c in getattr(self, name)]
                for name in ("numbers", "categories", "dates", "texts", "encoded", "drifting")
            },
            "numeric": numeric > 0,
            "calendar": ["day_of_week"] + ["hour"] * clock + ["day", "day_of_year"] * self.seasons,
            "season": _season(y, train[question.time]) if question.horizon and question.time else 1,
            "levels": levels,
            "knots": knots,
            "link": self.link,
            "nonnegative": least >= 0,
            "loss": "huber" if question.metric in ("mae", "mape", "smape") else "l2",
            "clustering": self.clustering,
            "penalty": float(round(10 * self.clustering)),
            "trials": 5
            if self.rows < 1500 * self.clustering
            else 2
            if self.rows * self.outputs < 30_000
            else 1,
            "batch": int(np.clip(2 ** round(np.log2(self.rows / 40)), 32, 512)),
            "epochs": 60 if self.rows < 3000 else 35,
            "words": bool(self.texts),
            **dict.fromkeys(("trend", "residual", "random", "native"), False),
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
        used = {name for names in listed.values() for name in names} | {*self.question.targets}
        del listed[rest]
        unused = [c.name for c in columns if c.name not in used and c.distinct != 1]  # Constants do no harm.
        return {"listed": listed | {"UNUSED": unused}, "rest": rest}


def _link(metric: str, least: float, skewed: bool) -> str:
    """The NumPy function of the target on which a plain loss comes closest to the metric."""
    if metric == "rmsle":
        return "log1p"
    if least >= 0 and (metric in ("mape", "smape") or (metric == "mae" and skewed)):
        return "log" if least > 0 else "sqrt"
    return ""


def _season(y: "pd.Series[float]", time: "pd.Series[str]") -> int:
    """The usual cycle, in periods, after which the changes of the target repeat best; 1 if they do not."""
    changes = y.groupby(periods(time)).mean().diff()
    lengths = [length for length in (4, 5, 7, 12, 24, 52, 168) if 3 * length < len(changes) and changes.std()]
    echoes = {1: 0.3} | {length: changes.autocorr(length) for length in lengths}
    return max(echoes, key=echoes.__getitem__)


def _clustering(y: "pd.Series[float]", groups: "pd.Series[str]") -> float:
    """How many rows are worth one independent row, because rows of a group have like targets."""
    count = groups.nunique()
    if count == len(y) or not y.var():
        return 1.0
    within = ((y - y.groupby(groups).transform("mean")) ** 2).sum() / (len(y) - count)
    return float(1 + (len(y) / count - 1) * max(1 - within / y.var(), 0))


def _recipes(data: _Data, machine: Machine) -> list[_Recipe]:
    """Every script that suits the data, in the order of what each adds to those before it."""
    n, classes, cells = data.rows, data.question.classes, data.rows * data.width
    read = 0.03 + 1.5e-7 * cells
    setup = read + data.characters * (4e-7 + 1e-7 * data.outputs)
    leaf = int(min(max(15, 2 * data.clustering), max(n // 12, 2)))
    leaves = int(np.clip((n / data.clustering) ** 0.5 / 3, 8, 96))
    boosting = data.outputs * (0.2 + 5e-6 * cells)
    epochs = 0.6 + 4e-7 * n * (data.ramped + 150)
    regions = 1 if n <= 6000 else n // 2500
    exact = (4e-8 * n**2 if regions == 1 else 0.4 * regions) * (1 + data.flat / 2000)
    characters = data.characters < 500 * n
    reading = data.characters * (2e-6 + 1.2e-7 * data.outputs) / (1 if characters else 4)

    def make(name: str, template: str, cost: float, fixed: float, **values: object) -> _Recipe:
        return _Recipe(name, template, cost, fixed, values)

    def linear(name: str, **values: object) -> _Recipe:
        return make(name, "linear", 0, setup + 4e-8 * n * data.ramped * data.outputs**0.5, **values)

    def boosted(name: str, scale: float = 1, /, **values: object) -> _Recipe:
        usual = {"leaves": leaves, "leaf": leaf, "share": 0.3, "rate": 0.04, "library": name}
        template = "boosters" if name in ("catboost", "xgboost") else "lightgbm"
        return make(name, template, scale * boosting, setup, **usual | values)

    def kernel(name: str, **values: object) -> _Recipe:
        return make(name, "kernel", 0.3 + 3e-4 * data.flat, setup + exact, regions=regions, **values)

    def text(name: str, contrast: bool) -> _Recipe:
        unread: dict[str, object] = {"words": False, "encoded": []}
        return make(name, "text", 0, read + reading, characters=characters, contrast=contrast, **unread)

    average = make("average", "average", 0, 0, listed={}, rest="", numbers=[])
    forecasts = [
        make(name, "forecast", 0, read, listed={}, rest="", numbers=[], smoothing=name == "smoothing")
        for name in ("last", "smoothing")
        if data.question.series is not None and not classes
    ]
    pictures = [
        make(
            name,
            "images",
            cost * n,
            5e-4 * n,
            listed={},
            rest="",
            numbers=[],
            convolve=name == "convolutions",
        )
        for name, cost in (("pixels", 0), ("convolutions", 1.5e-3))
        if (data.question.media or ("",))[0] == "image" and (not cost or "torch" in machine.packages)
    ]
    if data.width == len(data.drifting):  # No column to learn from, but perhaps the time.
        return [*pictures, *forecasts, average, *([linear("trend", trend=True)] if data.drifting else [])]

    def has(library: str) -> bool:
        return library in machine.packages and n >= 200

    # Where rows of a group are alike, a Gaussian process learns to recognise groups, which is of no use.
    grouped = data.clustering > 2
    texts = [text("ngrams", False), *[text("contrast", True)] * bool(classes)] if data.texts else []
    prose = data.characters > 30 * n or not (data.numbers or data.categories)
    smooth = kernel("kernel", smooth=True, step=0.7)
    depth = 6 if n / data.clustering > 500 else 3
    native = {"native": True, "encoded": [], "numeric": bool(data.numbers or data.dates or data.texts)}
    residual = {
        "residual": True,
        "trend": bool(data.drifting) and data.seasons,
        "leaves": max(leaves // 2, 4),
    }
    forest_leaf = max(2, n // 20_000, int(data.clustering / 2))
    choices = [
        *((recipe, True) for recipe in pictures),
        *((recipe, prose) for recipe in texts),
        (boosted("boosted"), True),
        *((recipe, True) for recipe in forecasts),
        (linear("linear"), True),
        (average, data.clustering > 10),
        (smooth, not grouped),
        (boosted("residual", 0.7, **residual), not classes),
        (make("network", "network", epochs, setup), True),
        (boosted("shallow", 0.6, leaves=6, rate=0.06, **native), True),
        (boosted("randomised", random=True, share=0.6, leaf=max(leaf // 3, 2), rate=0.06), True),
        (boosted("catboost", depth=depth, rate=0.06), has("catboost")),
        (linear("straight", knots=0, penalty=float(round(100 * data.clustering))), grouped),
        *((recipe, not prose) for recipe in texts),
        (kernel("rough", smooth=False, step=0.35), True),
        (make("torch", "torch", 1.7 * epochs, setup), has("torch")),
        (make("root", "network", epochs, setup, link="sqrt"), data.skewed and not data.link),
        (boosted("deep", 1.5, leaves=3 * leaves, leaf=max(leaf // 3, 2), share=0.5), True),
        (make("forest", "forest", 0.1 + 6e-6 * cells, setup, leaf=forest_leaf), True),
        (boosted("xgboost", depth=depth), has("xgboost")),
        (smooth, grouped),
        (make("neighbours", "neighbours", 0, setup + n * data.flat * (4e-7 + 2e-11 * n)), True),
    ]
    recipes = [recipe for recipe, suits in choices if suits]
    if data.outputs > _MANY_CLASSES:  # Boosters grow a tree for each class, so cheaper models go ahead.
        waiting = {"shallow", "randomised", "catboost", "deep", "xgboost", "boosted" if prose else ""}
        recipes.sort(key=lambda recipe: recipe.name in waiting)
    return recipes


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
