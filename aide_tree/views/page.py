"""`tree_plot.html`: the viewer, then updates, each of which holds some nodes and the state of the run.

The browser lays out the tree and compares scripts, so a node is written once and never touched again.
"""

import json
import time
from collections import deque
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from aide_tree.files import write_whole
from aide_tree.render import clip, render
from aide_tree.tree import Journal, Move, Node, TaskInfo
from aide_tree.views import facts, panel
from aide_tree.views.data import interval, result_of
from aide_tree.views.text import duration, line, number, plain

NEWS = ".tree_plot.js"  # A page opened from a disk may not read files, but it may load scripts.


def page(journal: Journal) -> str:
    """The run as it stands. This page asks for nothing more, so it can be shown anywhere."""
    return _whole(journal, live=False)


class LivePage:
    """A page that grows with its run, and the short file of news from which open copies keep up."""

    def __init__(self, journal: Journal, path: Path) -> None:
        self._journal, self._path, self._written = journal, path, 0
        self._recent: deque[str] = deque(maxlen=32)  # A copy that has missed more reads the page again.

    def write(self) -> None:
        write_whole(self._path, _whole(self._journal, live=not self._journal.ending))
        self._written = len(self._journal.tree.nodes)
        self._recent.clear()
        self._announce()

    def append(self) -> None:
        journal, nodes = self._journal, self._journal.tree.nodes.values()
        new = _encoded(islice(reversed(nodes), len(nodes) - self._written), journal.task)[::-1]
        with self._path.open("a", encoding="utf-8") as file:
            file.write(_element(_update(journal, new)))
        self._written = len(nodes)
        self._recent.extend(new)
        self._announce()

    def _announce(self) -> None:
        news = _update(self._journal, list(self._recent))
        write_whole(self._path.with_name(NEWS), f"aide.hear({news}, {time.time():.0f});\n")


def _whole(journal: Journal, live: bool) -> str:
    task = journal.task
    viewer = render(
        "page/page.html",
        title=line(task.goal, 160),
        goal=plain(clip(task.goal, 20_000)).strip(),
        task=task,
        about=[(fact.label, plain(fact.text)) for fact in facts.about_task(task)],
        panel_titles=panel.titles(task),
        panel_legend=panel.legend(task),
        unverified=plain(task.unverified),
        notes=[plain(note) for note in task.notes],
        settings={
            "metric": task.metric,
            "maximize": task.maximize,
            "baseline": task.baseline,
            "news": NEWS if live else None,
        },
    )
    return viewer + _element(_update(journal, _encoded(journal.tree.nodes.values(), task)))


def _element(update: str) -> str:
    return f'<script type="application/json" class="update">{update}</script>\n'


def _update(journal: Journal, last_nodes: list[str]) -> str:
    tree, ending = journal.tree, journal.ending
    spent = [facts.spent(journal.usage)] if journal.usage.calls else []
    state = {
        "count": len(tree.nodes),
        "seconds": journal.seconds,
        "ended": bool(ending),
        "stopped": facts.why_stopped(journal),
        "best": tree.best and tree.best.id,
        "scores": facts.about_result(journal),
        "effort": [
            facts.Fact("Time", duration(journal.seconds)),
            *spent,
            *(facts.about_hashes(journal) if ending else ()),
        ],
        "trust": facts.trust(journal) if ending else "",
        "notes": result_of(journal).notes,
        "members": facts.members(journal),
        "generators": panel.rows(journal),
        "moves": [] if ending else [_step(move) for move in tree.pending.values()],
    }
    return f'{{"state":{_json(state)},"nodes":[{",".join(last_nodes)}]}}'


def _encoded(nodes: Iterable[Node], task: TaskInfo) -> list[str]:
    return [_json(_node(node, task)) for node in nodes]


def _json(value: object) -> str:
    """With no "<" in it, no text can close the element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _step(step: Node | Move) -> dict[str, Any]:
    return {
        "id": step.id,
        "parents": step.parents,
        "operator": step.operator,
        "hint": step.hint,
        "byModel": step.by_model,
    }


def _node(node: Node, task: TaskInfo) -> dict[str, Any]:
    score, gain, usage = node.score, node.gain, node.usage
    return _step(node) | {
        "status": node.status,
        "sameAs": node.same_as,
        "score": node.value,
        "interval": interval(score, task.perfect),
        "label": number(score.value) if score else node.status,
        "scored": score and facts.scored(task.metric, score, task),
        "gain": gain and [gain.amount, gain.margin, gain.beyond_noise],
        "gained": gain and facts.gained(gain),
        "parts": [(name, value, number(value)) for name, value in score.parts.items()] if score else [],
        "seconds": node.seconds,
        "finished": node.finished,
        "tokens": [usage.input_tokens, usage.cached_tokens, usage.output_tokens] if usage.calls else None,
        "cost": usage.cost,
        "sha": node.sha[:12] if node.files else "",
        "plan": node.plan,
        "error": node.error,
        "files": list(node.files.items()),
        "output": node.output,
    }
