from pathlib import Path

import pytest

from aide_tree import InputError
from aide_tree.tree import Ending, Ensemble, Gain, Journal, Move, Node, Reply, Result, Score, Stop, TaskInfo


def chain(length):
    journal = Journal()
    journal.start(TaskInfo("Goal \udc80", "rmse", False), {"seed": 1})
    for number in range(1, length + 1):
        move = Move("improve", (str(number - 1),) * (number > 1), id=str(number), by_model=True)
        journal.begin(move)
        score = Score(1 / number, [1.0, 2.0], {"fold 1": 3.0})
        journal.add(Node(status="ok", score=score, files={"a.py": "x\u2028"}, gain=Gain(1), **vars(move)))
    journal.keep_in(Path())
    return journal


def test_a_stored_run_opens_as_it_was():
    journal = chain(3)
    journal.begin(Move("draft", id="4"))
    journal.add_reply("4", Reply("Paid for."))
    journal.end(Ending(Stop("steps"), Result(Ensemble({"1": 1.0}, Score(1)), Score(2), ["Note."])))
    stored = Journal.read(Path())
    for name in ("task", "config", "replies", "usage", "ending"):
        assert getattr(stored, name) == getattr(journal, name)
    assert (stored.tree.nodes, list(stored.tree.pending)) == (journal.tree.nodes, ["4"])


def test_a_chain_of_ten_thousand():
    chain(10_000)
    tree = Journal.read(Path()).tree
    assert len(list(tree.lineage(tree.best))) == 10_000


def test_a_line_torn_at_any_byte_loses_only_itself():
    chain(2)
    path = Path("journal.jsonl")
    whole = path.read_bytes()
    for end in range(whole.rindex(b"\n", 0, -1) + 1, len(whole), 23):
        path.write_bytes(whole[:end])
        journal = Journal.read(Path())
        journal.keep_in(Path())
        journal.add_reply("2", Reply("More."))
        again = Journal.read(Path())
        assert (list(again.tree.nodes), again.replies["2"][0].text) == (["1"], "More.")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format 2, .* Upgrade"),
        ('"node": {', '"node": [', "damaged at line 4"),
    ],
)
def test_what_cannot_be_read_is_refused(old, new, message):
    chain(2)
    path = Path("journal.jsonl")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Journal.read(Path())
