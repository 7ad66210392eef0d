"""What a model works on: one script, or the editable files of a repository."""

import difflib
import re
from collections.abc import Iterator

from aide_tree.llm import read_program
from aide_tree.llm.changes import read_changes
from aide_tree.render import clip
from aide_tree.tasks.task import SCRIPT
from aide_tree.tree import Files, Node, Proposal, Tree

START = "1"  # In a repository, the node that is the working tree.
FILES_LENGTH = 80_000  # Characters of editable files in one prompt.


class Subject:
    """The files that a reply changes: those of `parent`, or those that a draft starts from."""

    def __init__(self, tree: Tree, parent: Node | None, in_repo: bool) -> None:
        self.is_repo, self._tree = in_repo, tree
        self.noun = "version" if self.is_repo else "script"
        self._files = parent.files if parent else {}
        if self.is_repo:
            line = tree.lineage(parent) if parent else ()
            self._sound = next((up for up in line if up.status != "buggy"), tree.nodes[START]).files
            # A path that the task refused would make every descendant fail too.
            self._files = {path: self._files.get(path, text) for path, text in self._sound.items()}

    def read(self, reply: str) -> Proposal:
        if self.is_repo:
            return Proposal(*read_changes(reply, self._files))
        main = next(iter(self._files), SCRIPT)
        plan, code = read_program(reply, self._files.get(main))
        return Proposal(plan, {**self._files, main: code})

    def listing(self, room: float) -> str:
        """Whole files while there is room. If not all fit, they take turns, after any that just failed."""
        paths, left = list(self._files), int(FILES_LENGTH * room)
        if sum(map(len, self._files.values())) > left:
            turn = len(self._tree.nodes) % len(paths)
            paths = sorted(paths[turn:] + paths[:turn], key=lambda p: self._files[p] == self._sound[p])
        shown: list[str] = []
        hidden = []
        for path in paths:
            text = self._files[path]
            if len(text) > left and shown:
                hidden.append(path)
                continue
            cut = " (its middle is cut out here, so change it only by edits)" if len(text) > left else ""
            shown.append(f"{path}{cut}\n{_fenced(clip(text, left))}")
            left -= len(shown[-1])
        if hidden:
            shown.append(f"Left out for lack of room, until a later turn: {clip(', '.join(hidden), 1000)}")
        return "\n\n".join(shown)

    def difference(self, other: Node, room: float) -> str:
        """What turns these files into another node's."""
        text = "\n".join(_diff(self._files, other.files)) or "There is no difference."
        return _fenced(clip(text, int(FILES_LENGTH * room / 4)), "diff")


def _diff(old: Files, new: Files) -> Iterator[str]:
    for path, text in new.items():
        if text != (before := old.get(path, "")):
            yield from difflib.unified_diff(before.splitlines(), text.splitlines(), path, path, lineterm="")


def _fenced(text: str, label: str = "") -> str:
    fence = max(["```", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}{label}\n{text.removesuffix(chr(10))}\n{fence}"
