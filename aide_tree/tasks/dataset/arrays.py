"""Data that a user holds in memory, and candidates that are just a `solve` function."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.files import write_whole
from aide_tree.render import render
from aide_tree.tasks.dataset.cells import as_table, typed
from aide_tree.tasks.dataset.question import Question
from aide_tree.tree import Files

FRAME = "frame"


def save(features: Any, labels: Any, test: Any, under: Path) -> dict[str, str]:
    """Write them as a data folder, so that the run can resume, and return the settings for it."""
    train, answers = as_table(features), np.asarray(labels)
    if answers.ndim not in (1, 2) or len(answers) != len(train) or not answers.size:
        raise InputError(
            f"y must have a row for each of X's {len(train):,} rows; its shape is {answers.shape}."
        )
    targets = pd.DataFrame(labels if hasattr(labels, "iloc") else answers).reset_index(drop=True)
    if not all(isinstance(name, str) and name for name in targets.columns):
        targets.columns = (
            [f"target{at}" for at in range(targets.shape[1])] if targets.shape[1] > 1 else ["target"]
        )
    if taken := [name for name in targets.columns if name in train]:
        raise InputError(f"X has a column {taken[0]!r}, which is the name of y. Drop or rename it.")
    target = json.dumps(list(targets.columns)) if targets.shape[1] > 1 else targets.columns[0]
    tables = {"train.csv": pd.concat([train, targets], axis=1)}
    if test is not None:
        tables["test.csv"] = as_table(test)
        if set(tables["test.csv"]) != set(train):
            raise InputError("X_test must have the same columns as X.")
    texts = {file: table.to_csv(index=False) for file, table in tables.items()}
    folder = under / hashlib.sha256(ascii(texts).encode()).hexdigest()[:16] / "arrays"
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        write_whole(folder / file, text)
    shape = FRAME if isinstance(features, pd.DataFrame) else "x".join(map(str, np.shape(features)[1:] or [1]))
    return {"data_dir": str(folder), "task.target": target, "task.solve": shape}


def runnable(files: Files, question: Question, name: str = "run_solve.py") -> Files:
    """The files, after a script that calls `solve` if that is all that they do."""
    main, code = next(iter(files.items()))
    if not question.solve or "submission.csv" in code or not re.search(r"(?m)^def solve\(", code):
        return files
    caller = render(
        "solve.py.jinja",
        q=question,
        main=main,
        labels=typed(question.classes).tolist(),
        shape=None if question.solve == FRAME else [int(size) for size in question.solve.split("x")],
        torch=re.search(r"\b(?:torch|nn|optim)\.", code),
    )
    return {name: caller, **files}
