"""agent.mode=ag_generator. The marked tests run real AutoGluon, in an environment that has the extra."""

import json
import os
import runpy
import venv
from contextlib import chdir
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from model_server import ModelServer
from support import aide, kaggle_folder, nodes, script

from aide_tree import Experiment, InputError, NoSolution
from aide_tree.tree import Journal
from aide_tree.views import panel

ORDER = [
    "GroupBy",
    "RSFC",
    "Arithmetic interactions",
    "Categorical interactions",
    "Target encoding",
    "Categorical frequency",
]
FEATURES = ["width", "depth", "rooms", "garden", "town", "style", "street"]
CONFIG = 'import autogluon.tabular\nAIDE_AG_CONFIG = {"hyperparameters": {"GBM": {}}}\n'
OWN_SEED = """import pandas as pd
from autogluon.tabular import TabularPredictor

AIDE_AG_CONFIG: dict = {
    "hyperparameters": {
        "GBM": [{"num_boost_round": 30}, {"num_boost_round": 20, "ag_args": {"name_suffix": "Short"}}],
        "XT": {"n_estimators": 10},
    },
    "fit_weighted_ensemble": False,
}
train, test = pd.read_csv("input/train.csv"), pd.read_csv("input/test.csv")
predictor = TabularPredictor("price", path="working/models").fit(train.drop(columns="id"), **AIDE_AG_CONFIG)
test[["id"]].assign(price=predictor.predict(test)).to_csv("working/submission.csv", index=False)
"""
INSPECT = """
FITTED = {name: predictor._trainer.load_model(name) for name in predictor.model_names()}
"""


def plots(rows=260):
    """The price follows the product of two columns, which trees find hard."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": range(rows),
            "width": rng.normal(size=rows).round(3),
            "depth": rng.normal(size=rows).round(3),
            "rooms": rng.integers(1, 30, rows),
            "garden": rng.choice(["yes", "no"], rows),
            "town": rng.choice(["Ash", "Elm", "Oak"], rows),
            "style": rng.choice(list("abcd"), rows),
            "street": rng.choice(list("klmnopqrs"), rows),
        }
    )
    price = 50 + 10 * table.width * table.depth + 3 * (table.town == "Oak") + rng.normal(size=rows)
    return table.assign(price=price.round(2))


def experiment(table=None, **settings):
    kaggle_folder(plots() if table is None else table, sample=False)
    usual = {"goal": "Predict the price", "eval": "RMSE", "agent.k_fold_validation": 1}
    given = {key.replace("__", "."): value for key, value in settings.items()}
    return Experiment("data", quiet=True, **{"agent.mode": "ag_generator", **usual, **given})


def seeded(code, **settings):
    Path("seed.py").write_text(code)
    return experiment(seed_from__file="seed.py", **settings)


def fitted(code, folder):
    """By name, the AutoGluon models that a script leaves, read back from its files."""
    with chdir(folder), mock.patch.dict(os.environ, AG_CPU_COUNT="1"):
        quiet = code.replace("atexit.register", "callable")  # Or it would print when pytest exits.
        Path("inspected.py").write_text(quiet + INSPECT)
        return runpy.run_path("inspected.py", run_name="__main__")["FITTED"]


@pytest.fixture(scope="module")
def whole_panel(tmp_path_factory):
    """One run from the command line, with a key set and a model named."""
    with chdir(tmp_path_factory.mktemp("panel")), ModelServer(lambda seen: "No.") as server:
        kaggle_folder(plots())
        words = ["data_dir=data", "goal=Predict the price", "eval=RMSE", "agent.k_fold_validation=2"]
        words += ["agent.mode=ag_generator", "agent.code.model=local", "report.model=local"]
        done = aide(*words, env=server.env("openai"))
        assert done.returncode == 0, done.stdout + done.stderr
        return Journal.read(Path("logs/0-data").absolute()), done, server.requests


@pytest.mark.autogluon
def test_six_children_of_the_control_are_scored_with_no_model_call(whole_panel):
    journal, done, requests = whole_panel
    control, *children = nodes(journal)
    assert (control.operator, control.status) == ("seed", "ok")
    assert [(node.hint, node.parents, node.status) for node in children] == [(n, ("1",), "ok") for n in ORDER]
    assert not requests and not journal.ending.result.ensemble and "API key" not in done.stderr
    rows = panel.rows(journal)
    assert rows[3][-1] == "better" and journal.tree.best.hint == "Arithmetic interactions"
    for node, row in zip(children, rows[1:], strict=True):
        assert float(row[4]) == pytest.approx(node.value - control.value, rel=0.01) and int(row[2]) > 0
        for text in (done.stdout, (journal.folder / "report.md").read_text().replace("\\", "")):
            assert " ".join(filter(None, row)) in " ".join(text.replace("|", " ").split())


@pytest.mark.autogluon
def test_each_child_keeps_every_original_column_and_adds_its_own(whole_panel):
    journal, added = whole_panel[0], []
    for node in nodes(journal):
        booster = fitted(node.code, journal.folder)["LightGBM"].model
        assert set(FEATURES) <= set(booster.feature_name()), node.hint
        added.append(set(booster.feature_name()) - set(FEATURES))
    assert not added[0] and all(added[1:])
    counts = [int(row[2]) for row in panel.rows(journal)[1:]]
    assert [counts[0], *counts[3:]] == [len(added[1]), *map(len, added[4:])]  # The others make duplicates.
    assert sum(map(len, added)) == len(set().union(*added))  # None has another's generator.


@pytest.mark.autogluon
def test_a_resume_skips_finished_children_and_the_scores_repeat(whole_panel):
    first = experiment(agent__steps=2, agent__k_fold_validation=2)
    first.run()
    before = nodes(first.journal)
    assert [node.hint for node in before[1:]] == ORDER[:2]
    assert aide("resume", first.folder, "agent.steps=6").returncode == 0
    after = Journal.read(first.folder)
    assert nodes(after)[:3] == before
    assert [node.score for node in nodes(after)] == [node.score for node in nodes(whole_panel[0])]


@pytest.mark.autogluon
def test_every_model_of_a_users_seed_gets_the_generator_and_keeps_its_settings():
    run = seeded(OWN_SEED, agent__steps=1)
    run.run()
    control, child = (fitted(node.code, run.folder) for node in nodes(run.journal))
    assert set(child) == set(control) == {"LightGBM", "LightGBMShort", "ExtraTrees"}
    for name, model in child.items():
        assert set(FEATURES) == set(control[name]._features_internal) < set(model._features_internal)
        assert model.params == control[name].params


@pytest.mark.autogluon
def test_a_child_with_nothing_to_work_on_says_so():
    run = experiment(plots()[["id", "width", "depth", "price"]])
    run.run()
    idle = [row[1:3] + row[4:] for row in panel.rows(run.journal) if row[-1] == "nothing to work on"]
    assert idle == [[name, "0", "0", "", "nothing to work on"] for name in (ORDER[0], *ORDER[3:])]


@pytest.mark.autogluon
@pytest.mark.parametrize(
    ("edges", "metric"), [([50], "roc_auc"), ([50], "f1"), ([47, 54], "log_loss"), ([47, 54, 82], "accuracy")]
)
def test_the_built_in_seed_classifies(edges, metric):
    table = plots()
    table["price"] = np.array(["low", "NA", "high", "rare"])[np.digitize(table.price, edges)]
    run = experiment(table, eval=metric, agent__steps=3)
    run.run()
    task, best = run.journal.task, run.journal.tree.best
    assert [node.status for node in nodes(run.journal)] == ["ok"] * 4
    assert all((best.value > blind) == task.maximize for blind in task.baseline.values()) and task.baseline


@pytest.mark.autogluon
def test_a_seed_that_fails_ends_the_run_with_its_error():
    run = seeded(CONFIG + "raise ValueError('no luck')")
    with pytest.raises(NoSolution, match=r"no control: .*no luck"):
        run.run()
    assert len(run.journal.tree.moves) == 1


@pytest.mark.autogluon
def test_a_child_can_seed_an_ordinary_run_but_not_another_panel(whole_panel):
    journal = whole_panel[0]
    words = ["--seed-from-sha", journal.tree.best.sha, "--seed-source-run", journal.folder, "agent.steps=1"]
    refused = aide(*words, "agent.mode=ag_generator")
    assert refused.returncode == 2 and "already has a model-specific generator" in refused.stderr
    assert aide(*words).returncode == 0
    later = json.loads(aide("show", "logs/0-data", "--json").stdout)
    assert [node["operator"] for node in later["nodes"]] == ["seed", "portfolio"]


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        (script(), "must set AIDE_AG_CONFIG once"),
        (CONFIG + CONFIG, "must set AIDE_AG_CONFIG once"),
        ("def (", "not valid Python"),
        ("AIDE_AG_CONFIG = dict(hyperparameters={})", "literal dict"),
        ('AIDE_AG_CONFIG = {"presets": "best"}', "must name its models"),
        ('AIDE_AG_CONFIG = {"hyperparameters": "light"}', "must name its models"),
        ('AIDE_AG_CONFIG = {"hyperparameters": {"GBM": ["GBMLarge"]}}', "must name its models"),
        (CONFIG.replace("{}", '{"ag.model_specific_feature_generator_kwargs": {}}'), "already has"),
        (CONFIG.replace("import", "# import"), "does not use AutoGluon"),
    ],
)
def test_a_seed_that_cannot_be_the_control_is_refused(code, fault):
    with pytest.raises(InputError, match=fault):
        seeded(code).run()
    assert not Path("logs").exists()


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"agent__steps": 7}, "1 to 6"),
        ({"agent__mode": "autogluon"}, "must be ag_generator"),
        ({"agent__search__policy": "greedy"}, "Leave out agent.search.policy"),
        ({"task__scoring": "reported"}, "scored by the referee"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, fault):
    with pytest.raises(InputError, match=fault):
        experiment(**settings).run()


def test_without_autogluon_it_says_what_to_install():
    venv.create("bare")
    with pytest.raises(InputError, match=r"scripts have none.*\[autogluon\]"):
        experiment(exec__python="bare/bin/python").run()
