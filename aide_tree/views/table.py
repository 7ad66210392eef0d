"""`results.tsv`: one row for each node."""

import csv
import io
from collections.abc import Iterator, Sequence

from aide_tree.tree import Journal, Tree
from aide_tree.views.data import in_order
from aide_tree.views.facts import repository
from aide_tree.views.text import line

_COLUMNS = "id parents operator status score trust gain gain_margin same_as seconds tokens cost plan error"
_EXPERIMENT_COLUMNS = "experiment_id decision old_score new_score file_modified description"


def table(journal: Journal, known: dict[object, str]) -> str:
    """A node's row never changes, so each is kept in `known` for the next time."""
    rows = _experiments(journal.tree) if repository(journal) else _nodes(journal)
    return "".join(known.get(cells[0]) or known.setdefault(cells[0], _row(cells)) for cells in rows)


def _row(cells: Sequence[object]) -> str:
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def _experiments(tree: Tree) -> Iterator[Sequence[object]]:
    """In the order they were judged, each against the best of its time."""
    yield _EXPERIMENT_COLUMNS.split()
    ranks = {node.id: rank for rank, node in enumerate(tree.ranked)}
    best = None
    for node in tree.nodes.values():
        is_kept = node.id in ranks and (best is None or ranks[node.id] < ranks[best.id])
        before = tree.nodes[node.parents[0]] if node.parents else next(iter(tree.nodes.values()))
        yield (
            node.id,
            "discard" if not is_kept else "keep" if best else "baseline",
            best and best.value,
            node.value,
            ", ".join(path for path, text in node.files.items() if text != before.files.get(path)),
            line(node.plan, 500) + (f" [{node.error}]" if node.error else ""),
        )
        best = node if is_kept else best


def _nodes(journal: Journal) -> Iterator[Sequence[object]]:
    yield _COLUMNS.split()
    trust = "unverified" if journal.task.unverified else "verified"
    for node in in_order(journal.tree):
        yield (
            node.id,
            " ".join(node.parents),
            node.operator,
            node.status,
            node.value,
            node.score and trust,
            node.gain and node.gain.amount,
            node.gain and node.gain.margin,
            node.same_as,
            round(node.seconds, 3),
            node.usage.input_tokens + node.usage.output_tokens,
            node.usage.cost,
            node.plan,
            node.error,
        )


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    cell = line(cell, 1000)
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
