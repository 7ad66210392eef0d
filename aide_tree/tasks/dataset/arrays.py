"""Data that a user holds in memory, and candidates that are just a `solve` function."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.files import write_whole
from aide_tree.render import render
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.tables import as_table, typed
from aide_tree.tree import Files

FRAME = "frame"


def save(features: Any, labels: Any, test: Any, under: Path) -> dict[str, str]:
    """Write them as a data folder, so that the run can resume, and return the settings for it."""
    train, answers = as_table(features), np.asarray(labels)
    if answers.shape not in ((len(train),), (len(train), 1)):
        raise InputError(
            f"y must hold one label for each of X's {len(train):,} rows; its shape is {answers.shape}."
        )
    name = getattr(labels, "name", None)
    target = name if isinstance(name, str) and name else "target"
    if target in train:
        raise InputError(f"X has a column {target!r}, which is the name of y. Drop or rename it.")
    tables = {"train.csv": train.assign(**{target: answers.ravel()})}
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
