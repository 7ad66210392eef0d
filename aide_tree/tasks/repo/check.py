"""Whether a repository is fit to search, found out with no model."""

from pathlib import Path

from aide_tree.config import Config
from aide_tree.errors import InputError, some
from aide_tree.interpreter import Machine, Runner
from aide_tree.tasks.heuristic.check import Finding
from aide_tree.tasks.repo import rules
from aide_tree.tasks.repo.task import BrokenBaseline, RepoTask, load_repo
from aide_tree.tree import Score

_SANDBOX = (
    "Make the command work in the repository first. If it does, give it what the sandbox withholds: "
    "variables with repo.env, outside files with exec.read, the network with exec.network=true."
)


async def check(config: Config, runner: Runner, machine: Machine, workspace: Path) -> list[Finding]:
    """A check that depends on one that failed is left out."""
    try:
        task = await load_repo(config, runner, workspace)
    except BrokenBaseline as problem:
        tail = "".join(f"\n{line[:200]}" for line in problem.run.output.strip().splitlines()[-12:])
        return [Finding("scores", False, f"{problem.summary}{tail}", _SANDBOX)]
    except InputError as problem:
        return [Finding("loads", False, str(problem), "Mend that, and check again.")]
    files, score = task.checkout.files, task.baseline.score
    assert score
    parts = ", ".join(f"{name} {value:.6g}" for name, value in list(score.parts.items())[:12])
    return [
        Finding("loads", True, f"Editable: {some(files)}, {rules.lines(files):,} lines in all."),
        Finding("scores", True, f"The baseline scores {score.value:.6g}. It printed: {parts}."),
        _repeats(score, config.repo.repeats),
        await _discriminates(task, score),
    ]


def _repeats(score: Score, repeats: int) -> Finding:
    if not score.samples:
        text = (
            f"It scored the same {repeats} times."
            if repeats > 1
            else "Noise is not measured: repo.repeats=1."
        )
        return Finding("repeats", True, text)
    least = rules.noise(score, score, Score(0, [*score.samples][:repeats]))
    text = f"It scored {min(score.samples):.6g} to {max(score.samples):.6g} in {len(score.samples)} runs"
    return Finding("repeats", True, f"{text}, so a gain under about {least:.2g} will not be kept.")


async def _discriminates(task: RepoTask, baseline: Score) -> Finding:
    emptied = {name: "" if text else "?" for name, text in task.checkout.files.items()}
    run = await task.evaluator.run(emptied, "emptied files")
    if not run.score:
        return Finding(
            "discriminates", True, "With the editable files emptied it fails, so it does use them."
        )
    text = f"With the editable files emptied it scores {run.score.value:.6g}"
    if abs(run.score.value - baseline.value) > rules.noise(baseline, baseline, run.score):
        return Finding("discriminates", True, f"{text}.")
    fix = "Make the command read those files, by paths from the repository's root, and score what they do."
    return Finding("discriminates", False, f"{text}, which cannot be told from the baseline.", fix)
