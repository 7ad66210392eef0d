import hashlib
import json
import shutil
from pathlib import Path

import pytest
from heuristic_support import evolve, line, write_problem
from support import Scripted, aide, houses, kaggle_folder, nodes, reply, script, search

from aide_tree import Experiment
from aide_tree import config as configuration
from aide_tree.errors import InputError
from aide_tree.experiment import seeding

# Its output differs each time that it runs.
GOOD = script(before="import uuid; print(uuid.uuid4())")
POOR, BETTER = script("500 * test['size']"), script("1000 * test['size'] + 20_000 * (test['town'] == 'Oak')")


def seeded(*scripts, **settings):
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    backend = Scripted(*map(reply, scripts or [BETTER]))
    experiment = Experiment(
        backend=backend, quiet=True, generate_report=False, **{"agent.portfolio": False, **settings}
    )
    experiment.run(len(scripts) or 1)
    return experiment.journal, backend


def sha_of(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_a_seed_keeps_its_task_and_score_and_is_improved_at_once():
    old = search(POOR, GOOD, seed=7)
    journal, backend = seeded(seed_from__sha=sha_of(old.folder / "best_solution.py")[:6].upper())
    seed, child = nodes(journal)
    assert (seed.operator, seed.score, seed.output) == ("seed", old.tree.best.score, old.tree.best.output)
    assert (child.operator, child.parents, child.gain.beyond_noise) == ("improve", ("1",), True)
    assert len(backend.prompts) == 1 and "uuid.uuid4()" in backend.prompts[0]
    assert journal.task.fingerprint == old.task.fingerprint and journal.config["seed"] == 7


def test_a_seed_that_stays_the_best_gives_the_same_submission():
    old = search(GOOD, agent__ensemble=False)
    journal, _ = seeded(POOR, seed_from__sha=old.tree.best.sha, agent__ensemble=False)
    assert sha_of(journal.folder / "submission.csv") == sha_of(old.folder / "submission.csv")
    assert (journal.folder / "working" / "submission.csv").exists()


@pytest.mark.parametrize("change", ["metric", "folds", "data", "trust", "predictions"])
def test_a_seed_runs_again_unless_its_score_holds(change):
    old = search(GOOD, exec__sandbox=change != "trust")
    if change == "data":
        kaggle_folder(houses(seed=1))
    if change == "predictions":
        shutil.rmtree(old.folder / "predictions")
    settings = {"metric": {"eval": "MAE"}, "folds": {"seed": 1}}.get(change, {})
    journal, _ = seeded(seed_from__sha=old.tree.best.sha, **settings)
    seed = nodes(journal)[0]
    assert seed.status == "ok" and seed.output != old.tree.best.output and not journal.task.unverified
    assert journal.task.metric == ("mae" if change == "metric" else "rmse")


def test_a_seed_runs_again_when_the_users_metric_has_changed_beneath_its_name():
    metric = "SCALE = {}\ndef miss(truth, guess):\n    return SCALE * abs(truth - guess).mean()\n"
    Path("metric.py").write_text(metric.format(1))
    old = search(GOOD, task__metric="metric.py:miss")
    Path("metric.py").write_text(metric.format(10))
    journal, _ = seeded(seed_from__sha=old.tree.best.sha)
    assert nodes(journal)[0].value == pytest.approx(10 * old.tree.best.value)


def test_a_submission_leads_to_its_ensemble_and_a_replaced_one_to_its_script():
    high, low = (script(f"{slope} * test['size']") for slope in (1250, 800))
    first = search(high)
    copy = sha_of(first.folder / "submission.csv")
    resumed = Experiment.resume(first.folder, backend=Scripted(reply(low)), quiet=True)
    resumed.run(1)
    assert set(resumed.journal.ending.result.ensemble.weights) == {"1", "2"}
    for sha, expected in [(sha_of(first.folder / "submission.csv"), {high, low}), (copy, {high})]:
        journal, _ = seeded(seed_from__sha=sha, seed_from__run=first.folder.name)
        assert {node.code for node in nodes(journal) if node.operator == "seed"} == expected


def test_a_written_scorer_is_inherited_and_not_paid_for_again():
    scorer = reply(
        'METRIC = "worst"\nHIGHER_IS_BETTER = False\nNEEDS = "values"\n'
        "def score(truth, submission):\n    return (truth['price'] - submission['price']).abs().max()\n"
    )
    unknown = json.dumps({"target": None, "metric": None})
    old = search(backend=Scripted(unknown, scorer, reply(GOOD)), steps=1, eval="The worst miss of all")
    journal, _ = seeded(seed_from__sha=old.tree.best.sha)
    assert nodes(journal)[0].output == old.tree.best.output and journal.usage.calls == 1


def test_a_heuristic_is_seeded_too():
    write_problem()
    old = evolve(line(2.5))
    journal, _ = seeded(line(3), seed_from__sha=old.tree.best.sha, agent__portfolio=True)
    assert [(node.operator, node.value) for node in nodes(journal)][:1] == [("seed", 3)]
    assert journal.tree.best.value == 0 and journal.tree.best.parents == ("1",)


def test_the_users_script_is_read_as_windows_saves_it_and_debugged_if_it_fails():
    kaggle_folder()
    Path("mine.py").write_bytes(script("test['área']").replace("\n", "\r\n").encode("utf-8-sig"))
    journal, _ = seeded(data_dir="data", goal="Predict the price", eval="RMSE", seed_from__file="mine.py")
    seed, child = nodes(journal)
    assert seed.code == script("test['área']") and (child.operator, child.parents) == ("debug", ("1",))
    assert "mine.py, failed: KeyError" in journal.ending.result.notes[0]


def test_a_run_that_was_killed_during_its_seed_resumes_from_any_folder(monkeypatch):
    old = search(GOOD)
    journal, _ = seeded(seed_from__sha=old.tree.best.sha[:8], seed=1)
    path = journal.folder / "journal.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:3]))
    monkeypatch.chdir("data")
    resumed = Experiment.resume(journal.folder, backend=Scripted(reply(BETTER)), quiet=True)
    resumed.run()
    assert [(node.operator, node.status) for node in nodes(resumed.journal)] == [
        ("seed", "ok"),
        ("improve", "ok"),
    ]


def test_the_command_line_shows_hashes_and_takes_them_with_no_model():
    old = search(script(before="SLOPE = 900  # tune: 500..1500", prediction="SLOPE * test['size']"))
    shown = aide("show", old.folder).stdout
    assert old.tree.best.sha[:12] in shown and sha_of(old.folder / "submission.csv")[:12] in shown
    assert old.tree.best.sha[:12] in (old.folder / "tree_plot.html").read_text()
    done = aide("--seed-from-sha", old.tree.best.sha[:12], f"--seed-source-run={old.folder}", "agent.steps=1")
    assert done.returncode == 0, done.stderr
    made = json.loads(aide("show", "logs/1-data", "--json").stdout)["nodes"]
    assert [node["operator"] for node in made] == ["seed", "portfolio"]


def test_a_wrong_seed_is_refused_with_the_candidates_and_makes_no_run():
    # Two scripts whose hashes start alike.
    by_start, number = {}, 0
    while (start := hashlib.sha256((code := f"{GOOD}# {number}\n").encode()).hexdigest()[:6]) not in by_start:
        by_start[start], number = code, number + 1
    one, two = search(code).tree.best.sha, search(by_start[start]).tree.best.sha
    search(code, eval="MAE")
    Path("empty.py").touch()
    for settings, message in [
        ({"sha": start}, f"Several.*{one[:12]} .node 1 of 0-data, rmse.*{two[:12]}"),
        ({"sha": one}, "different tasks.*0-data.*2-data.*--seed-source-run"),
        ({"sha": two, "run": "0-data"}, f"No script or submission in 0-data.*{one[:12]}"),
        ({"sha": "main"}, "6 to 64 hex digits"),
        ({"sha": one, "run": "9-data"}, "is not a run"),
        ({"run": "0-data"}, "Give --seed-from-sha too"),
        ({"sha": one, "file": "empty.py"}, "not both"),
        ({"file": "empty.py"}, "must be a script"),
        ({"file": "emty.py"}, "Did you mean 'empty.py'"),
    ]:
        with pytest.raises(InputError, match=message):
            Experiment(seed_from=settings).run()
    with pytest.raises(InputError, match="cannot change"):
        Experiment.resume("logs/0-data", seed_from={"sha": one})
    with pytest.raises(InputError, match="takes no seed"):
        Experiment(repo={"path": "."}, seed_from={"sha": one}).run()
    assert len(list(Path("logs").glob("*-data"))) == 3


def test_a_script_that_declares_its_encoding_keeps_its_strings():
    Path("mine.py").write_text("# -*- coding: koi8-r -*-\ntown = 'Омск'\n", "koi8-r")
    (seed,) = seeding.find(configuration.load({"seed_from.file": "mine.py"})).scripts.values()
    exec(next(iter(seed.files.values())).encode(), names := {})
    assert names["town"] == "Омск"
