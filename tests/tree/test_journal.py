import copy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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


numbers = st.floats(allow_nan=False, allow_infinity=False)
texts = st.text(st.sampled_from('a\n\r"\\\0\u2028\udc80é😀'), max_size=5)
steps = st.tuples(st.sampled_from(["begin", "begin", "reply", "add", "add", "withdraw"]), texts, numbers)


def state(journal):
    tree = journal.tree
    return copy.deepcopy([vars(tree), dict(journal.replies), journal.usage, journal.task])


def take(journal, step, text, number):
    """One event, on a move or a parent that `number` picks."""
    tree = journal.tree
    pick = lambda among: list(among)[int(number) % len(among)]  # noqa: E731
    if step == "begin" or not tree.pending:
        parents = (pick(tree.nodes),) if tree.nodes and text else ()
        journal.begin(Move("debug" if parents else "draft", parents, text, str(tree.next_id), True))
    elif step == "reply":
        journal.add_reply(pick(tree.pending), Reply(text), "model", text, text)
    elif step == "withdraw":
        journal.withdraw(pick(tree.pending))
    else:
        result = {"status": "ok", "score": Score(number, [number])} if number else {"status": "buggy"}
        node = Node(**result, **vars(tree.moves[pick(tree.pending)]), files={text: text}, output=text)
        journal.add(node)
        assert tree.nodes[node.id] == node


@settings(max_examples=60)
@given(st.lists(steps, max_size=12), st.data())
def test_cut_at_any_byte_it_opens_as_it_was_after_its_last_whole_line_and_goes_on(steps, data):
    journal, path = chain(0), Path("journal.jsonl")
    states = {path.stat().st_size: state(journal)}
    for step in steps:
        take(journal, *step)
        states[path.stat().st_size] = state(journal)
    # Sizes vary with the clock, so what is drawn is a line and a share of the way to the next.
    sizes = [*states, max(states)]
    at, percent = data.draw(st.integers(0, 12)) % len(states), data.draw(st.integers(0, 100))
    end = sizes[at] + (sizes[at + 1] - sizes[at]) * percent // 100
    # After a power cut, a file may have its length and not its bytes.
    path.write_bytes(path.read_bytes()[:end] + data.draw(st.sampled_from([b"", bytes(50)])))

    opened = Journal.read(Path())
    assert state(opened) == states[max(size for size in states if size <= end)]
    opened.keep_in(Path())
    take(opened, "begin", "more", 0)
    assert state(Journal.read(Path())) == state(opened)
