"""A user's problem, which only ever runs in the sandbox: built once, then asked for scores."""

import asyncio
import hashlib
import hmac
import json
import re
import secrets
import shutil
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from aide_tree.config import Config
from aide_tree.errors import InputError, some
from aide_tree.interpreter import Job, Outcome, Runner
from aide_tree.tasks.fingerprint import fingerprint_of
from aide_tree.tree import Evaluation, Score

MAIN = "prob.py"
_HARNESS = {
    "aide_harness.py": (resources.files("aide_tree.templates") / "heuristic/harness.py").read_text("utf-8"),
    "aide_base.py": (resources.files(__package__) / "problem.py").read_text("utf-8"),
}
_LONGEST_ANSWER = 1 << 22


class BrokenProblem(InputError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output  # With the traceback.


class Scorer:
    template: str
    description: str
    entry: str  # The name that a candidate must define.
    timeout: float
    held_out_timeout: float  # 0 when there are no held-out instances.
    fingerprint: str

    def __init__(self, config: Config, runner: Runner, workspace: Path) -> None:
        self._config, self._runner = config, runner
        self._folder = workspace.resolve() / f"problem-{secrets.token_hex(6)}"
        self._home = self._folder / "files"  # A copy, so that an edit during the run changes no score.
        self._may_change: set[str] = set()  # The problem's attributes that change with the template too.

    async def build(self) -> None:
        """Raises InputError if the problem does not load."""
        digest = await asyncio.to_thread(_copy, self._config, self._home)
        sources = {
            path: path.read_text("utf-8", errors="replace")
            for path in self._home.rglob("*.py")
            if path.is_file()
        }
        imports = {line for text in sources.values() for line in text.splitlines() if "import" in line}
        self._source = "\n".join([sources[self._home / MAIN], *sorted(imports)])
        job = Job({}, self._config.exec.timeout, {}, self._folder / "built", label="building the instances")
        outcome, found = await self._run(job)
        if outcome.error:
            stale = " Write `from aide_tree import BaseProblem`." * ("module named 'eoh'" in outcome.error)
            message = f"{MAIN} does not load{where(outcome.output)}: {outcome.error.rstrip('.')}.{stale}"
            raise BrokenProblem(message, outcome.output)
        self.template, self.description, self.entry = found["template"], found["description"], found["entry"]
        self.timeout = min(found["timeout"], self._config.exec.timeout)
        self.held_out_timeout = min(found["held_out_timeout"], self._config.exec.timeout)
        # The instances count too, as an unseeded generator makes others each time.
        self.fingerprint = fingerprint_of(digest.hex(), found["instances"])

        names = [path.relative_to(self._home) for path in self._home.rglob("*") if path.is_file()]
        self.withheld = [
            name
            for name in sorted(names)
            if str(name) in found["private"]
            or (name.suffix != ".py" and any(part.startswith("held_out") for part in name.parts))
        ]
        self._move_withheld(self._home, self._folder / "withheld")

    async def score(
        self, code: str, label: str, priority: float = 0, seed: int = 0, timeout: float | None = None
    ) -> Evaluation:
        return await self._score(
            code, "search", Job({}, timeout or self.timeout, {}, None, seed, priority, label)
        )

    async def score_held_out(self, code: str, seconds: float) -> Evaluation:
        """Not while other candidates run, as the withheld files are back meanwhile."""
        job = Job({}, min(self.held_out_timeout, seconds), label="the held-out instances")
        self._move_withheld(self._folder / "withheld", self._home)
        try:
            return await self._score(code, "held_out", job)
        finally:
            self._move_withheld(self._home, self._folder / "withheld")

    def _move_withheld(self, source: Path, target: Path) -> None:
        for name in self.withheld:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).rename(target / name)

    async def _score(self, code: str, instances: str, job: Job) -> Evaluation:
        results = self._folder / secrets.token_hex(6)
        inputs = {"problem.pickle": self._folder / "built" / f"{instances}.pickle"}
        try:
            outcome, found = await self._run(
                replace(job, files={"candidate.txt": code}, inputs=inputs, results=results)
            )
        finally:
            shutil.rmtree(results, ignore_errors=True)
        if code == self.template:
            self._may_change.update(found.get("changed", ()))
        if changed := [name for name in found.get("changed", ()) if name not in self._may_change]:
            found["error"] = (
                f"It changed the problem's own data ({some(changed)}), so its score would be wrong. "
                "Copy an argument before writing to it"
            )
        if error := outcome.error or found.get("error"):
            return Evaluation("buggy", None, outcome.output, error, outcome.seconds)
        return Evaluation("ok", Score(found["value"]), outcome.output, "", outcome.seconds)

    async def _run(self, job: Job) -> tuple[Outcome, dict[str, Any]]:
        """An answer counts only if the harness signed it."""
        assert job.results
        key = secrets.token_hex()
        # The runner reads the files for the libraries to preload and for whether a GPU is wanted.
        files = {**_HARNESS, **job.files, "key": key, "prob.txt": self._source}
        outcome = await self._runner.run(
            replace(job, files=files, inputs={**job.inputs, "problem": self._home})
        )
        output, error = (text.replace(f"{self._home}/", "") for text in (outcome.output, outcome.error))
        path = job.results / "answer"
        signed = path.read_bytes() if path.is_file() and path.stat().st_size < _LONGEST_ANSWER else b""
        if not error and signed[:32] != hmac.digest(key.encode(), signed[32:], "sha256"):
            error = "Exited before the evaluator had finished, or tampered with its answer"
        return Outcome(output, error, outcome.seconds), {} if error else json.loads(signed[32:])


def where(output: str) -> str:
    """The last line of the problem's own files that a traceback passes through, to put in a sentence."""
    places = re.findall(r'File "(?!aide_|/|<)([^"]+\.py)", line (\d+)', output)
    return f" ({places[-1][0]}, line {places[-1][1]})" if places else ""


def _copy(config: Config, target: Path) -> bytes:
    """Copy the problem's folder, but for hidden files, runs and environments. Returns a digest of it."""
    source = Path(config.problem or ".")
    source = source.parent if source.name == MAIN else source
    if not (source / MAIN).is_file():
        raise InputError(f"problem: there is no {MAIN} in {source}. `aide new problem FOLDER` writes one.")
    ours = {Path(folder).resolve() for folder in (config.log_dir, config.workspace_dir, target.parent)}

    def is_foreign(path: Path) -> bool:
        return (
            path.name.startswith((".", "__pycache__"))
            or not (path.is_file() or path.is_dir())
            or path.resolve() in ours
            or any((path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta", "journal.jsonl"))
        )

    try:
        shutil.copytree(
            source,
            target,
            ignore=lambda folder, names: [one for one in names if is_foreign(Path(folder, one))],
        )
    except OSError as problem:
        raise InputError(f"problem: cannot copy {source}: {str(problem)[:300]}") from None
    digest = hashlib.sha256()
    for path in sorted(target.rglob("*")):
        if path.is_dir():
            path.chmod(0o700)  # A read-only copy could not be cleared away.
        elif path.suffix != ".md":  # Notes may change.
            with path.open("rb") as file:
                digest.update(bytes(path.relative_to(target)) + hashlib.file_digest(file, "sha256").digest())
    target.chmod(0o700)
    return digest.digest()
