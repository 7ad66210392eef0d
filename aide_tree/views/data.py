"""A run as plain data, for programs."""

import math
from dataclasses import asdict
from typing import Any

from aide_tree.tree import Journal, Node, Result, Score, Tree


def summary(journal: Journal) -> dict[str, Any]:
    """What `aide show --json` prints. Each interval is a 95% one: [low, high], or None."""
    task, best, result = journal.task, journal.tree.best, result_of(journal)
    ensemble, stop = result.ensemble, journal.ending and journal.ending.stop
    return {
        "goal": task.goal,
        "metric": task.metric,
        "maximize": task.maximize,
        "validation": task.validation,
        "baseline": task.baseline,
        "verified": not task.unverified,
        "unverified": task.unverified or None,
        "best": best and best.id,
        "valid_metric": best and best.value,
        "valid_interval": interval(best.score if best else None, task.perfect),
        "ensemble_metric": ensemble and ensemble.score.value,
        "ensemble_interval": interval(ensemble.score if ensemble else None, task.perfect),
        "ensemble_weights": ensemble and dict(ensemble.weights),
        "sealed_metric": result.sealed and result.sealed.value,
        "sealed_interval": interval(result.sealed, task.perfect),
        "submission_sha": next(reversed(journal.submissions), None),
        "stop_reason": stop and stop.reason,
        "stop_detail": stop and stop.detail,
        "notes": [*task.notes, *result.notes],
        "usage": asdict(journal.usage),
        "seconds": journal.seconds,
        "nodes": [_node(node, task.perfect) for node in in_order(journal.tree)],
    }


def in_order(tree: Tree) -> list[Node]:
    """The finished nodes in the order they were begun, which puts parents before children."""
    return sorted(tree.nodes.values(), key=lambda node: int(node.id))


def result_of(journal: Journal) -> Result:
    return journal.ending.result if journal.ending else Result()


def interval(score: Score | None, perfect: float | None = None) -> list[float] | None:
    if score is None or not (
        margin := score.margin
    ):  # With no spread at all, as with no errors, it is unknown.
        return None
    ends = [score.value - margin, score.value + margin]
    if perfect is not None:
        ends = [min(end, perfect) if score.value <= perfect else max(end, perfect) for end in ends]
    return ends if all(map(math.isfinite, ends)) else None


def _node(node: Node, perfect: float | None) -> dict[str, Any]:
    return {
        "id": node.id,
        "parents": list(node.parents),
        "operator": node.operator,
        "by_model": node.by_model,
        "status": node.status,
        "score": node.value,
        "interval": interval(node.score, perfect),
        "gain": node.gain and {**asdict(node.gain), "beyond_noise": node.gain.beyond_noise},
        "same_as": node.same_as,
        "hint": node.hint,
        "plan": node.plan,
        "error": node.error,
        "seconds": node.seconds,
        "usage": asdict(node.usage),
        "sha": node.sha,
        "code": node.code,
    }
