"""The views that are files in the run's folder."""

from aide_tree.files import write_whole
from aide_tree.tree import Journal
from aide_tree.views.page import page
from aide_tree.views.report import markdown_report
from aide_tree.views.table import table


def write_views(journal: Journal, report: bool) -> None:
    """Write `tree_plot.html`, `results.tsv` and, if `report`, `report.md`. Safe at any point in a run."""
    assert journal.folder, "the journal is not kept in a folder"
    write_whole(journal.folder / "tree_plot.html", page(journal))
    write_whole(journal.folder / "results.tsv", table(journal))
    if report:
        write_whole(journal.folder / "report.md", markdown_report(journal))
