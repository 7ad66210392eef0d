"""Starting a problem: from a working sample, or written by a model from a description."""

import os
import re
import shutil
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.experiment import folders
from aide_tree.experiment.checking import check
from aide_tree.experiment.parts import Parts
from aide_tree.experiment.solver import solver_files, sources
from aide_tree.files import write_whole
from aide_tree.llm import Request, UnreadableReply, open_models, read_program
from aide_tree.render import render
from aide_tree.tasks.heuristic.check import Finding
from aide_tree.tree import Journal

TRIES = 4
GUIDES = ("README.md", "AGENTS.md", "CLAUDE.md")
SAMPLE = ("prob.py", "instances.py")
_SOLVER_IN_USE = re.compile(r"""["'/]solver["'/]|^\s*(from|import) solver\b""", re.MULTILINE)


def scaffold(folder: Path, solver: str | None, config: Config) -> list[str]:
    """The names of what was made."""
    copies = _copies(folder, solver, config)
    names = [*SAMPLE, *GUIDES, *["solver"] * bool(copies)]
    _require_free(folder, names)
    _write(folder, (*SAMPLE, *GUIDES), one_file=False)
    _copy(copies, folder)
    return names


async def describe(
    folder: Path, description: str, solver: str | None, config: Config, journal: Journal
) -> AsyncIterator[list[Finding]]:
    """The findings on each of the model's tries, until one passes. Raises ModelError if it cannot go on."""
    copies = _copies(folder, solver, config)
    _require_free(folder, ["prob.py", *GUIDES, *["solver"] * bool(copies)])
    view = {"listing": list(copies), "sources": sources(copies, description) if solver else {}}
    config = replace(config, problem=str(folder), generate_report=False)
    if not (backends := Parts().backends(config)):
        raise InputError(
            "--describe needs a model. Set an API key or agent.code.model, or leave it out to get a sample."
        )
    system, code, failures = render("prompts/new_problem.md", one_file=True), "", list[Finding]()
    async with open_models(backends, config, journal) as models:
        assert models.code
        for turn in range(TRIES):
            prompt = render(
                "prompts/describe_problem.md", description=description, code=code, failures=failures, **view
            )
            reply = await models.code.ask(Request(system, prompt), "problem", turn)
            try:
                if reply.truncated:
                    raise UnreadableReply("The reply was cut off at the length limit: be briefer.")
                written = read_program(reply.text)[1]
            except UnreadableReply as problem:
                # What was wrong with the last file still is.
                findings = [
                    Finding("reply", False, str(problem), ""),
                    *(one for one in failures if one.name != "reply"),
                ]
            else:
                if not code:
                    _write(folder, GUIDES, one_file=True, description=description)
                    _copy(copies, folder)
                write_whole(folder / "prob.py", code := written)
                findings = [*await check(config), *_off_subject(code, description, copies)]
            yield findings
            if not (failures := [one for one in findings if not one.ok]) or reply.final:
                return


def _off_subject(code: str, description: str, copies: Iterable[str]) -> Iterator[Finding]:
    """Ways to pass the check with a problem that is not the user's."""
    if "One machine runs 40 jobs" in code and "job" not in description.lower():
        yield Finding("subject", False, "This is the sample problem.", "Write the one that was described.")
    if any(name.endswith(".py") for name in copies) and not _SOLVER_IN_USE.search(code):
        fix = "Import it from solver/ and score candidates with it, so that a gain holds in the real solver."
        yield Finding("solver", False, "prob.py does not use the solver.", fix)


def _copies(folder: Path, solver: str | None, config: Config) -> dict[str, Path]:
    ours = [Path(path).expanduser().resolve() for path in (folder, config.log_dir, config.workspace_dir)]
    return solver_files(Path(folders.find("--solver", solver)), ours) if solver else {}


def _require_free(folder: Path, names: Iterable[str]) -> None:
    if not next(path for path in (folder, *folder.parents) if os.path.lexists(path)).is_dir():
        raise InputError(f"{folder} cannot be a folder: a file is in the way.")
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder} already has {', '.join(taken)}, so nothing was written. Name a new folder."
        )


def _write(folder: Path, names: Iterable[str], **values: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        with (folder / name).open("x", encoding="utf-8", errors="replace") as file:
            file.write(render(f"scaffold/{name}.jinja", **values))


def _copy(copies: dict[str, Path], folder: Path) -> None:
    for name, source in copies.items():
        (folder / "solver" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / "solver" / name)
