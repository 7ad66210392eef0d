"""The policies, on a heuristic."""

import asyncio
import dataclasses
import itertools
import random

import pytest
from heuristic_support import TEMPLATE, evolve, line, write_problem
from support import Scripted, nodes, reply

from aide_tree import config as configuration
from aide_tree.operators import Tune
from aide_tree.search.policies.evolve import PARENTS, Evolve, population
from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Node, Score, Tree
from aide_tree.views.report import markdown_report


def closing_in():
    """A model whose every reply is better than its last."""
    count = itertools.count(1)
    return Scripted(lambda _: reply(line(3 - 1 / (n := next(count))), f"Idea number {n}."))


def test_every_operator_runs_and_sees_its_parents_ideas():
    write_problem()
    journal = evolve(backend=(model := closing_in()), steps=7, agent__search__num_drafts=2)
    _, *written = nodes(journal)
    assert sorted(node.operator for node in written) == sorted(["draft", "draft", *PARENTS])
    for node, request in zip(written, model.requests, strict=True):
        assert TEMPLATE in request.system and "Guess the height" in request.system
        assert len(set(node.parents)) == PARENTS.get(node.operator, 0)
        assert f"Your move: {node.operator}" in request.user
        for parent in map(journal.tree.nodes.get, node.parents):
            assert parent.plan in request.user and parent.code.strip() in request.user
    assert journal.tree.best is written[-1] and "Idea number 7" in markdown_report(journal)
    assert (journal.folder / "best_solution.py").read_text() == written[-1].code


def test_the_population_drops_duplicates_and_failures_and_keeps_the_best():
    write_problem()
    journal = evolve(line(2.5), line(2.5, "# Again."), line(3.5), line("None"), line(9), line(0))
    assert [node.id for node in population(journal.tree, 3)] == ["2", "1", "7"]


@pytest.mark.parametrize("policy", ["adaptive", "greedy", "linear"])
def test_the_other_policies_improve_a_heuristic(policy):
    write_problem()
    journal = evolve(backend=closing_in(), steps=3, agent__search__policy=policy, agent__search__num_drafts=1)
    assert journal.tree.best.value == pytest.approx(2) and journal.tree.begun["improve"]


def test_with_no_model_the_marked_constants_are_tuned():
    write_problem(more="def held_out(self): return Line([1])")
    journal = evolve(steps=30, agent__search__code_ahead=0)
    assert journal.tree.best.value < 2
    assert journal.ending.result.sealed.value == pytest.approx(journal.tree.best.value / 6)


def tuned(code, loss, seed, steps):
    """The tree that the real policy and operator grow, with no sandbox."""
    tree, policy, move, files = Tree(False), Evolve(configuration.load()), Move("portfolio"), {"a.py": code}
    for number in range(1, steps):
        tree.begin(move := dataclasses.replace(move, id=str(number)))
        files = asyncio.run(Tune(seed).propose(move, tree)).files if move.parents else files
        exec(files["a.py"], values := {})
        tree.add(Node("ok", Score(loss(values)), **vars(move), files=files))
        move = policy.choose(tree, Turn(frozenset(["tune"]), 0, 0, random.Random(f"{seed} {number}")))
    return tree


@pytest.mark.parametrize("slope", [0, 0.01])
@pytest.mark.parametrize("seed", range(3))
def test_tuning_leaves_a_plateau_or_a_dip_where_four_constants_must_move_together(seed, slope):
    def loss(values):
        away = [abs(values[name] - 0.5) for name in "ABCD"]
        return -1 if min(away) > 0.2 else slope * sum(away)

    code = "".join(f"{name} = 0.5  # tune: 0.0..1.0\n" for name in "ABCD")
    assert tuned(code, loss, seed, 120).best.value == -1
