"""Replies that change the files of a repository, in the forms that models give them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aide_tree.llm import UnreadableReply
from aide_tree.llm.changes import read_changes

SKILL = '# Skill\n\nBe brief.\n\n```json\n{"a": 1}\n```\n\nThen:\n\n```\nplain\n```\n\nUse <think>.\n'
FILES = {
    "skills/a.md": SKILL,
    "skills/b.md": "Heading\n=======\nBe brief.\nCite sources.\n",
    "conf.yaml": "model:\n  depth: 3\n  width: 8\n",
    "Makefile": "all:\n\tcc -O1 main.c\n",
}
NEW = SKILL.replace("brief", "exact")


def edit(search, replace):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n"


def changed(reply, files=FILES):
    return {path: text for path, text in read_changes(reply, files)[1].items() if text != files.get(path)}


EDIT = edit("Be brief.", "Be exact.")


@pytest.mark.parametrize(
    "change",
    [
        f"skills/a.md\n{EDIT}",
        f"### `skills/a.md`\n\n{EDIT}",
        f"**File:** ./skills/a.md\n```markdown\n{EDIT}```\n",
        f"```\nskills/a.md\n{EDIT}```\n",
        f"```md title=skills/a.md\n{EDIT}```\n",
        f"a.md:\n{EDIT}".replace("\n", "\r\n"),
        f"skills/a.md\n````markdown\n{NEW}````\n",
        f"skills/a.md\n```markdown\n{NEW}```\n",
        f"```skills/a.md\n{NEW}```\n",
        f"```\n{NEW}```\n",
        edit('Be brief.\n\n```json\n{"a": 1}\n```', 'Be exact.\n\n```json\n{"a": 1}\n```'),
        "path/of/the/file\n" + edit("# Skill\nBe brief.", "# Skill\n\nBe exact."),
    ],
)
def test_every_form_gives_the_same_file(change):
    assert read_changes(f"<think>Hm.</think>Plan.\n\n{change}", FILES) == (
        "Plan.",
        {**FILES, "skills/a.md": NEW},
    )


@pytest.mark.parametrize(
    ("reply", "path", "old", "new"),
    [
        (edit("depth: 3", "depth: 4"), "conf.yaml", "3", "4"),
        (edit("    cc -O1 main.c", "    cc -O2 main.c"), "Makefile", "O1", "O2"),
        (edit("Heading\n=======", "Title\n======="), "skills/b.md", "Heading", "Title"),
        (f"I change skills/b.md.\n{EDIT}", "skills/b.md", "brief", "exact"),
        (f"It says:\n```\ndepth: 3\n```\n{edit('width: 8', 'width: 9')}", "conf.yaml", "8", "9"),
    ],
)
def test_an_edit_finds_its_file(reply, path, old, new):
    assert changed(reply) == {path: FILES[path].replace(old, new)}


def test_several_files_change_in_one_reply():
    reply = f"skills/a.md\n```md\n{NEW}```\nconf.yaml\n```\nmodel: none\n```\nskills/b.md\n{EDIT}"
    assert changed(reply + edit("Cite", "Name")) == {
        "skills/a.md": NEW,
        "conf.yaml": "model: none\n",
        "skills/b.md": "Heading\n=======\nBe exact.\nName sources.\n",
    }


@pytest.mark.parametrize("path", ["evaluate.py", "../skills/a.md", "/tmp/a.md", "skills/new.md"])
def test_another_path_is_passed_on_for_the_task_to_judge(path):
    assert changed(f"{path}\n{EDIT}") == changed(f"{path}\n```\nBe exact.\n```") == {path: "Be exact.\n"}


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (EDIT, "not clear which file"),
        (f"conf.yaml\n{EDIT}", "is not in conf.yaml"),
        ("conf.yaml\n<<<<<<< SEARCH\ndepth: 3\n=======\n", "malformed"),
        ("skills/a.md\n```\n# Skill\n", "not closed"),
        ("skills/a.md\n```\n# Better\n... (the rest is unchanged)\n```", "only a part"),
        ("skills/a.md\n```\n# Skill\n[... 1,200 characters left out ...]\nEnd\n```", "only a part"),
        ("conf.yaml\n```diff\n@@ -2 +2 @@\n-  depth: 3\n+  depth: 4\n```", "only a part"),
        ("skills/a.md\n```diff\n-Be brief.\n+Be exact.\n```", "only a part"),
        ("Try this:\n```\nBe exact.\n```", "changes no file"),
        (f"skills/a.md\n````\n{SKILL}````", "changes no file"),
    ],
)
def test_a_doubtful_reply_is_sent_back(reply, problem):
    with pytest.raises(UnreadableReply, match=problem):
        read_changes(reply, FILES)


LINES = st.lists(
    st.sampled_from(["```", "```py", "", "  x: 1", "\ty  ", "a.md", "=====", "</think>"]), max_size=6
)


@given(LINES, LINES, st.booleans())
def test_all_else_stays_byte_for_byte(before, after, ends):
    old = "\n".join([*before, "old", *after, "end"]) + "\n" * ends
    whole = "\n".join([*before, "new", *after, "end"])
    for reply in (edit("old", "new"), f"a.md\n````\n{whole}\n````"):
        assert changed(reply, {"a.md": old}) == {"a.md": old.replace("old", "new")}
