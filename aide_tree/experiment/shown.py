"""What an experiment and its solution both offer for a closer look."""

from typing import TYPE_CHECKING

from aide_tree.errors import InputError
from aide_tree.tree import Journal
from aide_tree.views import export

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


class Shown:
    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each node, by its id."""
        return export.to_dataframe(self._begun())

    def to_networkx(self) -> "nx.DiGraph[str]":
        """The nodes with their figures, and an edge from each parent to its child."""
        return export.to_networkx(self._begun())

    def _repr_html_(self) -> str | None:
        journal = self._shown()
        return export.notebook_html(journal) if journal else None

    def _shown(self) -> Journal | None:
        raise NotImplementedError

    def _begun(self) -> Journal:
        if (journal := self._shown()) is None:
            raise InputError("There are no nodes yet. Call run() first.")
        return journal
