"""`tree_plot.html`. The browser lays out the tree and highlights code, so rewriting the page stays cheap."""

from typing import Any

from aide_tree.render import clip, render
from aide_tree.tree import Journal, Node, TaskInfo
from aide_tree.views import facts
from aide_tree.views.data import in_order, result_of
from aide_tree.views.facts import Fact
from aide_tree.views.text import duration, line, number, plain


def page(journal: Journal) -> str:
    task, best, weights = journal.task, journal.tree.best, dict(facts.members(journal))
    return render(
        "page/page.html",
        title=line(task.goal, 160),
        goal=plain(clip(task.goal, 20_000)).strip(),
        task=task,
        about=facts.about_task(task),
        figures=facts.about_result(journal) + facts.about_effort(journal),
        stopped=facts.why_stopped(journal),
        notes=[*task.notes, *result_of(journal).notes],
        run={
            "maximize": task.maximize,
            "best": best and best.id,
            "nodes": [_node(node, task, weights.get(node.id)) for node in in_order(journal.tree)],
        },
    )


def _node(node: Node, task: TaskInfo, weight: float | None) -> dict[str, Any]:
    score = node.score
    figures = [
        score and facts.scored(task.metric, score, task),
        node.gain and facts.gained(node.gain),
        weight and Fact("In ensemble", f"{weight:.0%}"),
    ]
    spent = f", model {facts.spent(node.usage).text}" if node.usage.calls else ""
    return {
        "id": node.id,
        "parents": node.parents,
        "operator": node.operator,
        "status": node.status,
        "sameAs": node.same_as,
        "score": node.value,
        "label": number(score.value) if score else node.status,
        "figures": [figure for figure in figures if figure],
        "effort": f"ran {duration(node.seconds)}{spent}",
        "parts": [(name, number(value)) for name, value in score.parts.items()] if score else [],
        "plan": node.plan,
        "error": node.error,
        "files": list(node.files.items()),
        "output": node.output,
    }
