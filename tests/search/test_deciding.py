"""The policies in which a model decides, and the stop that needs none."""

import json

import numpy as np
import pytest
from support import Scripted, nodes, reply, script, search

from aide_tree import Experiment
from aide_tree.llm import ModelError
from aide_tree.llm.replies import read_verdict
from aide_tree.tree import Journal
from aide_tree.views import facts
from aide_tree.views.page import page
from aide_tree.views.report import markdown_report

GOOD = script("1000 * test['size'] + 20_000 * (test.town == 'Oak')")


def scaled(scale):
    return reply(script(f"{scale} * test['size']"), f"Scale by {scale}.")


def verdict(word, directive, node=None):
    return json.dumps({"verdict": word, "directive": directive, "node": node})


def run(policy, *replies, steps=10, **settings):
    model = Scripted(*replies)
    settings = {"agent__search__policy": policy, "agent__search__code_ahead": 4, **settings}
    return search(backend=model, steps=steps, **settings), model


def made(journal):
    return [(node.operator, *node.parents) for node in nodes(journal)]


def test_one_agent_sees_its_history_and_stops_when_it_says_so():
    journal, model = run("linear", reply("1 / 0\n"), scaled(900), scaled(1000), "STOP: It is level.")
    assert made(journal) == [("draft",), ("debug", "1"), ("improve", "2")]
    assert (journal.ending.stop.reason, len(model.prompts)) == ("model_stop", 4)
    assert "It is level." in markdown_report(journal)
    assert "Traceback" in model.prompts[1] and "STOP" not in model.prompts[1]
    assert all(
        part in model.prompts[3] for part in ("ZeroDivisionError", "Scale by 900", "1000 * test", "STOP")
    )
    assert not Journal.read(journal.folder).tree.pending


def test_a_stop_comes_too_soon_before_a_script_has_worked_and_not_beside_code():
    beside = f"STOP: the leak.\n{reply(script(before='# STOP'))}\nSTOP"
    journal, _ = run("linear", "STOP", scaled(900), beside, steps=2)
    assert ([node.status for node in nodes(journal)], journal.ending.stop.reason) == (["ok", "ok"], "steps")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("STOP", ("stop", "")),
        ("**Stop.** Nothing is left.", ("stop", "Nothing is left.")),
        ("<think>refine: no</think>Scores are flat.\nDecision: STOP", ("stop", "")),
        ("STOP, as no gain is left.", ("stop", "as no gain is left.")),
        ("Stop, and add features instead.", ("", "")),
        ("PIVOT - use trees", ("pivot", "use trees")),
        ("Stop tuning the depth, and add features.", ("", "")),
        ("Do not stop: add early stopping.", ("", "")),
        ("Stop-word removal would help.", ("", "")),
        ("Try this:\n```\nstop\n```", ("", "")),
        ("", ("", "")),
    ],
)
def test_a_verdict_stands_by_itself(text, expected):
    assert read_verdict(text, ["refine", "pivot", "stop"]) == expected


def test_a_reviewer_pivots_after_a_plateau_and_then_stops():
    def respond(request):
        if not request.schema:
            return reply(GOOD, "Use the town.") if "Pivot: Use the town" in request.user else next(flat)
        if "Use the town." in request.user:
            return verdict("stop", "The noise is all that is left.")
        if request.user.count("within noise]") >= 2:
            return verdict("pivot", "Use the town")
        return verdict("refine", "Stop guessing and adjust the scale.")

    flat = map(scaled, (1046, 1047, 1048))
    journal, model = run("critic", respond)
    assert [operator for operator, *_ in made(journal)] == ["draft", "improve", "improve", "draft"]
    assert (journal.tree.best.hint, journal.tree.best.usage.calls) == ("Pivot: Use the town", 2)
    assert (journal.ending.stop.reason, len(model.prompts)) == ("reviewer_stop", 9)
    for text in (markdown_report(journal), page(journal)):
        assert "Pivot: Use the town" in text and "The noise is all that is left." in text


def test_the_coder_chooses_when_there_is_no_directive_to_follow(caplog):
    replies = [verdict("stop", "Too soon."), reply("1 / 0\n"), "I would not stop here.", scaled(900), ""]
    replies += [scaled(950), verdict("refine", "Go back.", 2), scaled(910), '{"verdict": "stop', scaled(990)]
    journal, _ = run("critic", *replies, steps=5)
    assert made(journal) == [("draft",), ("debug", "1"), ("improve", "2"), ("improve", "2"), ("improve", "3")]
    assert [node.hint for node in nodes(journal)] == ["", "", "", "Refine: Go back.", ""]
    assert journal.ending.stop.reason == "steps" and "no directive" in caplog.text


def test_a_reviewer_that_cannot_be_reached_stops_the_run():
    def down(request):
        raise ModelError("No such model.")

    journal, _ = run("critic", verdict("pivot", "Begin."), scaled(900), down)
    assert (len(journal.tree.nodes), journal.ending.stop.reason) == (1, "model_error")


@pytest.mark.parametrize("policy", ["linear", "critic"])
def test_both_run_on_arrays_beside_the_portfolio_and_resume(policy):
    X = np.random.default_rng(0).normal(size=(120, 2))
    code = reply("def solve(X_train, y_train, X_val, y_val):\n    return X_val.sum(axis=1)\n")

    def respond(request):
        if "STOP" in request.user or '- "stop"' in request.user:
            return "STOP: Perfect."
        return verdict("pivot", "Add the columns.") if request.schema else code

    settings = {"backend": Scripted(respond), "quiet": True, "generate_report": False}
    agent = {"search": {"policy": policy}, "k_fold_validation": 1}
    best = Experiment.from_arrays(X, X.sum(axis=1), eval="RMSE", agent=agent, **settings).run(steps=5)
    again = Experiment.resume(best.folder, **settings)
    assert again.run(steps=5).valid_metric == best.valid_metric == pytest.approx(0)
    assert again.journal.ending.stop.detail.endswith("chose to stop. Perfect.")


def test_patience_ends_a_search_whose_gains_stay_within_noise():
    scales = (500, 1040, 1041, 1042, 1043, 1044)
    settings = {"agent__search__code_ahead": 0, "agent__search__patience": 3, "agent__code__price": "1"}
    journal, _ = run("adaptive", *map(scaled, scales), **settings)
    assert (journal.ending.stop.reason, len(journal.tree.nodes)) == ("patience", 5)
    assert journal.tree.last_gain.id == "2" != journal.tree.best.id
    wasted = facts.after_last_gain(journal)
    assert (wasted.steps, wasted.cost) == (
        3,
        pytest.approx(sum(one.usage.cost for one in nodes(journal)[2:])),
    )
    assert "then 3 steps" in markdown_report(journal)
