"""Grids, run by the real engine on a task that needs no sandbox."""

import asyncio
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from filelock import FileLock
from support import kaggle_folder, reply

from aide_tree import Experiment, InputError
from aide_tree.cli.compare import main
from aide_tree.experiment.folders import find
from aide_tree.grid import compare
from aide_tree.grid.cells import LEAST, TIME, read_grid
from aide_tree.interpreter import Machine
from aide_tree.llm import ModelError
from aide_tree.tree import Evaluation, Journal, Proposal, Reply, Result, Score, TaskInfo, Usage

TOY = {"task.kind": "toy:Toy", "exec.runner": "toy:Idle", "generate_report": False, "agent.steps": 3}
PAID = {"paid": {"agent.code.model": "toy:Paid", "agent.code.price": "0/10", "agent.portfolio": False}}


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    """The module that grids name, with what it has been asked to do."""
    toy = SimpleNamespace(scored=[], calls=0, broken=set(), before_scoring=lambda: asyncio.sleep(0))

    class Toy:
        def __init__(self, config):
            self.goal, self.seed = config.goal, config.seed
            if self.goal in toy.broken:
                raise RuntimeError("no such luck")
            self.info = TaskInfo(self.goal, "size", True, fingerprint=f"{self.goal} {self.seed}")

        def open(self, bench):
            return {str(size): Proposal("", {"a.py": "x" * size}) for size in range(1, 1000)}

        async def evaluate(self, move, files):
            await toy.before_scoring()
            toy.scored.append((self.goal, self.seed))
            if self.goal == "hopeless":
                return Evaluation("buggy", error="It never works.")
            return Evaluation("ok", Score(len(*files.values())))

        async def finish(self, seconds):
            return Result()

        def brief(self, room):
            return self.goal

        def keep(self, node):
            pass

        def seconds_to_finish(self):
            return 0

    class Idle:
        idle, doing = 1, ()

        async def start(self):
            return Machine(1, 1, 1, "", {})

        async def close(self):
            pass

    class Paid:
        name = "paid"

        async def complete(self, request):
            if "model" in toy.broken:
                raise ModelError("The key is wrong.")
            toy.calls += 1
            return Reply(reply(f"print({toy.calls})\n"), Usage(1, 0, 0, 1000, None))  # A cent.

        async def close(self):
            pass

    toy.Toy, toy.Idle, toy.Paid = Toy, Idle, Paid
    monkeypatch.setitem(sys.modules, "toy", toy)
    return toy


def write(path="grid.yaml", goals=("a",), settings=(), **sections):
    content = {
        "tasks": {goal: {"goal": goal} for goal in goals},
        "settings": TOY | dict(settings),
        **sections,
    }
    Path(path).write_text(yaml.safe_dump(content, sort_keys=False))
    return path


def run(**sections):
    return compare(write(**sections), "out", quiet=True).to_dataframe()


def journals():
    return [Journal.read(path.parent) for path in sorted(Path("out").glob("*/journal.jsonl"))]


def test_every_cell_runs_once_a_seed_at_a_time(toy):
    sections = {"goals": ["a", "b"], "policies": ["greedy", "adaptive"], "seeds": [7, 1]}
    table = run(**sections)
    assert [seed for _, seed in toy.scored] == [7] * 12 + [1] * 12
    assert table[["task", "model", "policy", "seed"]].values.tolist() == [
        [task, "none", policy, seed] for task in "ab" for policy in ("adaptive", "greedy") for seed in (1, 7)
    ]
    assert table.group.tolist() == [1] * 4 + [2] * 4 and set(table.final) == {3}
    assert pd.read_csv("out/comparison.tsv", sep="\t").run.tolist() == table.run.tolist()
    assert run(**sections).equals(table) and len(toy.scored) == 24
    assert compare("out", quiet=True).to_dataframe().run.tolist() == table.run.tolist()


def test_a_failed_cell_says_why_and_is_tried_again(toy):
    toy.broken = {"a"}
    table = run(goals=["a", "b"]).set_index("task")
    assert table.problem.to_dict() == {"a": "RuntimeError: no such luck", "b": ""}
    assert main(["grid.yaml", "-o", "out"]) == 1
    toy.broken = set()
    assert main(["grid.yaml", "-o", "out"]) == 0
    assert toy.scored == [("b", 0)] * 3 + [("a", 0)] * 3


def test_a_cell_whose_model_failed_goes_on_in_its_folder(toy):
    toy.broken = {"model"}
    before = run(models=PAID)
    assert "The key is wrong" in before.problem[0]
    toy.broken = set()
    after = run(models=PAID)
    assert (after.run[0], after.problem[0], after.steps[0], after.model[0]) == (before.run[0], "", 3, "paid")


def test_a_search_that_found_nothing_gets_no_second_chance(toy):
    for _ in range(2):
        table = run(goals=["hopeless"])
        assert (table.problem[0], table.bug_rate[0]) == ("No script worked. It never works.", 1)
    assert len(toy.scored) == 3


def test_changed_settings_or_data_make_a_new_cell():
    Path("data.txt").write_text("one")
    settings = {"data_dir": "data.txt"}
    first = run(settings=settings).run[0]
    longer = run(settings=settings | {"agent.steps": 4})
    assert longer.steps.tolist() == [4] and longer.run[0] != first
    assert run(settings=settings | {"agent.ensemble": True}, time_limit=600).run[0] == first
    Path("data.txt").write_text("two")
    assert run(settings=settings).run[0] not in (first, longer.run[0])


def test_ctrl_c_writes_what_there_is_and_the_cell_goes_on(toy):
    async def interrupt_once():
        if len(toy.scored) == 4:
            toy.before_scoring = lambda: asyncio.sleep(0)
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(60)

    toy.before_scoring = interrupt_once
    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(seeds=[0, 1, 2])
    finally:
        signal.signal(signal.SIGINT, old)
    table = pd.read_csv("out/comparison.tsv", sep="\t", keep_default_na=False)
    assert table.problem.tolist() == ["", "The run was interrupted.", "Not run yet."]
    assert "Not run yet." in Path("out/comparison.html").read_text()
    assert run(seeds=[0, 1, 2]).steps.tolist() == [3, 3, 3]
    assert (len(toy.scored), len(journals())) == (9, 3)


def test_money_is_shared_equally_and_never_overshot(toy):
    sections = {"models": PAID | {"none": {}}, "seeds": [0, 1], "settings": {"agent.steps": 50}}
    table = run(**sections, cost_limit=0.2).query("model == 'paid'")
    assert table.stop.tolist() == ["cost_limit"] * 2 and table.steps.tolist() == [9, 9]
    assert set(table.variant) == {""}
    run(**sections, cost_limit=0.2)
    assert toy.calls == 18

    more = run(**sections, cost_limit=0.4).query("model == 'paid'")
    assert more.run.tolist() == table.run.tolist() and more.steps.tolist() == [18, 18]

    # What outdated cells spent is gone, and the new ones share the rest.
    sections["settings"]["agent.steps"] = 51
    assert run(**sections, cost_limit=0.4).query("model == 'paid'").steps.tolist() == [1, 2]
    sections["settings"]["agent.steps"] = 52
    run(**sections, cost_limit=0.4)
    assert toy.calls <= 40


def test_cells_that_were_given_unequal_money_are_told_apart():
    sections = {"models": PAID, "settings": {"agent.steps": 50}}
    run(**sections, seeds=[0], cost_limit=0.2)
    table = run(**sections, seeds=[0, 1], cost_limit=0.3)
    assert table.variant.nunique() == 2 and table.variant.str.startswith("agent.cost_limit=").all()


def test_calls_of_a_start_that_fails_before_it_has_a_folder_count(toy):
    Path("data").mkdir()
    Path("data/train.csv").write_text("a,b,c\n" + "".join(f"{n % 7},{n % 5},{n % 3}\n" for n in range(60)))
    vague = {"task.kind": "dataset", "data_dir": "data"}
    for _ in range(12):
        table = run(goals=["do well"], models=PAID, settings=vague, cost_limit=0.1)
    assert journals() == [] and 0 < toy.calls <= 10
    assert table.problem[0] != ""


def test_time_is_shared_equally_and_what_is_spent_stays_spent(toy, monkeypatch):
    monkeypatch.setitem(LEAST, TIME, 1)
    toy.before_scoring = lambda: asyncio.sleep(0.05)
    table = run(seeds=[0, 1], settings={"agent.steps": 900}, time_limit=3)
    assert table.stop.tolist() == ["time_limit"] * 2
    assert journals()[0].config["agent"]["time_limit"] == pytest.approx(1.42, abs=0.011)
    table = run(seeds=[0, 1], settings={"agent.steps": 901}, time_limit=3)
    assert set(table.problem) == {"Too little is left of the grid's time_limit. Raise it."}
    assert len(journals()) == 2


def test_a_budget_does_not_lift_the_default_steps():
    assert run(settings={"agent.steps": None}, time_limit=600).steps[0] == 20


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"polices": ["greedy"]}, "Did you mean 'policies'"),
        ({"agent": {"steps": 3}}, "under 'settings'"),
        ({"tasks": ["a"]}, "must give each task a name"),
        ({"tasks": {"a": {"goal": "a"}, "b": {"gaol": "b"}}}, "Did you mean 'goal'"),
        ({"tasks": {"a": "data"}}, "'a' must hold keys"),
        ({"tasks": {"a": {"task.kind": "dataset"}}}, "'a' needs a data_dir"),
        ({"tasks": {"a": {"data_dir": "example_tasks/house_price"}}}, "Did you mean 'house_prices'"),
        ({"policies": ["greedy", "adaptiv"]}, "Did you mean 'adaptive'"),
        ({"policies": []}, "must be a list"),
        ({"models": ["none", "claude-sonnet-5-6"]}, "ANTHROPIC_API_KEY"),
        ({"models": ["none", "toy:Paid"], "cost_limit": 1}, "needs the price"),
        ({"seeds": 3}, "must be a list"),
        ({"seeds": [0, "x"]}, "whole number"),
        ({"seeds": [1, "01"]}, "lists '1' twice"),
        ({"seeds": [0, 1], "settings": {"seed": 4}}, "'seeds' sets it"),
        ({"settings": {"log_dir": "there"}}, "-o sets it"),
        ({"time_limit": "soon"}, "must be a number"),
        ({"time_limit": 6, "seeds": [0, 1]}, "2 cells need 11"),
    ],
)
def test_the_whole_file_is_checked_before_anything_runs(sections, message):
    with pytest.raises(InputError, match=message):
        run(**sections)
    assert not Path("out").exists()


def test_one_folder_holds_one_live_grid():
    Path("out").mkdir()
    with FileLock("out/.grid.lock"), pytest.raises(InputError, match="still running"):
        run()


def test_a_real_task_beside_the_file_runs_and_survives_a_move():
    kaggle_folder(folder="here/data")
    task = {"data_dir": "data", "goal": "Predict the price", "agent": {"steps": 1, "k_fold_validation": 1}}
    Path("here/g.yml").write_text(yaml.safe_dump({"tasks": {"houses": task}}))
    first = compare("here/g.yml", quiet=True).to_dataframe()
    assert first.final[0] > 0 and Path(first.run[0]).parent == Path("logs/compare-g").absolute()
    Path("here").rename("there")
    assert compare("there/g.yml", quiet=True).to_dataframe().equals(first)


def test_the_example_is_found_in_the_package_and_needs_no_key():
    cells, budget = read_grid(Path(find("grid", "example_tasks/grid.yaml")), Path("out"))
    assert {cell.entry.model for cell in cells} == {"none"} and budget[TIME] < 120


def test_experiments_and_their_results_can_be_compared(capsys):
    one, other = (Experiment(goal="a", quiet=True, **TOY) for _ in range(2))
    one.run(2)
    assert compare([one, other.run(5)], quiet=True).to_dataframe()["rank"].tolist() == [2, 1]
    assert not list(Path().rglob("comparison.*"))
    assert main(["logs"]) == 0
    assert "agent.steps=5" in capsys.readouterr().out and Path("logs/comparison/comparison.html").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Name runs or a grid"),
        (["grid.yaml", "-o"], "needs the name"),
        (["grid.yaml", "--json"], "Unknown option"),
        (["grid.yaml", "seeds=3"], "takes no settings"),
        (["gird.yaml"], "Did you mean 'grid.yaml'"),
        (["."], "is not a run"),
        (["grid.yaml", "-o", "grid.yaml"], "Cannot make the folder"),
    ],
)
def test_bad_words_are_refused(words, message):
    write()
    with pytest.raises(InputError, match=message):
        main(words)
