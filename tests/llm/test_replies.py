import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aide_tree.llm import UnreadableReply, read_json, read_program

SCRIPT = """\
import pandas as pd

DEPTH = 6


def features(table):
    table = table.fillna(0)
    return table.select_dtypes("number")


train = features(pd.read_csv("input/train.csv"))
test = features(pd.read_csv("input/test.csv"))
test["y"] = train["y"].mean() + DEPTH
test.to_csv("working/submission.csv")
"""
NEW = SCRIPT.replace("mean", "median")


def fenced(code, label="python", fence="```"):
    return f"{fence}{label}\n{code}{fence}\n"


def indented(text, indent="   "):
    return "".join(indent + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize(
    "reply",
    [
        *(
            f"Plan.\n{fenced(SCRIPT, label)}"
            for label in ["python", "py", "Python3", "", " python", "main.py"]
        ),
        "Plan.\n" + fenced(SCRIPT, 'python title="a.py"'),
        "Plan.\n" + fenced(SCRIPT, fence="~~~"),
        "Plan.\n" + fenced(SCRIPT, fence="````"),
        "Plan.\n" + indented(fenced(SCRIPT)),
        "Plan.\n" + fenced(indented(SCRIPT)),
        "Plan.\n\n" + indented(SCRIPT, "    "),
        "Plan. " + fenced(SCRIPT),
        "Plan.\n" + fenced(SCRIPT.rstrip()),
        f"Plan.\n```python\n{SCRIPT}",
        f"Plan.\n\n{SCRIPT}",
        f"{SCRIPT}\nPlan.",
        f"{fenced(SCRIPT)}Plan.",
        f"Plan.\n{fenced(SCRIPT)}".replace("\n", "\r\n"),
        f"<think>Perhaps\n{fenced(NEW * 2)}</think>\nPlan.\n{fenced(SCRIPT)}",
        f"Perhaps\n{fenced(NEW * 2)}</think>\nPlan.\n{fenced(SCRIPT)}",
        f"Perhaps\n```python\nx = (\n</think>\nPlan.\n{fenced(SCRIPT)}",
        f'I will say "Plan."</think>\nPlan.\n{fenced(SCRIPT)}',
        f"Plan.\n{fenced(SCRIPT)}<thinking>{fenced(NEW)}</thinking>",
        "Plan.\n" + fenced("pip install pandas\n", "bash") + fenced(SCRIPT) + fenced("RMSE: 0.1\n" * 99, ""),
        "Plan.\n" + fenced(SCRIPT) + fenced("rmse=0.1\n" * 99, ""),
        "Plan.\n"
        + fenced("DEPTH = 8\n")
        + fenced(SCRIPT)
        + fenced("import solution\nprint(solution.test)\n"),
        "Plan.\n" + fenced(NEW) + fenced(SCRIPT),
    ],
)
def test_forms_of_a_reply(reply):
    assert read_program(reply) == ("Plan.", SCRIPT)


@pytest.mark.parametrize(
    "code", [SCRIPT, "print(1)\n", "# Mean\nA = 1\nB = 2\n", "def f(x):\n    return x\n"]
)
@pytest.mark.parametrize("form", [str, fenced, lambda code: fenced(code, "")])
def test_code_without_prose(code, form):
    assert read_program(form(code)) == ("", code)


@pytest.mark.parametrize(
    "line",
    [
        'DOC = """\n```python\nprint(1)\n```\n"""\n',
        "# It's a fence\nDOC = '''\n```\n'''\n",
        'FENCE = "```"\n',
        'text = "a".split("</think>")\n',
        'DOC = """\n</think>\n"""\n',
        'DOC = """\n<<<<<<< SEARCH\nnothing\n=======\nmuch\n>>>>>>> REPLACE\n"""\n',
        'DOC = """\nTitle\n=======\n"""\nPATTERN = "\\d"\n',
    ],
)
@pytest.mark.parametrize("base", [None, NEW])
def test_markup_inside_strings_is_only_text(line, base):
    code = line + SCRIPT
    assert read_program(f"Plan.\n{fenced(code)}That's all.", base) == ("Plan.\n\nThat's all.", code)
    assert read_program(code, base) == ("", code)


@pytest.mark.parametrize("mistake", ["print(\n", "def f(:\n", 'x = """open\n', "x = '\0'\n"])
@pytest.mark.parametrize("label", ["python", ""])
@pytest.mark.parametrize("base", [None, NEW])
def test_fenced_script_with_a_syntax_error_is_returned(mistake, label, base):
    reply = fenced(SCRIPT + mistake, label) + fenced("print(test)\n")
    assert read_program(reply, base)[1] == SCRIPT + mistake


@pytest.mark.parametrize(
    "reply",
    [
        *["", " \n", "Sorry", "No", "42", "...", "Note: done", "Done (finally)", "model(s)", "import duties"],
        *[
            "Accuracy = high",
            "This is fine",
            "# Plan",
            '"""Nothing"""',
            '{"plan": "boost"}',
            "yes, no",
            "pass",
        ],
        "I would import pandas and call fit(X, y).",
        "Steps:\n\nfor each fold: train\nimport the data\n",
        fenced(""),
        fenced("# To do\n"),
        fenced("I cannot do that.\n"),
        fenced("Sorry\n"),
        fenced("RMSE: 0.1\n", ""),
        fenced("python solution.py\n", "bash"),
        fenced("@@ -1 +1 @@\nimport os\n-a = 1\n+a = 2\n", ""),
        f"<think>{fenced(SCRIPT)}",
        f"{fenced(SCRIPT)}</think>I give up.",
        f"Plan.\n```python\n{SCRIPT}print(",
        f"Plan.\n{SCRIPT}print(",
        fenced("DEPTH = 8\n") + f"```python\n{SCRIPT}print(",
        fenced("<<<<<<< SEARCH\nimport os\n=======\nimport sys\n>>>>>>> REPLACE\n"),
    ],
)
def test_reply_without_a_script_says_what_to_send(reply):
    with pytest.raises(UnreadableReply, match="send the whole script"):
        read_program(reply)


@pytest.mark.parametrize(
    "code",
    [
        NEW,
        SCRIPT,
        "print('starting over')\n",
        "import shutil\nshutil.copy('input/sample_submission.csv', 'working/submission.csv')\n",
        NEW.replace("train =", "# Loading...\n# The rest of the code is unchanged\ntrain ="),
        NEW.replace("DEPTH = 6\n", ""),
    ],
)
def test_whole_file_is_accepted_where_an_edit_was_asked_for(code):
    assert read_program(fenced(code), SCRIPT) == ("", code)


def test_old_script_quoted_after_the_new():
    assert read_program(fenced(NEW) + fenced(SCRIPT), SCRIPT)[1] == NEW


@pytest.mark.parametrize(
    "code",
    [
        "DEPTH = 8\n",
        "train = train.dropna()\nprint(train)\n",
        NEW.replace("import pandas as pd\n", ""),
        "import numpy as np\n",
        "def features(table):\n    return table.dropna()\n",
        '    table = table.fillna(1)\n    return table.select_dtypes("number")\n',
        'test["y"] = train["y"].median()\ntest.to_csv("working/submission.csv")\n',
        "import numpy as np\n\nprint(np.log(train))\n",
        "else:\n    DEPTH = 3\n",
        "import pandas as pd\nprint(pd)\n# ... rest unchanged\n",
        "import pandas as pd\nprint(pd)\n# Rest of the script stays as it is\n",
        "import pandas as pd\nprint(pd)\n...\n",
        NEW.replace("test.to_csv", "print(1)\nprint(2)\n# ... existing code ...\n#"),
        "import pandas as pd\n# ...\n" + NEW[NEW.index("train =") :],
        NEW.replace("    table = table.fillna(0)\n    return", "    ...  # unchanged\n    #"),
    ],
)
def test_fragment_is_not_a_whole_file(code):
    with pytest.raises(UnreadableReply, match="only a part"):
        read_program(fenced(code), SCRIPT)


@pytest.mark.parametrize(
    "reply",
    [
        '{"a": "}"}',
        '```json\n{\n  "a": "}"\n}\n```',
        'Use {braces}, as in {"a": "..."}. My answer is {"a": "}"}, not {}.',
        '<think>{"a": 1</think>{"a": "}"}',
        '{"a": 1\n</think>\n{"a": "}"}',
    ],
)
def test_json(reply):
    assert read_json(reply) == {"a": "}"}


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Fine.",
        "42",
        "null",
        '[{"a": 1}]',
        '<think>{"a": 1}',
        '{"a": oops, "b": {"c": 1}}',
        '{"a":' * 9999,
    ],
    ids=lambda reply: reply[:30],
)
def test_no_json(reply):
    assert read_json(reply) is None


def test_json_numbers_are_finite_and_strings_may_hold_line_ends():
    assert read_json('{"a": NaN, "b": 1e999, "c": "x\ny"}') == {"a": None, "b": None, "c": "x\ny"}


MARKUP = ["```", "```python", "~~~", "\n", "\n", '"""', "'", '"', "\\", "{", "}", "#", " ", "\t", "x = f(1)"]
MARKUP += ["import os", "<think>", "</think>", "<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "DEPTH"]
markup = st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), max_size=25).map("".join)
values = st.recursive(
    st.none() | st.integers() | markup, lambda inner: st.dictionaries(st.text(), inner), max_leaves=5
)


@given(markup, st.sampled_from([None, SCRIPT, ""]))
def test_any_text_is_read_or_refused(text, base):
    assert isinstance(read_json(text), dict | None)
    try:
        plan, code = read_program(text, base)
    except UnreadableReply as problem:
        assert "\n" not in str(problem)
    else:
        assert isinstance(plan, str) and code.strip()


@given(markup, st.sampled_from(["```", "~~~"]), st.sampled_from(["python", ""]))
def test_script_survives_whatever_its_strings_hold(text, fence, label):
    literal = json.dumps(text)[1:-1].replace("\\\\", "").replace("\\n", "\n")
    code = f'DOC = """{literal} """\n{SCRIPT}'
    assert read_program(f"Plan.\n{fenced(code, label, fence)}") == ("Plan.", code)


@given(st.lists(st.sampled_from(["is", "not", "in", "and", "or", "if", "else", "Done", "model", ",", "-"])))
def test_words_are_never_code(words):
    with pytest.raises(UnreadableReply):
        read_program(" ".join(words))


@given(st.dictionaries(st.text(), values, min_size=1), st.data())
def test_json_is_read_whole_or_not_at_all(answer, data):
    text = json.dumps(answer)
    assert read_json(f"Here:\n```json\n{text}\n```\nDone.") == answer
    assert read_json(text[: data.draw(st.integers(0, len(text) - 1))]) is None
