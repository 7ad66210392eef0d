import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from support import Scripted, kaggle_folder, nodes, reply, script, search

from aide_tree import Experiment, NoSolution

SMALL = {"data_dir": "data", "goal": "Predict the price", "eval": "RMSE", "agent.k_fold_validation": 2}


def test_run_returns_the_best_and_a_second_call_goes_on():
    kaggle_folder()
    experiment = Experiment(**SMALL)
    first = experiment.run(steps=1)
    assert first.code == (first.folder / "best_solution.py").read_text()
    assert 4000 < first.valid_metric < 15_000
    second = experiment.run(steps=2)
    assert (second.folder, len(experiment.journal.tree.nodes)) == (first.folder, 3)
    assert second.valid_metric <= first.valid_metric


def test_it_works_inside_a_running_event_loop():
    async def notebook_cell():
        return search(script())

    assert asyncio.run(notebook_cell()).tree.best


def test_it_works_from_a_script_with_no_main_guard():
    kaggle_folder()
    Path("mine.py").write_text(
        f"from aide_tree import Experiment\nprint('once')\nExperiment(**{SMALL}).run(1)"
    )
    done = subprocess.run([sys.executable, "mine.py"], capture_output=True, text=True, check=True)
    assert done.stdout.count("once") == 1


def test_no_solution_is_an_error():
    kaggle_folder()
    experiment = Experiment(**SMALL, backend=Scripted(reply("1 / 0\nprint()\n")), agent={"portfolio": False})
    with pytest.raises(NoSolution):
        experiment.run(steps=1)


def test_the_portfolio_saves_a_run_whose_model_cannot_code():
    kaggle_folder()
    best = Experiment(**SMALL, backend=Scripted("I am sorry.")).run(steps=1)
    assert best.valid_metric < 15_000


def test_the_data_may_be_the_current_folder():
    kaggle_folder(folder=".")
    Path(".env").write_text("SECRET=1")
    lister = script(before="import os; print(sorted(os.listdir('input')))")
    for _ in range(2):
        output = nodes(search(lister, data="."))[0].output
        assert output.strip() == "['sample_submission.csv', 'test.csv', 'train.csv']"


def test_a_goal_reaches_the_model_as_typed():
    goal, model = "[Price]: in ${dollars} # {{ not a template }} <b>", Scripted(reply(script()))
    assert search(backend=model, steps=1, goal=goal).task.goal == goal
    assert goal in model.prompts[0]


def test_a_config_file_is_overridden_by_arguments():
    Path("settings.yaml").write_text("exp_name: from file\nseed: 5\neval: MAE\n")
    journal = search(script(), config="settings.yaml")
    assert (journal.folder.name, journal.config["seed"], journal.task.metric) == ("0-from-file", 5, "rmse")
