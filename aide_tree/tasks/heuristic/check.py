"""Whether a problem is fit to search, found out with no model."""

import asyncio
import math
from pathlib import Path
from typing import NamedTuple

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.interpreter import Machine, Runner
from aide_tree.tasks.heuristic.scorer import BrokenProblem, Scorer, where
from aide_tree.tasks.heuristic.variants import degraded
from aide_tree.tree import Evaluation

VARIANTS = 24
SLOWEST = 60  # Seconds for the template, whatever the timeout.
HEADROOM = 3  # How many times slower than the template a candidate must be allowed to be.
_FASTER = "Use fewer or smaller instances, build them in __init__, or raise the problem's timeout."


class Finding(NamedTuple):
    name: str  # One of: loads, scores, repeats, discriminates, speed, held out.
    ok: bool
    text: str  # What was found. A failure may go on for a few lines, with the end of its traceback.
    fix: str = ""


async def check(config: Config, runner: Runner, machine: Machine, workspace: Path) -> list[Finding]:
    """A check that depends on one that failed is left out."""
    scorer, again = Scorer(config, runner, workspace), Scorer(config, runner, workspace)
    try:
        await scorer.build()
        await again.build()
    except InputError as problem:
        fix = "prob.py must define one subclass of aide_tree.BaseProblem that can be made with no arguments."
        output = problem.output if isinstance(problem, BrokenProblem) else ""
        return [Finding("loads", False, f"{problem}{_tail(output)}", f"Mend that. {fix}")]
    findings = [Finding("loads", True, f"Candidates must define {scorer.entry}.")]

    first = await scorer.score(scorer.template, "the template")
    if not first.score:
        return [*findings, _failure("scores", "The template does not score", first)]
    findings.append(Finding("scores", True, f"The template scores {first.score.value:.6g}."))
    repeats = await asyncio.gather(
        *(
            one.score(scorer.template, "the template", seed=seed)
            for seed, one in enumerate([scorer, again], 1)
        )
    )
    findings.append(_repeats(first, *repeats))
    if findings[-1].ok:
        findings.append(await _discriminates(scorer, first, machine.workers))
    findings.append(_speed(min(run.seconds for run in (first, *repeats) if run.score), scorer, machine))
    if scorer.held_out_timeout:
        findings.append(_held_out(first, await scorer.score_held_out(scorer.template, math.inf)))
    return findings


def _failure(name: str, what: str, run: Evaluation) -> Finding:
    text = f"{what}{where(run.output)}: {run.error.rstrip('.')}.{_tail(run.output)}"
    if run.error.startswith("Timed out"):
        return Finding(name, False, text, _FASTER)
    if run.error.startswith("The evaluator returned"):
        fix = "Return one finite float for the template. Let exceptions rise, so that their cause is shown."
        return Finding(name, False, text, fix)
    return Finding(name, False, text, "Mend the template or evaluate_program, where the traceback ends.")


def _repeats(first: Evaluation, second: Evaluation, rebuilt: Evaluation) -> Finding:
    if failed := next((run for run in (second, rebuilt) if not run.score), None):
        return _failure("repeats", "The template scored once and then failed", failed)
    if not _same(first, second):
        text = f"The template scored {_value(first)!r} and then {_value(second)!r}: the score is noisy."
        fix = "Seed every random source in evaluate_program, np.random and random too, and score no timings."
        return Finding("repeats", False, text, fix)
    if not _same(first, rebuilt):
        text = (
            f"The template scored {_value(first)!r}, and {_value(rebuilt)!r} once the problem was made anew."
        )
        return Finding("repeats", False, text, "Build the instances from a fixed seed.")
    return Finding("repeats", True, "It scored the same three times.")


async def _discriminates(scorer: Scorer, first: Evaluation, workers: int) -> Finding:
    variants, alike = degraded(scorer.template, VARIANTS), 0
    timeout = min(scorer.timeout, 2 + HEADROOM * first.seconds)  # Damage can make a loop endless.
    for start in range(0, len(variants), workers):
        batch = variants[start : start + workers]
        runs = await asyncio.gather(*(scorer.score(code, "a variant", timeout=timeout) for _, code in batch))
        for (change, _), run in zip(batch, runs, strict=True):
            if run.score and not _same(first, run):
                return Finding("discriminates", True, f"With {change} it scores {_value(run):.6g}.")
            alike += bool(run.score)
    if not variants:
        fix = "Give the template a body that works, however plainly."
        return Finding("discriminates", False, "The template has no result, number or operator to vary.", fix)
    if not alike:
        text = f"The evaluator rejected all {len(variants)} damaged variants, so none could be ranked."
        return Finding("discriminates", True, text)
    text = f"All {alike} damaged variants that ran scored {_value(first):.6g}, as the template does."
    fix = "Make the score depend on what callable_func returns, on instances hard enough for that to matter."
    return Finding("discriminates", False, text, fix)


def _speed(seconds: float, scorer: Scorer, machine: Machine) -> Finding:
    text = f"One evaluation takes {seconds:.3g} s"
    if seconds > SLOWEST:
        fix = f"Use fewer or smaller instances, to get under {SLOWEST} s."
        return Finding("speed", False, f"{text}, so a search would try few programs.", fix)
    if seconds * HEADROOM > scorer.timeout:
        text += f" of the {scorer.timeout:g} allowed, so a slightly slower program would time out."
        return Finding("speed", False, text, _FASTER)
    return Finding("speed", True, f"{text}: about {60 * machine.workers / seconds:,.0f} a minute here.")


def _held_out(first: Evaluation, sealed: Evaluation) -> Finding:
    if not sealed.score:
        return _failure("held out", "The template fails on the held-out instances", sealed)
    alike = " That is its usual score too: make sure that the instances differ." * _same(first, sealed)
    return Finding("held out", True, f"On the held-out instances it scores {_value(sealed):.6g}.{alike}")


def _value(run: Evaluation) -> float:
    assert run.score
    return run.score.value


def _same(one: Evaluation, other: Evaluation) -> bool:
    return math.isclose(_value(one), _value(other), rel_tol=1e-12)


def _tail(output: str) -> str:
    return "".join(f"\n{line[:200]}" for line in output.strip().splitlines()[-8:])
