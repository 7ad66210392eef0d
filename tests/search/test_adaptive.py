import random
from collections import Counter

import numpy as np

from aide_tree.config import Config
from aide_tree.search import Turn
from aide_tree.search.policies import Adaptive
from aide_tree.tree import Move, Node, Score, Tree

WRITING = frozenset({"draft", "debug", "improve", "crossover"})
NOISE = np.random.default_rng(0).normal(size=(3, 40))


def grow(tree, value, *parents, operator="draft", noise=0, seconds=1, code="x = 1"):
    move = Move(operator, parents, id=str(len(tree.moves) + 1), by_model=operator in WRITING)
    tree.begin(move)
    if value != "in flight":
        score = None if value is None else Score(value, list(value + NOISE[0] + noise * NOISE[1]))
        status = "ok" if score else "buggy"
        tree.add(Node(status=status, score=score, files={"a.py": code}, seconds=seconds, **vars(move)))


def drafted(*values):
    tree = Tree(maximize=True)
    for value in values:
        grow(tree, value)
    return tree


def choices(tree, progress=0.1, operators=WRITING):
    policy = Adaptive(Config())
    return [policy.choose(tree, Turn(operators, progress, 1, random.Random(seed))) for seed in range(600)]


def improved(tree, progress=0.1):
    return Counter(move.parents[0] for move in choices(tree, progress) if move.operator == "improve")


def test_drafts_in_flight_are_sent_different_ways():
    tree, hints = Tree(maximize=True), set()
    for _ in range(5):
        hints.add(choices(tree)[0].hint)
        grow(tree, "in flight")
    assert len(hints) == 5
    assert set(choices(tree)) == {None}


def test_parents_are_drawn_by_rank_and_moves_in_flight_count():
    tree = drafted(1, 2, 3, 4, 5)
    before = improved(tree)
    assert before["5"] > before["4"] > before["3"] > 0
    for _ in range(4):
        grow(tree, "in flight", "5", operator="improve")
    assert improved(tree)["4"] > 1.5 * before["4"]


def test_it_broadens_when_stuck_and_narrows_at_the_end():
    rising, stuck = drafted(1, 2, 3, 4, 5), drafted(5, 4, 3, 2, 1)
    assert improved(stuck, 0.9)["1"] > improved(rising)["5"] > improved(stuck)["1"]
    assert "draft" in {move.operator for move in choices(stuck)}
    assert "draft" not in {move.operator for move in choices(rising) + choices(stuck, 0.9)}


def test_the_cheaper_of_two_that_tie_is_favoured():
    def second_place(seconds):
        tree = drafted(1, 2, 3)
        grow(tree, 4.99, noise=1, seconds=seconds)
        grow(tree, 5, seconds=60)
        return improved(tree)["4"]

    assert second_place(1) > 1.5 * second_place(60)


def test_crossover_takes_the_good_node_whose_errors_differ_most():
    tree = drafted(1, 2)
    for value, noise in ((3, 2), (4, 0.1), (5, 0)):
        grow(tree, value, noise=noise)
    pairs = Counter(move.parents for move in choices(tree) if move.operator == "crossover")
    assert pairs.most_common(1)[0][0] == ("5", "3")


def test_tuned_variants_of_one_script_take_one_place_in_the_population():
    tree = drafted(1, 2, 3, 4, 5)
    for step in range(20):
        grow(tree, 6 + step, "5", operator="tune")
    assert [node.id for node in tree.leaders] == ["25", "4", "3", "2", "1"]


def test_only_marked_scripts_are_tuned_and_not_for_ever():
    tree = drafted(9)
    grow(tree, 5, code="N = 1  # tune: 1..9")
    assert {move.parents for move in choices(tree, operators={"tune"})} == {("2",)}
    for _ in range(8):
        grow(tree, 4, "2", operator="tune")
    assert set(choices(tree, operators={"tune"})) == {None}
