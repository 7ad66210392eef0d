"""The kept changes, as commits on a branch and as a patch.

The commits follow from the journal and the Origin alone, dates included, so to write them twice is safe.
"""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from aide_tree.errors import InputError
from aide_tree.tasks.repo.checkout import Checkout
from aide_tree.tasks.repo.git import Git
from aide_tree.tree import Files, Node, Tree

_NOBODY = "aide-tree <aide-tree@localhost>"


@dataclass(frozen=True)
class Origin:
    name: str
    head: str  # Empty in a repository with no commit.
    author: str
    began: int

    @classmethod
    def now(cls, git: Git, run: str) -> "Origin":
        stem = "aide/" + re.sub(r"\.(?=\.|lock$|$)", "-", run)
        taken = git.ask("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split()
        stem = stem.replace("/", "-") if "aide" in taken else stem  # Git cannot have both aide and aide/x.
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
        author = git.ask("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0] or _NOBODY
        head = git.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")
        return cls(next(name for name in names if name not in taken), head, author, int(time.time()))


class Branch:
    def __init__(self, checkout: Checkout, origin: Origin) -> None:
        self._checkout, self._git, self._origin = checkout, checkout.git, origin
        self._blobs: dict[tuple[str, str], str] = {}

    def write(self, tree: Tree) -> tuple[bytes, str]:
        """Returns the patch, and a sentence that says where the commits are."""
        origin = self._origin
        # Git sees each commit, but only the update below gives them a name.
        stream = f"reset refs/aide\nfrom {origin.head}\n".encode() if origin.head else b""
        if uncommitted := self._uncommitted():
            stream += self._commit(1, "baseline: the editable files as they stood", 0, uncommitted)
        kept = list(_kept(tree))
        for mark, (old, new) in enumerate(pairwise(kept), 2):
            changed = {name: text for name, text in new.files.items() if text != old.files[name]}
            stream += self._commit(mark, _message(old, new), new.finished, changed)
        marks = [1] * bool(uncommitted) + [len(kept)]
        stream += "".join(f"get-mark :{mark}\n" for mark in marks).encode() + b"reset refs/aide\n"
        *first, tip = self._git.run("fast-import", "--quiet", stdin=stream).decode().split()
        patch = self._git.run("diff-tree", "--patch", "--binary", first[0] if first else origin.head, tip)
        return patch, self._move_to(tip)

    def _move_to(self, tip: str) -> str:
        git, name = self._git, self._origin.name
        if git.borrowed:
            return "The folder is no Git repository of yours, so there is no branch."
        reference = f"refs/heads/{name}"
        if (now := git.ask("rev-parse", "--verify", "--quiet", reference)) != tip:
            if f"branch {reference}" in git.ask("worktree", "list", "--porcelain").splitlines():
                return f"The branch {name} is checked out, so it was not moved to {tip[:12]}."
            if now and git.ask("merge-base", now, tip) != now:
                return f"The branch {name} has other commits, so it was not moved to {tip[:12]}."
            try:
                git.run("update-ref", reference, tip, now)
            except InputError as problem:
                return f"The branch {name} was not moved to {tip[:12]}: {problem}"
        return f"The kept changes are commits on the branch {name}."

    def _uncommitted(self) -> Files:
        """The editable files that differ from HEAD. No other file is ever committed."""
        files, head = self._checkout.files, self._origin.head
        listed = self._git.run("--literal-pathspecs", "ls-tree", "-z", head, "--", *files) if head else b""
        entries = (entry.partition("\t") for entry in os.fsdecode(listed).split("\0"))
        blobs = {name: details.rpartition(" ")[2] for details, _, name in entries}
        return {name: text for name, text in files.items() if blobs.get(name) != self._blob(name, text)}

    def _commit(self, mark: int, message: str, seconds: float, files: Files) -> bytes:
        origin, checkout, text = self._origin, self._checkout, message.encode(errors="replace")
        header = (
            f"commit refs/aide\nmark :{mark}\ncommitter {origin.author} {origin.began + int(seconds)} +0000\n"
        )
        commit = f"{header}data {len(text) + 1}\n".encode() + text + b"\n"
        for name, content in files.items():
            mode = "100755" if (checkout.snapshot / name).stat().st_mode & 0o100 else "100644"
            quoted = "".join(
                f"\\{byte:03o}" for byte in bytes((checkout.root / name).relative_to(self._git.top))
            )
            commit += f'M {mode} {self._blob(name, content)} "{quoted}"\n'.encode()
        return commit + b"\n"

    def _blob(self, name: str, text: str) -> str:
        if (name, text) not in self._blobs:
            content = self._checkout.content(name, text)
            stored = self._git.run("hash-object", "-w", "--stdin", f"--path={name}", stdin=content)
            self._blobs[name, text] = stored.decode().strip()
        return self._blobs[name, text]


def _kept(tree: Tree) -> Iterator[Node]:
    """The baseline, then each node that was the best when it finished."""
    best = None
    for node in tree.nodes.values():
        if node.score and (best is None or node.score.gain_over(best, tree.maximize).amount > 0):
            best = node.score
            yield node


def _message(old: Node, new: Node) -> str:
    plan = " ".join("".join(c if c.isprintable() else " " for c in new.plan).split())
    what = re.split(r"(?<=[.!?]) ", plan)[0].rstrip(".") or f"node {new.id}"
    what = what if len(what) <= 100 else f"{what[:97]}..."
    return f"keep: {what}, score: {old.value:.6g} -> {new.value:.6g}\n\nNode {new.id}. {plan}".strip()
