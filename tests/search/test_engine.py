"""The engine with a task of our own that runs nothing, which is also how a user plugs one in."""

import asyncio
import itertools
import json
import re
from dataclasses import asdict
from pathlib import Path

import pytest
from support import Scripted, nodes, reply

from aide_tree import Experiment, NoSolution
from aide_tree.llm import ModelError, PromptTooLong
from aide_tree.tree import Evaluation, Move, Proposal, Reply, Result, Score, Stop, TaskInfo


class Guess:
    """A candidate is `print(N)`, and N is its score."""

    info = TaskInfo("Print a large number", "size", maximize=True)

    def __init__(self, scripts=None):
        self.scripts, self.ran = scripts or {}, []

    def open(self, bench):
        return {name: Proposal(name, {"solution.py": code}) for name, code in self.scripts.items()}

    def brief(self, room):
        return "Print a large number." + "." * int(5000 * room)

    async def evaluate(self, move, files):
        self.ran.append(code := files["solution.py"])
        if "forever" in code:
            await asyncio.Event().wait()
        await asyncio.sleep(0.002)
        if failure := re.search(r"fail\('(.*)'\)", code):
            return Evaluation("buggy", error=failure[1])
        return Evaluation("ok", Score(float(re.search(r"[\d.]+", code)[0])))

    def keep(self, node):
        pass

    def seconds_to_finish(self):
        return 0

    async def finish(self, seconds):
        return Result()


def counting(template="print({})\n"):
    count = itertools.count(1)
    return lambda request: reply(template.format(next(count)))


def run(backend, steps, task=None, **settings):
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    experiment = Experiment(
        task=task or Guess(), backend=backend, generate_report=False, quiet=True, **settings
    )
    try:
        experiment.run(steps)
    except NoSolution:
        assert not experiment.journal.tree.best
    return experiment.journal


class Slow(Scripted):
    at_once = most_at_once = 0

    async def complete(self, request):
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        await asyncio.sleep(0.3 if len(self.requests) < 4 else 0.01)
        self.at_once -= 1
        return await super().complete(request)


@pytest.mark.parametrize(("code_ahead", "at_once"), [(0, 1), (1, 1), (4, 4)])
def test_code_ahead_is_how_many_requests_are_out_at_once(code_ahead, at_once):
    model = Slow(counting())
    assert len(run(model, 8, agent__search__code_ahead=code_ahead).tree.nodes) == 8
    assert model.most_at_once == at_once


@pytest.mark.parametrize("policy", ["greedy", "adaptive"])
def test_many_workers_do_not_flatten_the_search(policy):
    tree = run(Slow(counting()), 20, exec__workers=64, agent__search__policy=policy).tree
    assert tree.begun["draft"] <= 7
    assert max(len(list(tree.lineage(node))) for node in tree.nodes.values()) >= 3


def test_greedy_debugs_to_its_depth_and_then_improves_the_best():
    model = Scripted(
        reply("print(50)\n"), reply("fail('a')\n"), reply("fail('b')\n"), reply("fail('c')\n"), counting()
    )
    settings = {"policy": "greedy", "code_ahead": 0, "num_drafts": 2, "debug_prob": 1, "max_debug_depth": 2}
    journal = run(model, 6, agent={"search": settings})
    assert [(node.operator, *node.parents) for node in nodes(journal)] == [
        ("draft",), ("draft",), ("debug", "2"), ("debug", "3"), ("improve", "1"), ("improve", "1"),
    ]  # fmt: skip
    assert "For `a`: Try this. [failed: b]" in model.prompts[3]
    assert "worse by 49" in model.prompts[5]


@pytest.mark.parametrize(("data_dir", "second", "runs"), [(".", "1", 1), (None, None, 2)])
def test_a_repeat_is_not_run_again_but_layout_counts_where_files_may_be_read(data_dir, second, runs):
    task, no_change = Guess(), "<<<<<<< SEARCH\nprint(1)\n=======\nprint(1)\n>>>>>>> REPLACE"
    model = Scripted(reply("print(1)\n"), reply("print( 1 )  # Same.\n"), no_change)
    search = {"num_drafts": 1, "code_ahead": 0, "policy": "greedy"}
    journal = run(model, 3, task, data_dir=data_dir, agent={"search": search})
    assert [node.same_as for node in nodes(journal)] == [None, second, "1"]
    assert (len(task.ran), len(journal.tree.ranked)) == (runs, runs)


def test_twins_in_flight_together_run_once():
    task = Guess()
    assert len(run(Slow(reply("print(1)\n")), 4, task).tree.nodes) == 4
    assert len(task.ran) == 1


def test_a_reply_with_no_code_is_asked_for_again_and_then_is_a_bug():
    model = Scripted("I would use a forest.", reply("print(1)\n"), "")
    first, second = nodes(run(model, 2, agent__search__code_ahead=0))
    assert (first.status, first.usage.calls) == ("ok", 2)
    assert "could not be used" in model.prompts[1]
    assert (second.status, second.usage.calls, second.code) == ("buggy", 3, "")


def test_a_cut_off_reply_is_never_run():
    class CutsOff(Scripted):
        async def complete(self, request):
            return Reply("```python\nprint(1)\n", truncated=True)

    assert "cut off" in nodes(run(CutsOff(), 1))[0].error


def test_a_prompt_that_is_too_long_shrinks():
    count = counting()

    def small_window(request):
        if len(request.system + request.user) > 2500:
            raise PromptTooLong("Too long.")
        return count(request)

    assert [node.status for node in nodes(run(Scripted(small_window), 7))] == ["ok"] * 7


def test_a_model_that_gives_out_stops_the_run_and_keeps_what_it_wrote():
    def spent(request):
        raise ModelError("The quota is used up.")

    journal = run(Scripted(reply("print(1)\n"), spent), 9)
    assert (journal.ending.stop, journal.tree.best.value) == (Stop("model_error", "The quota is used up."), 1)


def test_one_outside_failure_in_every_script_stops_the_run():
    journal = run(Scripted(counting("fail('RuntimeError: CUDA error {}')\n")), 50)
    assert journal.ending.stop.reason == "same_failure"
    assert "CUDA error" in journal.ending.stop.detail
    assert len(journal.tree.nodes) < 15


def test_a_program_that_failed_for_an_outside_reason_runs_again_after_a_resume():
    full, own = "fail('OSError: No space left on device')\n", "fail('KeyError')\n"
    journal, task = run(Scripted(reply(full), reply(own)), 2), Guess()
    again = Experiment.resume(
        journal.folder, task=task, backend=Scripted(reply(full), reply(own)), quiet=True
    )
    with pytest.raises(NoSolution):
        again.run(2)
    assert task.ran == [full]


def test_no_score_is_too_odd_for_the_journal():
    values = iter([-1.7e308, 1.7e308, float("inf"), float("nan")])

    class Odd(Guess):
        async def evaluate(self, move, files):
            return Evaluation("ok", Score(value := next(values), [value, -value, value]))

    serial = {"agent.search.policy": "climb", "agent.search.num_drafts": 1, "agent.search.code_ahead": 0}
    made = nodes(run(Scripted(counting()), 4, Odd(), **serial))
    assert [node.status for node in made] == ["ok", "ok", "buggy", "buggy"]
    assert made[1].gain.amount > 1e308 and "not a finite number" in made[2].error


def test_a_chain_deeper_than_the_stack_resumes_and_grows():
    journal = run(Scripted(counting()), 1, agent__search__policy="climb", agent__search__num_drafts=1)
    with (journal.folder / "journal.jsonl").open("a") as file:
        move, node = asdict(journal.tree.moves["1"]), asdict(journal.tree.best)
        for depth in range(2, 2001):
            step = {"id": str(depth), "operator": "improve", "parents": [str(depth - 1)]}
            print(json.dumps({"event": "move", "at": 1, "move": move | step}), file=file)
            print(
                json.dumps({"event": "node", "at": 1, "node": node | step | {"score": {"value": depth}}}),
                file=file,
            )
    again = Experiment.resume(
        journal.folder, task=Guess(), backend=Scripted(reply("print(9999)\n")), generate_report=True
    )
    assert again.run(1).valid_metric == 9999
    assert len(list(again.journal.tree.lineage(again.journal.tree.best))) == 2001


def test_an_ordinary_bug_in_every_script_does_not():
    assert run(Scripted(counting("fail('KeyError: {}')\n")), 12).ending.stop.reason == "steps"


def test_the_portfolio_never_delays_the_end_of_a_run_with_a_model():
    journal = run(Scripted(counting()), 3, Guess({"quick": "print(0.5)", "slow": "forever()"}))
    assert journal.ending.stop.reason == "steps"
    assert sum(node.by_model for node in nodes(journal)) == 3


def test_the_time_limit_ends_a_run_that_would_go_on_for_ever():
    journal = run(None, None, Guess({"quick": "print(1)", "slow": "forever()"}), agent__time_limit=3)
    assert (journal.ending.stop.reason, journal.tree.best.value) == ("time_limit", 1)


def test_with_no_model_marked_constants_are_tuned():
    journal = run(None, 40, Guess({"start": "N = 10  # tune: 0..100\n"}))
    assert {node.operator for node in nodes(journal)[1:]} == {"tune"}
    assert 80 < journal.tree.best.value <= 100


def test_with_no_model_and_nothing_to_tune_the_run_ends():
    assert run(None, 20, Guess({"only": "print(1)"})).ending.stop.reason == "exhausted"


def test_prompts_start_alike_and_stop_growing():
    count = itertools.count(1)
    model = Scripted(
        lambda request: reply(f"print({next(count) % 37}, {next(count)})\n", plan="A long plan " * 200)
    )
    run(model, 200)
    assert len({request.system for request in model.requests}) == 1
    assert max(len(request.user) for request in model.requests) < 5000


def test_a_policy_and_an_operator_can_be_named_as_classes():
    Path("my_parts.py").write_text(
        """
from aide_tree.tree import Move, Proposal, Stop

class Double:
    name, by_model = "double", False
    async def propose(self, move, tree):
        return Proposal("Twice.", {"solution.py": f"print({2 * tree.best.value})"})

class UpToTen:
    def __init__(self, config):
        self.limit = config.seed
    def choose(self, tree, turn):
        if not turn.in_flight:
            return Stop("enough") if tree.best.value > self.limit else Move("double", (tree.best.id,))
"""
    )
    search = {"policy": "my_parts:UpToTen", "operators": ["my_parts:Double"]}
    journal = run(None, 20, Guess({"one": "print(1)"}), seed=10, agent={"search": search})
    assert (journal.ending.stop.reason, journal.tree.best.value) == ("enough", 16)


def test_a_policy_that_names_no_real_operator_is_told_so():
    class Typo:
        def choose(self, tree, turn):
            return Move("drafft")

    with pytest.raises(ValueError, match="'drafft', which is not an operator"):
        run(Scripted(counting()), 1, policy=Typo())


def test_the_tree_search_in_the_manual_works():
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
    Path("uct.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    model = Scripted(reply("fail('a')\n"), counting())
    tree = run(model, 30, agent__search__policy="uct:UCT").tree
    assert (len(tree.nodes), set(tree.begun)) == (30, {"draft", "debug", "improve"})
    assert len(list(tree.lineage(tree.best))) >= 3
