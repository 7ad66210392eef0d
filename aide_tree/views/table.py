"""`results.tsv`: one row for each node."""

import csv
import io

from aide_tree.tree import Journal
from aide_tree.views.data import in_order
from aide_tree.views.text import line

_COLUMNS = "id parents operator status score trust gain gain_margin same_as seconds tokens cost plan error"


def table(journal: Journal) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(_COLUMNS.split())
    trust = "unverified" if journal.task.unverified else "verified"
    for node in in_order(journal.tree):
        cells = (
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
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    cell = line(cell, 1000)
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
