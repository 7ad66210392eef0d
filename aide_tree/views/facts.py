"""What there is to say about a run, worded once for the terminal, the page and the report."""

import json
import shlex
import subprocess
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from aide_tree.tree import Gain, Journal, Move, Node, Score, TaskInfo, Tree, Usage
from aide_tree.views.data import interval, result_of
from aide_tree.views.text import count, dollars, duration, line, number

_STOPS = {
    "steps": "All steps were taken.",
    "time_limit": "The time limit was reached.",
    "exhausted": "There was nothing left to try.",
    "interrupted": "The run was interrupted.",
    "model_error": "The model could not be used.",
    "same_failure": "Every script failed in the same way.",
}
_FILES = {
    "best_solution.py": "the best single script",
    "best.patch": "all the kept changes",
    "submission.csv": "the predictions",
    "submission.jsonl": "predictions for the items",
    "submission/": "the files that those name",
    "scorer.py": "the metric, as a model wrote it",
    "ensemble/": "the members of the ensemble",
    "tree_plot.html": "every node, to explore in a browser",
    "report.md": "what helped and what failed",
}


class Fact(NamedTuple):
    label: str
    value: str
    detail: str = ""

    @property
    def text(self) -> str:
        return f"{self.value} ({self.detail})" if self.detail else self.value


class Effort(NamedTuple):
    steps: int
    seconds: float
    cost: float | None


def after_last_gain(journal: Journal) -> Effort:
    """What was spent after the last gain beyond noise; with no working node, all of it."""
    tree, nodes = journal.tree, list(journal.tree.nodes.values())
    useful = nodes[: len(nodes) - tree.since_gain.total()]
    steps = tree.since_gain[True] if any(node.by_model for node in nodes) else tree.since_gain[False]
    cost = journal.usage.cost and max(0, journal.usage.cost - sum(node.usage.cost or 0 for node in useful))
    return Effort(steps, journal.seconds - (tree.last_gain.finished if tree.last_gain else 0), cost)


def directives(journal: Journal) -> list[Node]:
    """The nodes before which a reviewer was asked. Each one's hint is its directive."""
    return [node for node in journal.tree.nodes.values() if f"{node.id}/review" in journal.replies]


def about_task(task: TaskInfo) -> list[Fact]:
    facts = [
        Fact("Metric", task.metric, f"{'higher' if task.maximize else 'lower'} is better"),
        Fact("Validation", task.validation),
    ]
    return [fact for fact in facts if fact.value]


def about_result(journal: Journal) -> list[Fact]:
    """The scores, best single node first. With no working node, the commonest error."""
    task, best, result = journal.task, journal.tree.best, result_of(journal)
    if best is None or best.score is None:
        errors = common_errors(journal.tree, 1)
        return [Fact("Best", "no working node")] + [
            Fact("Commonest error", error, count(times, "node")) for error, times in errors
        ]
    facts = [scored("Best", best.score, task, f"node {best.id}")]
    facts += [Fact("Baseline", number(value), name) for name, value in task.baseline.items()]
    if ensemble := result.ensemble:
        facts.append(scored("Ensemble", ensemble.score, task, count(len(ensemble.weights), "node")))
    if result.sealed:
        whose = "the ensemble" if ensemble else f"node {best.id}"
        facts.append(
            scored("Held out" if journal.config.get("problem") else "Sealed rows", result.sealed, task, whose)
        )
    return facts


def about_effort(journal: Journal) -> list[Fact]:
    facts = [
        Fact(
            "Nodes",
            f"{len(journal.tree.nodes):,}",
            tally(Counter(n.status for n in journal.tree.nodes.values())),
        ),
        Fact("Time", duration(journal.seconds)),
    ]
    return [*facts, spent(journal.usage)] if journal.usage.calls else facts


def about_hashes(journal: Journal) -> list[Fact]:
    """For --seed-from-sha, which a repository does not take."""
    if not journal.tree.best or repository(journal):
        return []
    latest = [f"submission {sha[:12]}" for sha in journal.submissions][-1:]
    return [Fact("Hash", journal.tree.best.sha[:12], ", ".join(latest))]


def about_last_gain(journal: Journal) -> list[Fact]:
    steps, seconds, cost = after_last_gain(journal)
    if not (journal.tree.last_gain and steps):
        return []
    since = ", ".join([count(steps, "step"), duration(seconds), *([dollars(cost)] if cost else [])])
    return [Fact("Last gain", f"node {journal.tree.last_gain.id}", f"then {since} with no real gain")]


def scored(label: str, score: Score, task: TaskInfo, whose: str = "") -> Fact:
    ends = interval(score, task.perfect)
    details = [whose, f"95% interval {number(ends[0])} to {number(ends[1])}" if ends else ""]
    return Fact(label, marked(score.value, task), ", ".join(filter(None, details)))


def marked(value: float, task: TaskInfo) -> str:
    return f"{number(value)} unverified" if task.unverified else number(value)


def gained(gain: Gain) -> Fact:
    if not gain.amount:
        return Fact("Gain", "no change")
    noise = "" if gain.margin is None else "beyond noise" if gain.beyond_noise else "within noise"
    return Fact("Gain", f"{abs(gain.amount):.3g} {'better' if gain.amount > 0 else 'worse'}", noise)


def spent(usage: Usage, limit: float | None = None) -> Fact:
    cost = (
        "price unknown"
        if usage.cost is None
        else dollars(usage.cost) + (f" of {dollars(limit)}" if limit else "")
    )
    tokens = count(usage.input_tokens + usage.output_tokens, "token")
    return Fact("Model", cost, f"{tokens} in {count(usage.calls, 'call')}")


def tally(statuses: Counter[str]) -> str:
    words = {"ok": "working", "buggy": "buggy", "pruned": "pruned"}
    return ", ".join(f"{statuses[status]:,} {word}" for status, word in words.items() if statuses[status])


def origin(step: Node | Move) -> str:
    """Such as "draft" or "crossover of 3+5"."""
    return f"{step.operator} of {'+'.join(step.parents)}" if step.parents else step.operator


def gist(node: Node) -> str:
    """The one thing worth knowing about a node beside its score."""
    return f"same as node {node.same_as}" if node.same_as else node.error or node.plan


def why_stopped(journal: Journal) -> str:
    if journal.ending is None:
        return "The run has not finished: it is still going, or it was killed."
    stop = journal.ending.stop
    return stop.detail or _STOPS.get(stop.reason, f"The search stopped: {stop.reason}.")


def members(journal: Journal) -> list[tuple[str, float]]:
    """The ensemble's node ids and weights, heaviest first."""
    ensemble = result_of(journal).ensemble
    return sorted(ensemble.weights.items(), key=lambda member: -member[1]) if ensemble else []


def common_errors(tree: Tree, limit: int) -> list[tuple[str, int]]:
    errors = Counter(node.error for node in tree.nodes.values() if node.status == "buggy" and node.error)
    return [(line(error), times) for error, times in errors.most_common(limit)]


def trust(journal: Journal) -> str:
    """How far to believe the result, in a sentence."""
    tried = len(journal.tree.ranked)
    if journal.task.unverified or not tried:
        return ""
    picked = f"The best of {tried:,} scores leans optimistic. " if tried > 1 else ""
    if result_of(journal).sealed:
        apart = "held-out instances" if journal.config.get("problem") else "sealed rows"
        return f"{picked}Quote the {apart}, which played no part in the search."
    return f"{picked}No data was kept apart from the search."


def repository(journal: Journal) -> str | None:
    """The path of the repository whose files were searched, if that is the kind of run."""
    path: str | None = journal.config.get("repo", {}).get("path")
    return path


def ways_to_adopt(journal: Journal) -> list[Fact]:
    """Commands that show the kept changes and bring them into the user's files, however the run ended."""
    path, folder = repository(journal), journal.folder
    if not (path and folder and (folder / "best.patch").exists()):
        return []
    git, ways = ["git", "-C", path], []
    # A folder that is no repository has no branch, and the user may have deleted it.
    with suppress(OSError, subprocess.CalledProcessError):
        branch = json.loads((folder / "repo.json").read_text())["origin"]["name"]
        subprocess.run(
            [*git, "show-ref", "--verify", f"refs/heads/{branch}"], check=True, capture_output=True
        )
        ways.append(Fact("To see the kept commits", shlex.join([*git, "log", "-p", f"HEAD..{branch}"])))
    patch = str(folder.absolute() / "best.patch")
    return [*ways, Fact("To apply the changes to your files", shlex.join([*git, "apply", patch]))]


def files(journal: Journal) -> dict[str, str]:
    """The outputs that are really there, and what each is."""
    folder = journal.folder
    return {name: what for name, what in _FILES.items() if folder and (folder / name).exists()}
