import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aide_tree.llm import UnreadableReply, read_program

BASE = """\
import numpy as np


def fit(rows):
    model = Tree(max_depth=30, depth=3, rate=0.15)
    for row in rows:
        model.add(row)

        total = 0
    total = 0
    return model


print(fit(np.ones(3)))
"""


def edit(search, replace):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replace}{replace and chr(10)}>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    ("search", "replace", "old", "new"),
    [
        ("    return model", "    return None", "return model", "return None"),
        ("    return   model  ", "    return None", "return model", "return None"),
        ("\n    return model\n", "\n    return None\n", "return model", "return None"),
        ("return model", "if rows:\n    return model", "return model", "if rows:\n        return model"),
        ("return model", "    return None", "return model", "return None"),
        ("        return model", "        a()\n        return 1", "return model", "a()\n    return 1"),
        ("    return model", "    return 1\n\n\nA = 1", "return model", "return 1\n\n\nA = 1"),
        ("    return model", "", "    return model\n", ""),
        ("    return model", "    return model", "", ""),
        ("        total = 0", "        total = 1", "        total = 0", "        total = 1"),
        ("model.add(row)\ntotal = 0", "a()\nb()", "model.add(row)\n\n        total = 0", "a()\n        b()"),
        ("for row in rows:\n  model.add(row)", "for row in rows:\n  a()", "model.add(row)", "a()"),
        ("\tfor row in rows:\n\t\tmodel.add(row)", "\tfor row in rows:\n\t\ta()", "model.add(row)", "a()"),
        (
            "for row in rows:\n  model.add(row)",
            "for row in rows:\n  if row:\n    a()",
            "model.add(row)",
            "if row:\n          a()",
        ),
        (
            "for row in rows:\n        model.add(row)",
            "for row in rows:\n        a()\n    for row in rows:\n        b()",
            "model.add(row)",
            "a()\n    for row in rows:\n        b()",
        ),
        ("depth=3", "depth=4", "depth=3,", "depth=4,"),
        ("depth = 3", "depth = 4", "depth=3,", "depth = 4,"),
        (", rate=0.15", "", ", rate=0.15", ""),
        ("model = Tree(", "model = Forest(", "Tree", "Forest"),
        ("Tree(\n    max_depth=30,\n    depth=3,", "Tree(", "max_depth=30, depth=3,", ""),
    ],
)
def test_edit_is_applied(search, replace, old, new):
    assert read_program(edit(search, replace), BASE)[1] == BASE.replace(old, new)


@pytest.mark.parametrize(
    "form",
    [
        "Plan.\n{0}{1}",
        "Plan.\n```python\n{0}\n{1}```",
        "Plan.\n```\n{0}```\n\n```diff\n{1}```\n",
        "<think>{1}</think>Plan.\n{0}{1}",
    ],
)
@pytest.mark.parametrize(
    "shape", [str, lambda text: text.replace("\n", "\r\n"), lambda text: textwrap.indent(text, "  ")]
)
def test_edits_apply_in_order(form, shape):
    reply = form.format(edit("np.ones(3)", "np.zeros(3)"), edit("np.zeros(3)", "np.zeros(4)"))
    assert read_program(shape(reply), BASE) == ("Plan.", BASE.replace("ones(3)", "zeros(4)"))


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (
            edit("return model", "return 1") + edit("predict()", "a()"),
            r"edit 2, which starts 'predict\(\)', is not in",
        ),
        (edit("total = 0", "total = 1"), "'total = 0', matches 2 places"),
        (edit("rate=0.1", "rate=0.2"), "is not in"),
        (edit("rate=0", "rate=1"), "is not in"),
        (edit("", "import os"), "no SEARCH text"),
        ("<<<<<<< SEARCH\nreturn model\n=======\nreturn", "unfinished"),
        ("<<<<<<< SEARCH\nreturn model\n>>>>>>> REPLACE", "malformed"),
        (f"```python\n{edit('import os', 'import sys')}```", "is not in"),
    ],
)
def test_bad_edit_is_named(reply, advice):
    with pytest.raises(UnreadableReply, match=advice):
        read_program(reply, BASE)


def test_whole_file_beside_a_bad_edit_is_accepted():
    new = BASE.replace("ones", "zeros")
    assert read_program(f"{edit('nowhere', 'a()')}```python\n{new}```", BASE)[1] == new


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.data())
def test_white_space_slips_do_not_change_the_result(depths, data):
    lines = [f"{'    ' * depth}v{number} = f({number}, x)\n" for number, depth in enumerate(depths)]
    start = data.draw(st.integers(0, len(lines) - 1))
    end = data.draw(st.integers(start + 1, len(lines)))
    old = "".join(lines[start:end])
    new = old.replace("f(", "g(") + lines[end - 1].replace("v", "    w")
    margin = " " * data.draw(st.integers(0, 6))
    search, replace = (textwrap.indent(textwrap.dedent(text), margin).rstrip() for text in (old, new))
    search = search.replace(" = ", data.draw(st.sampled_from([" = ", "=", "  =\t"])))
    search = search.replace("\n", data.draw(st.sampled_from(["\n", "  \n", "\n\n"])))
    base = "".join(lines)
    assert read_program(edit(search, replace), base)[1] == "".join([*lines[:start], new, *lines[end:]])
