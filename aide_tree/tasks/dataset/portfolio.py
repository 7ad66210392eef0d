"""Scripts for a table that need no language model: which to write, how large, and in what order."""

import ast
from collections.abc import Sequence

import pandas as pd

from aide_tree.interpreter.runner import Machine
from aide_tree.render import render
from aide_tree.tasks.dataset.columns import describe
from aide_tree.tasks.dataset.question import Question
from aide_tree.tree import Proposal

# A script imports those of these names that it uses. Each inner dictionary is one paragraph of imports.
_IMPORTS = (
    {"itertools": "pairwise", "pathlib": "Path"},
    {
        "lightgbm as": "lgb",
        "numpy as": "np",
        "pandas as": "pd",
        "sklearn.ensemble": "ExtraTreesClassifier ExtraTreesRegressor",
        "sklearn.linear_model": "LogisticRegression Ridge",
        "sklearn.preprocessing": "OneHotEncoder StandardScaler",
    },
)


def portfolio(
    train: pd.DataFrame, question: Question, machine: Machine, seconds: float | None
) -> dict[str, Proposal]:
    """Named scripts, in the order they should run."""
    columns = describe(train, skip={question.id, question.target, question.group})
    kinds = {k: [c.name for c in columns if c.kind == k] for k in ("number", "category", "date", "text")}
    names = zip(("NUMBERS", "CATEGORIES", "DATES", "TEXTS"), kinds.values(), strict=True)
    lists = {name: _literal(items) for name, items in [("CLASSES", question.classes), *names] if items}
    values = {
        "q": question,
        "lists": lists,
        "rest": "",
        "numbers": kinds["number"],
        "categories": kinds["category"],
        "dates": kinds["date"],
        "texts": kinds["text"],
        "calendar": ["dayofweek"],
        "link": "log" if question.metric == "rmsle" else "",
        "nonnegative": question.metric == "rmsle",
    }
    plans = {"linear": "A linear model.", "boosted": "Boosted trees.", "forest": "Extra trees."}
    return {
        name: Proposal(plan, {"solution.py": _script(plan, render(f"portfolio/{name}.py.jinja", **values))})
        for name, plan in plans.items()
    }


def _literal(items: Sequence[str]) -> str:
    """A list in Python, wrapped between items and never inside one."""
    lines = [""]
    for item in map(repr, items):
        if lines[-1] and len(lines[-1]) + len(item) > 92:
            lines.append("")
        lines[-1] += f" {item},"
    return f"[{lines[0][1:-1]}]" if len(lines) == 1 else "[\n   " + "\n   ".join(lines) + "\n]"


def _script(plan: str, body: str) -> str:
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    paragraphs = [
        "\n".join(
            f"import {module} {found}" if module.endswith(" as") else f"from {module} import {found}"
            for module, names in imports.items()
            if (found := ", ".join(name for name in names.split() if name in used))
        )
        for imports in _IMPORTS
    ]
    return "\n\n".join([f'"""{plan}"""', *paragraphs, body.lstrip()])
