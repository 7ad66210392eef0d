"""What this machine has for a run, and what to do about each gap. Nothing is sent anywhere."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.interpreter import Job, LocalRunner, Machine
from aide_tree.interpreter.warm import Isolation, landlock
from aide_tree.llm import choose_backends
from aide_tree.llm.providers import OLLAMA, OPENAI, find_endpoints, read_variables
from aide_tree.views.console import open_console, say
from aide_tree.views.text import line

State = Literal["ok", "absent", "broken"]  # A run can do without what is absent.
_STYLES = {"ok": "green", "absent": "yellow", "broken": "bold red"}
_NEEDED = ("pandas", "scikit-learn", "lightgbm")
_EXTRAS = {"torch": "networks and images", "xgboost": "one more booster", "catboost": "one more booster"}


class Finding(NamedTuple):
    name: str
    state: State
    text: str
    advice: str = ""


def doctor(config: Config) -> int:
    sections = {"Models": list(_models(config)), **asyncio.run(_machine(config))}
    console = open_console()
    for title, findings in sections.items():
        say(console, (title, "bold"))
        for name, state, text, advice in findings:
            say(console, f"  {name:<13}", (f"{state:<8}", _STYLES[state]), line(text))
            if advice:
                say(console, " " * 23, (advice, "dim"))
    return 2 if any(one.state == "broken" for findings in sections.values() for one in findings) else 0


def _models(config: Config) -> Iterator[Finding]:
    variables = read_variables()
    for provider, endpoint in find_endpoints(variables).items():
        own_server = [provider.url_variable] * (provider.url_variable in variables)
        if found := [endpoint.key_variable] * bool(endpoint.key) + own_server * bool(
            endpoint.key or endpoint.compatible
        ):
            try:
                endpoint.check(provider.id)
                yield Finding(provider.id, "ok", f"{' and '.join(found)} set, not tried")
            except InputError as problem:
                yield Finding(provider.id, "broken", str(problem))
        elif provider is OLLAMA:
            yield _program("ollama", "Install it, or set OLLAMA_HOST, then name ollama:MODEL.")
        else:
            other = ", or OPENAI_BASE_URL" * (provider is OPENAI)
            yield Finding(provider.id, "absent", f"Set {endpoint.key_variable}{other}.")
    yield _program("codex", "npm install -g @openai/codex, then codex login.")
    if "AIDE_OPENCODE_SERVER_URL" in variables:
        yield Finding("opencode", "ok", "AIDE_OPENCODE_SERVER_URL set, not tried")
    else:
        yield Finding("opencode", "absent", "Run opencode serve; set AIDE_OPENCODE_SERVER_URL.")
    try:
        backends = choose_backends(config)
    except InputError as problem:
        yield Finding("a run uses", "broken", str(problem))
    else:
        roles = backends and f"{backends.code.name}, and {backends.feedback.name} for feedback"
        yield Finding("a run uses", "ok", roles or "no model: the built-in portfolio runs alone")


def _program(name: str, advice: str) -> Finding:
    path = shutil.which(name)
    return Finding(name, "ok", path) if path else Finding(name, "absent", advice)


async def _machine(config: Config) -> dict[str, list[Finding]]:
    with tempfile.TemporaryDirectory() as scratch:
        runner = LocalRunner(config.exec, Path(scratch), [])
        try:
            machine = await runner.start()
            outcome = await runner.run(Job({"check.py": "import pandas, sklearn, lightgbm"}, timeout=120))
        except InputError as problem:
            return {"Sandbox": [Finding("isolation", "broken", str(problem))]}
        finally:
            await runner.close()
    trial = Finding("a script", "broken", outcome.error, "If a library lies elsewhere, add it to exec.read.")
    return {
        "Sandbox": [
            *_isolation(runner.isolation),
            trial if outcome.error else Finding("a script", "ok", "ran"),
        ],
        f"For scripts (Python {machine.python})": [*_packages(machine), _ray()],
    }


def _ray() -> Finding:
    try:
        version = metadata.version("ray")
    except metadata.PackageNotFoundError:
        return Finding("Ray", "absent", 'pip install "aide-tree[ray]", for more machines.')
    cluster = "RAY_ADDRESS set, not tried" if os.environ.get("RAY_ADDRESS") else "RAY_ADDRESS is not set"
    return Finding("Ray", "ok", f"{version}; {cluster}")


def _isolation(found: Isolation) -> Iterator[Finding]:
    if found == Isolation():
        yield Finding("isolation", "absent", "off, so scores are unverified", "Leave out exec.sandbox=off.")
    elif found.seatbelt:
        yield Finding("Seatbelt", "ok", "in force, though untested on macOS")
    elif found.namespaces:
        yield Finding("namespaces", "ok", "private files, processes, network and /dev/shm")
        lacking = Finding(
            "Landlock", "absent", "a socket in a granted folder is usable", "Use Linux 5.13 or later."
        )
        yield Finding("Landlock", "ok", f"version {found.landlock}") if found.landlock else lacking
    else:
        gaps = ["jobs share /dev/shm"]
        gaps += ["DataLoader workers fail"] * (found.landlock < landlock.UNIX_SOCKETS)
        gaps += ["scripts can signal your processes"] * (found.landlock < landlock.SIGNALS)
        advice = "Allow unprivileged user namespaces; docs/sandbox.md lists every gap."
        yield Finding("namespaces", "absent", ", ".join(gaps), advice)
        yield Finding("Landlock", "ok", f"version {found.landlock}")


def _packages(machine: Machine) -> Iterator[Finding]:
    installed = {name.removesuffix("-cpu"): version for name, version in machine.packages.items()}
    for name in (*_NEEDED, *_EXTRAS):
        if name in installed:
            yield Finding(name, "ok", installed[name])
        else:
            use = _EXTRAS.get(name, "the portfolio")
            yield Finding(name, "broken" if name in _NEEDED else "absent", f"pip install {name}, for {use}.")
    autogluon = installed.get("autogluon.tabular")
    no_panel = Finding("AutoGluon", "absent", 'pip install ".[autogluon]", for agent.mode=ag_generator.')
    yield Finding("AutoGluon", "ok", autogluon) if autogluon else no_panel
    share = f"{machine.cores} of the cores and {machine.memory / 2**30:.1f} GB each"
    yield Finding("workers", "ok", f"{machine.workers}, with {share}")
    no_gpu = Finding("GPU", "absent", "nvidia-smi shows none; check CUDA_VISIBLE_DEVICES.")
    yield Finding("GPU", "ok", ", ".join(machine.gpus)) if machine.gpus else no_gpu
    no_weights = Finding("weights", "absent", "Cache a model for scripts with: hf download NAME")
    yield Finding("weights", "ok", ", ".join(machine.weights)) if machine.weights else no_weights
