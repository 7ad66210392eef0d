import importlib.util
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import Scripted, houses, need, nodes, reply

from aide_tree import Experiment, InputError

MODEL_ONLY = {"portfolio": False, "k_fold_validation": 2, "search": {"code_ahead": 0, "prune": False}}


def solver(body):
    return reply(f"def solve(X_train, y_train, X_val, y_val):\n    assert y_val is None\n    {body}\n")


def test_solve_gets_arrays_in_their_shape_and_may_return_labels_or_probabilities():
    X = np.random.default_rng(0).normal(size=(120, 2, 3))
    y = np.where(X[:, 1, 2] > 0, "up", "down")
    model = Scripted(
        solver("return np.where(X_val[:, 1, 2] > 0, 'up', 'down')"),
        solver("return np.column_stack([X_val[:, 1, 2] <= 0, X_val[:, 1, 2] > 0]) * 1.0"),
        solver("return [1]"),
    )
    experiment = Experiment.from_arrays(X, y, eval="accuracy", backend=model, agent=MODEL_ONLY)
    best = experiment.run(3)
    labels, chances, short = nodes(experiment.journal)
    assert (labels.value, chances.value) == (1, 1)
    assert "returned the shape (1,)" in short.error
    assert "shape (rows, 2, 3). y_val is always None" in model.prompts[0]
    assert list(best.predict(X[:5]).target) == list(y[:5])


def test_frames_and_an_ensemble_of_solve_functions():
    table = houses()
    X, y = table[["size", "town"]], table.price
    model = Scripted(*(solver(f"return 1000 * X_val['size'] + {shift}") for shift in (-20_000, 30_000)))
    best = Experiment.from_arrays(X[:170], y[:170], X_test=X[170:], backend=model, agent=MODEL_ONLY).run(2)
    assert best.ensemble_metric < best.valid_metric
    subprocess.run([sys.executable, "ensemble/run.py"], cwd=best.folder, check=True)
    pd.testing.assert_frame_equal(
        *(pd.read_csv(best.folder / at / "submission.csv") for at in (".", "working"))
    )


def test_torch_is_in_scope():
    need(importlib.util.find_spec("torch"), "the torch extra")
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = Scripted(solver("return nn.ReLU()(torch.tensor(X_val[:, 0], requires_grad=True))"))
    best = Experiment.from_arrays(X, X[:, 0].clip(0), eval="MAE", backend=model, agent=MODEL_ONLY).run(1)
    assert best.valid_metric == pytest.approx(0, abs=1e-9)


def test_labels_of_the_wrong_length_are_refused():
    with pytest.raises(InputError, match="a row for each of X's 20 rows"):
        Experiment.from_arrays(np.ones((20, 2)), np.ones(19))
