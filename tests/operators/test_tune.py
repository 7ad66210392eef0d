import asyncio

import pytest

from aide_tree.operators import Tune
from aide_tree.operators.tune import knobs
from aide_tree.tree import Move, Node, Score, Tree

SCRIPT = """DEPTH = 6  # tune: 3..12
RATE = 0.05  # tune: 1e-3..0.3 log
SHIFT = 0  # tune: -1.0..1.0
KIND = "l2"  # tune: "l1" | "l2" | None
FIXED = 7
PARAMS = {
    "leaves": 31,  # tune: 8..64
}
"""


def test_variants_change_only_marked_values_and_keep_to_their_ranges():
    tree, seen = Tree(maximize=False), []
    tree.add(Node("ok", Score(1), id="1", operator="draft", files={"a.py": SCRIPT}))
    for number in range(300):
        proposal = asyncio.run(Tune(0).propose(Move("tune", ("1",), id=str(number)), tree))
        code = proposal.files["a.py"]
        assert code != SCRIPT
        assert [knob.name for knob in knobs(code)] == ["DEPTH", "RATE", "SHIFT", "KIND", "leaves"]
        exec(code, values := {})
        seen.append(values)
    assert {values["DEPTH"] for values in seen} == set(range(3, 13))
    assert {values["KIND"] for values in seen} == {"l1", "l2", None}
    assert {values["FIXED"] for values in seen} == {7}
    assert all(1e-3 <= values["RATE"] <= 0.3 and -1 <= values["SHIFT"] <= 1 for values in seen)
    assert all(type(values["PARAMS"]["leaves"]) is int for values in seen)


@pytest.mark.parametrize(
    "line",
    [
        "A = 1  # tune: 5..1",
        "A = f(1)  # tune: 1..5",
        "A = 'x'  # tune: 1..5",
        "A = 1  # tune: a bit",
        "A = 1  # tune: 1..1e999",
    ],
)
def test_a_mark_that_makes_no_sense_is_just_a_comment(line):
    assert knobs(line) == ()
