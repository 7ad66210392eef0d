"""The result of `agent.mode=ag_generator`: each child's paired difference from the control, as text."""

import re

from aide_tree.tree import Journal, Node, TaskInfo
from aide_tree.views.facts import marked
from aide_tree.views.text import line

_NEW_COLUMNS = re.compile(r"New columns from the generator: (\d+)")  # Each child prints it as it exits.


def titles(task: TaskInfo) -> list[str]:
    return ["Node", "Generator", "New columns", line(task.metric), "Difference", "95% interval", "Verdict"]


def legend(task: TaskInfo) -> str:
    return (
        f"Each difference is child minus control on the same rows; {'above' if task.maximize else 'below'} "
        "zero is better. The intervals are not widened for making several comparisons."
    )


def rows(journal: Journal) -> list[list[str]]:
    """The control, then its children. Empty for any other kind of run."""
    tree, task = journal.tree, journal.task
    if not tree.begun["generator"] or (control := tree.nodes["1"]).value is None:
        return []
    moves = (move for move in tree.children(control) if move.operator == "generator")
    return [
        [control.id, "None (control)", "", marked(control.value, task), "", "", ""],
        *(_row(tree.nodes[move.id], task) for move in moves if move.id in tree.nodes),
    ]


def _row(node: Node, task: TaskInfo) -> list[str]:
    if node.value is None or node.gain is None:
        return [node.id, node.hint, "", "", "", "", f"failed: {line(node.error, 120)}"]
    gain, columns = node.gain, "".join(_NEW_COLUMNS.findall(node.output)[-1:])
    difference = gain.amount if task.maximize else -gain.amount
    ends = f"{difference - gain.margin:+.3g} to {difference + gain.margin:+.3g}" if gain.margin else ""
    if columns == "0":  # A difference can then come only from the order of the columns.
        verdict = "nothing to work on"
    elif not (gain.amount or gain.margin):
        verdict = "no change"
    elif not gain.margin:
        verdict = "noise unknown"
    else:
        verdict = "within noise" if not gain.beyond_noise else "better" if gain.amount > 0 else "worse"
    shown = f"{difference:+.3g}" if difference else "0"
    return [node.id, node.hint, columns, marked(node.value, task), shown, ends, verdict]
