"""Asking Git, in ways that leave the user's index, working tree and hooks alone."""

import os
import shutil
import subprocess
from importlib import resources
from pathlib import Path

from aide_tree.errors import InputError

# As when aide is started from a hook, these would point every command at some other repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class Git:
    """A folder that belongs to no repository borrows an empty one, which lasts as long as the workspace."""

    def __init__(self, root: Path, workspace: Path) -> None:
        if not shutil.which("git"):
            raise InputError("repo.path needs Git, which is not installed.")
        self._root = root
        self._environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        self.top = next((up for up in (root, *root.parents) if (up / ".git").exists()), root)
        examples = Path(str(resources.files("aide_tree.example_tasks"))).resolve()
        self.borrowed = root.is_relative_to(examples) or not (self.top / ".git").exists()
        if not self.borrowed and root != self.top:
            self.borrowed = bool(self.ask("check-ignore", str(root)))
        if self.borrowed:
            self.run("init", "--quiet", "--bare", str(workspace / "git"))
            self._environment |= {"GIT_DIR": str(workspace / "git"), "GIT_WORK_TREE": str(self.top)}

    def run(self, *words: str, stdin: bytes = b"") -> bytes:
        command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *words]
        done = subprocess.run(
            command, input=stdin, capture_output=True, cwd=self._root, env=self._environment
        )
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise InputError(f"git {words[0]} failed in {self._root}: {reason}")
        return done.stdout

    def ask(self, *words: str) -> str:
        """The answer, or nothing if there is none."""
        try:
            return self.run(*words).decode(errors="replace").strip()
        except InputError:
            return ""

    def tracked(self) -> list[str]:
        return self._listed()

    def matching(self, pattern: str) -> list[str]:
        """Files that are tracked, or else not ignored."""
        return self._listed("--cached", "--others", "--exclude-standard", "--", f":(glob){pattern}")

    def _listed(self, *words: str) -> list[str]:
        return sorted(set(os.fsdecode(self.run("ls-files", "-z", *words)).split("\0")) - {""})
