"""Setting up a problem: `aide new problem`, `aide check` and the verdict of `--smoke`."""

import shlex
from pathlib import Path
from typing import Any

from aide_tree.cli.findings import print_findings
from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.experiment import Experiment, checking, scaffolding, smoke
from aide_tree.experiment.blocking import block_on
from aide_tree.llm import LimitReached, ModelError
from aide_tree.tree import Journal
from aide_tree.views import facts
from aide_tree.views.console import open_console, say
from aide_tree.views.text import line


def check(config: Config) -> int:
    passed = print_findings(f"Checked {config.problem or config.kind}", block_on(checking.check(config)))
    if passed and config.problem:
        _tell(f"Next: aide problem={shlex.quote(config.problem)} --smoke")
    return int(not passed)


def smoke_test(config: Config, settings: dict[str, Any], started: float) -> int:
    if config.kind != "heuristic":
        raise InputError("--smoke tries a problem, as in: aide problem=example_tasks/bin_packing --smoke")
    experiment = Experiment(**smoke.SETTINGS | settings)
    experiment.run(started=started)
    assert experiment.journal
    print()
    passed = print_findings("Smoke test", list(smoke.verdict(experiment.journal)))
    _tell(
        "Healthy. For a full search, leave out --smoke."
        if passed
        else "Not healthy. Fix this before a full search."
    )
    return int(not passed)


def new(typed: str, description: str | None, solver: str | None, config: Config) -> int:
    folder, word = Path(typed).expanduser(), shlex.quote(typed)
    if description is None:
        _tell(f"Wrote {', '.join(scaffolding.scaffold(folder, solver, config))} in {typed}.")
        _tell(f"Put your problem in prob.py, as AGENTS.md describes. Then: aide check {word}")
        return 0
    journal = Journal()

    async def follow() -> bool:
        passed, tries = False, 0
        try:
            async for findings in scaffolding.describe(folder, description, solver, config, journal):
                passed = print_findings(f"Try {(tries := tries + 1)} of {scaffolding.TRIES}", findings)
        except ModelError as error:
            # Its own words advise resuming, and there is no run to resume.
            spent = isinstance(error, LimitReached) and error.reason == "cost_limit"
            why = (
                f"Another call could pass agent.cost_limit={config.agent.cost_limit:g}."
                if spent
                else str(error)
            )
            if not tries:
                raise InputError(why) from None
            _tell(why)
        return passed

    try:
        passed = block_on(follow())
    finally:
        if journal.usage.calls:
            _tell(f"Spent: {facts.spent(journal.usage, config.agent.cost_limit).text}")
    if passed:
        _tell(f"Wrote {folder / 'prob.py'}. Read it to see that it measures what you meant.")
        _tell(f"Next: aide problem={word} --smoke")
    elif (folder / "prob.py").exists():
        _tell(
            f"The last try is in {folder / 'prob.py'}, and fails as above. Mend it, then: aide check {word}"
        )
    else:
        _tell("The model wrote no problem. Name another with agent.code.model.")
    return int(not passed)


def _tell(text: str) -> None:
    say(open_console(), line(text, 1000))
