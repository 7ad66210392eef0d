from importlib.util import find_spec
from runpy import run_path

import numpy as np
import pytest
from support import aide, need

from aide_tree import Experiment
from aide_tree.experiment.folders import examples_folder


@pytest.mark.parametrize(("name", "steps"), [("tsp", 8), ("black_box", 6), ("breakout", 4)])
def test_an_example_passes_its_check_and_improves_with_no_key(name, steps):
    need(name != "breakout" or find_spec("ale_py"), "ale-py")
    checked = aide("check", f"example_tasks/{name}")
    assert checked.returncode == 0, checked.stdout
    experiment = Experiment(problem=f"example_tasks/{name}", exec={"workers": 1}, quiet=True)
    assert experiment.run(steps).valid_metric < min(experiment.journal.task.baseline.values())


def test_the_black_box_counts_the_calls_and_keeps_the_best_value_itself():
    lowest_value = run_path(examples_folder() / "black_box/prob.py")["lowest_value"]
    answers = []

    class Greedy:
        def __init__(self, dimension, budget, rng):
            pass

        def minimise(self, objective):
            for at in range(5000):
                answers.append(objective(np.full(5, 1.0 if at == 3 else 2.0)))

    class Boastful(Greedy):
        def minimise(self, objective):
            objective(np.ones(5))
            return -100.0

    for optimiser in (Greedy, Boastful):
        assert lowest_value(optimiser, "sphere", np.zeros(5), np.eye(5), 0) == 5
    assert len(answers) == 1000
