"""A run for notebooks and for other libraries."""

from typing import TYPE_CHECKING, Any

from aide_tree.render import render
from aide_tree.tree import Journal
from aide_tree.views import facts
from aide_tree.views.data import in_order, result_of
from aide_tree.views.page import page
from aide_tree.views.text import line

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

_COLUMNS = (
    "parents operator by_model status score margin gain beyond_noise weight "
    "seconds finished tokens cost plan error code"
)


def to_dataframe(journal: Journal) -> "pd.DataFrame":
    import pandas as pd

    rows = _rows(journal)
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="id"), _COLUMNS.split())
    return table.astype(dict.fromkeys(("score", "margin", "gain", "cost"), float))


def to_networkx(journal: Journal) -> "nx.DiGraph[str]":
    import networkx as nx

    task, best = journal.task, journal.tree.best
    graph: nx.DiGraph[str] = nx.DiGraph(goal=task.goal, metric=task.metric, maximize=task.maximize)
    graph.graph |= {"best": best.id} if best else {}
    for key, row in _rows(journal).items():
        parents = row.pop("parents")
        # File formats such as GraphML have no null.
        graph.add_node(key, **{name: value for name, value in row.items() if value is not None})
        graph.add_edges_from(((parent, key) for parent in parents), operator=row["operator"])
    return graph


def notebook_html(journal: Journal) -> str:
    """The figures, which show anywhere, and then the page, which needs a notebook that runs scripts."""
    task = journal.task
    doubt = [facts.Fact("Scores", f"unverified: {task.unverified}")] * bool(task.unverified)
    shown = [*facts.about_task(task), *facts.about_result(journal), *doubt, *facts.about_effort(journal)]
    rows = [("Goal", line(task.goal)), *((fact.label, line(fact.text)) for fact in shown)]
    return render("notebook.html", rows=rows, page=page(journal))


def _rows(journal: Journal) -> dict[str, dict[str, Any]]:
    ensemble = result_of(journal).ensemble
    return {
        node.id: {
            "parents": node.parents,
            "operator": node.operator,
            "by_model": node.by_model,
            "status": node.status,
            "score": node.value,
            "margin": node.score and node.score.margin,
            "gain": node.gain and node.gain.amount,
            "beyond_noise": bool(node.gain and node.gain.beyond_noise),
            "weight": ensemble.weights.get(node.id, 0.0) if ensemble else 0.0,
            "seconds": node.seconds,
            "finished": node.finished,
            "tokens": node.usage.input_tokens + node.usage.output_tokens,
            "cost": node.usage.cost,
            "plan": node.plan,
            "error": node.error,
            "code": node.code,
        }
        for node in in_order(journal.tree)
    }
