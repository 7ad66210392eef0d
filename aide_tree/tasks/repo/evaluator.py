"""Running the user's command on one version of the editable files, in the sandbox."""

import asyncio
import itertools
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from aide_tree.config import Config
from aide_tree.errors import InputError, did_you_mean, some
from aide_tree.interpreter import Job, Runner
from aide_tree.llm.providers import read_variables
from aide_tree.render import clip
from aide_tree.tasks.repo import printed
from aide_tree.tasks.repo.checkout import Checkout
from aide_tree.tasks.repo.scratch import Scratch
from aide_tree.tree import Evaluation, Files, Score

READ = 200_000  # Characters at each end of the output that are searched for numbers.
STORED = 8000
SHORTEST_SECRET = 4  # To mask a "1" would ruin every number, and hide nothing.
_LAUNCHER = """import os, signal
os.chdir(os.environ["AIDE_COPY"])
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv("/bin/sh", ["sh", "-c", os.environ.pop("AIDE_COMMAND")])
"""
_NO_NETWORK = re.compile(
    r"Connect(ion)?\w* ?(error|refused)|URLError|name resolution|Network is unreachable|resolve host|"
    r"gaierror|Failed to connect|ENOTFOUND|EAI_AGAIN|socket\.py.*\n(.*\n){1,3}Permission",
    re.IGNORECASE,
)


def project_python(config: Config) -> str:
    """The one that is named, else that of the project's environment, else the active one's, else ours."""
    root = Path(config.repo.path or "").expanduser().resolve()
    active = [os.environ[name] for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.getenv(name)]
    found = (Path(folder, "bin", "python") for folder in (f"{root}/.venv", f"{root}/venv", *active))
    return config.exec.python or str(next(filter(Path.exists, found), sys.executable))


class Evaluator:
    def __init__(self, config: Config, checkout: Checkout, runner: Runner, workspace: Path) -> None:
        variables = {**read_variables(), **os.environ} if config.repo.env else {}
        if unset := [name for name in config.repo.env if name not in variables]:
            names = some(name.partition("=")[0] for name in unset)
            raise InputError(f"repo.env: {names} is not set. Export it, and give only its name here.")
        self._config, self._checkout, self._runner = config, checkout, runner
        self._passed = {name: variables[name] for name in config.repo.env}
        self._folder = workspace.resolve() / "copies"
        self._tools = self._folder / "tools"
        self._python = Path(shutil.which(Path(project_python(config)).expanduser()) or "").absolute()
        self._tools.mkdir(parents=True)
        shutil.copyfile(Path(__file__).with_name("redirect.py"), self._tools / "sitecustomize.py")
        (self._tools / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(str(self._python))} "$@"\n')
        (self._tools / "python").chmod(0o755)
        self._path = os.pathsep.join(map(str, [self._tools, self._python.parent, *os.get_exec_path()]))
        # With the originals out of reach, a path that leads back to them fails and cannot score them instead.
        originals = {checkout.root / up for name in checkout.files for up in Path(name).parents}
        self._hidden = list(originals.union(checkout.withheld))
        self._turns = asyncio.Semaphore(config.exec.workers or 1)
        self._free: list[Scratch] = []
        self._numbers = itertools.count()
        self.outputs: set[str] = set(checkout.caches)  # And the files that the baseline itself rewrites.
        self.units: dict[str, str] = {}  # Of the numbers that the baseline printed.
        self._protected = False

    def protect(self) -> None:
        """Call it when each command has run on the baseline. What they left alone becomes read-only."""
        self._protected = True
        for scratch in self._free:
            scratch.protect(self.outputs)

    def mask(self, text: str) -> str:
        for name, value in sorted(self._passed.items(), key=lambda pair: -len(pair[1])):
            # A value of several lines may be printed with escapes, and one with spaces round it without them.
            for piece in map(str.strip, value.splitlines()):
                text = text.replace(piece, f"<{name}>") if len(piece) >= SHORTEST_SECRET else text
        return text

    async def run(self, files: Files, label: str, *, quick: bool = False) -> Evaluation:
        """Only the quick command may be `ok` with no score."""
        repo = self._config.repo
        command = (repo.quick_command if quick else repo.command) or ""
        async with self._turns:
            scratch = self._free.pop() if self._free else await asyncio.to_thread(self._new_scratch)
            scratch.write({name: self._checkout.content(name, text) for name, text in files.items()})
            outcome = await self._runner.run(self._job(command, scratch.folder, label))
            changed = await asyncio.to_thread(scratch.restore)
            self._free.append(scratch)
        if not self._protected:
            self.outputs.update(changed)
        raw, units = printed.plain(outcome.output).replace(f"{scratch.folder}/", ""), dict(self.units)
        output, value = self.mask(raw), printed.numbers(raw, units).get(repo.metric or "")
        parts, error = printed.numbers(output, units), ""
        self.units |= {name: units[name] for name in parts if not self._protected}
        if forbidden := sorted(set(changed) - self.outputs):
            error = f"It changed or removed {self.mask(some(forbidden))}, which must stay as it is."
        elif outcome.error:
            last = output.strip().rpartition("\n")[2].strip()[:300]
            error = f"{outcome.error}: {last}" if last and "status" in outcome.error else outcome.error
        elif value is None and not quick:
            hint = did_you_mean(repo.metric or "", parts) or f" It printed {some(parts)}." * bool(parts)
            error = f"The command printed no line such as '{repo.metric}: 0.5' with a finite number.{hint}"
        if not error:
            score = None if value is None else Score(value, parts=parts)
            return Evaluation("ok", score, clip(output, STORED), "", outcome.seconds)
        if self._config.exec.sandbox and not self._config.exec.network and _NO_NETWORK.search(raw[-STORED:]):
            error = f"{error.rstrip('.')}. The sandbox has no network unless exec.network=true."
        error = "The quick command failed. " * quick + error
        return Evaluation("buggy", None, clip(output, STORED), error, outcome.seconds)

    def _new_scratch(self) -> Scratch:
        scratch = Scratch(self._checkout.snapshot, self._folder / str(next(self._numbers)))
        if self._protected:
            scratch.protect(self.outputs)
        return scratch

    def _job(self, command: str, copy: Path, label: str) -> Job:
        config, prefix = self._config, self._python.parents[1]
        searched = [path for path in os.getenv("PYTHONPATH", "").split(os.pathsep) if path]
        environment = {
            "PATH": self._path,
            "PWD": str(copy),
            "UV_NO_SYNC": "1",  # The packages are read-only.
            "UV_OFFLINE": str(int(config.exec.sandbox and not config.exec.network)),
            **dict.fromkeys(
                ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") * (prefix / "pyvenv.cfg").exists(), str(prefix)
            ),
            **self._passed,
            "PYTHONPATH": os.pathsep.join([str(self._tools), *searched]),
            "AIDE_CHECKOUT": str(self._checkout.root),
            "AIDE_COPY": str(copy),
            "AIDE_COMMAND": command,
        }
        # Such as uv, which is often installed in the home folder.
        words = (word for word in re.findall(r"[\w./+-]+", command) if "/" not in word)
        programs = [Path(found) for word in words if (found := shutil.which(word, path=self._path))]
        return Job(
            {"launch.py": _LAUNCHER},
            config.exec.timeout,
            seed=config.seed,
            label=label,
            writable=[copy],
            read=[self._tools, *self._checkout.linked, *filter(Path.is_absolute, programs)],
            hidden=self._hidden,
            environment=environment,
            shown=READ,
        )
