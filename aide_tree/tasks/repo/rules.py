"""What an experiment may change, and what it must gain to be kept."""

import math
import statistics
from collections.abc import Sequence

from aide_tree.config import RepoConfig
from aide_tree.errors import some
from aide_tree.tree import Evaluation, Files, Score


def broken(rules: RepoConfig, files: Files, original: Files, parents: Sequence[Files]) -> str:
    """The rule that the files break, if any. No path but the original ones passes, so no `..` and no link."""
    if forbidden := [name for name in files if name not in original]:
        return f"{some(forbidden)} may not be changed or created. Edit only {some(original, 20)}."
    if missing := [name for name in original if name not in files]:
        return f"{some(missing)} may not be removed."
    changed = min(([name for name in files if files[name] != parent[name]] for parent in parents), key=len)
    if len(changed) > rules.max_files:
        return (
            f"It changes {len(changed)} files ({some(changed)}). Change at most {rules.max_files} at a time."
        )
    for name, text in files.items():
        # A file that was over the cap to begin with may stay as long as it was.
        if (lines := len(text.splitlines())) > (
            cap := max(rules.max_lines, len(original[name].splitlines()))
        ):
            return f"{name} would have {lines:,} lines. Keep it to {cap:,}."
    return ""


def lines(files: Files) -> int:
    return sum(len(text.splitlines()) for text in files.values())


def average(runs: Sequence[Evaluation]) -> Evaluation:
    """Of runs that all worked. The score has samples only if they differ."""
    scores = [run.score for run in runs if run.score]
    if not scores:
        return runs[-1]
    values = [score.value for score in scores]
    parts = {
        name: statistics.mean(score.parts[name] for score in scores if name in score.parts)
        for name in scores[-1].parts
    }
    score = Score(statistics.mean(values), values if len(set(values)) > 1 else (), parts)
    return Evaluation("ok", score, runs[-1].output, "", sum(run.seconds for run in runs))


def noise(baseline: Score, old: Score, new: Score) -> float:
    """The difference between two scores that chance exceeds, in one direction, one time in forty."""
    if not (groups := {tuple(score.samples) for score in (baseline, old, new) if score.samples}):
        return 0
    # A time or a rate is noisy in proportion to its size, so a distant baseline says little.
    is_size = baseline.samples and baseline.value > 3 * statistics.stdev(baseline.samples)
    if is_size and min(old.value, new.value) > 0 and not 0.5 <= old.value / baseline.value <= 2:
        near = [score for score in (old, new) if score.samples] or [baseline]
        groups = {tuple(one * max(1, old.value / score.value) for one in score.samples) for score in near}
    freedom = sum(len(group) - 1 for group in groups)
    variance = sum(statistics.variance(group) * (len(group) - 1) for group in groups) / freedom
    t = 1.96 + 2.4 / freedom + 4.3 / freedom**2  # Student's, as in Score.margin.
    return t * math.sqrt(variance * sum(1 / (len(score.samples) or 1) for score in (old, new)))
