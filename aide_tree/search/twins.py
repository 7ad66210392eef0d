"""Recognising a program that has been proposed before."""

import ast
import hashlib
import warnings
from functools import cached_property

from aide_tree.search.budget import OUTSIDE
from aide_tree.tree import Files, Tree


class Twins:
    def __init__(self, tree: Tree, only_run: bool) -> None:
        """`only_run` if candidates are run and never read, so that comments and layout cannot count."""
        self._only_run = only_run
        # What was wrong outside a program may have been put right before this start.
        self._stored = [
            node for node in tree.nodes.values() if not (node.same_as or OUTSIDE.search(node.error))
        ]

    def first_with(self, files: Files, node_id: str) -> str:
        """The id of the first node with this program, which is `node_id` if it is new."""
        return self._first.setdefault(_essence(files, self._only_run), node_id)

    @cached_property
    def _first(self) -> dict[bytes, str]:
        return {_essence(node.files, self._only_run): node.id for node in self._stored}


def _essence(files: Files, only_run: bool) -> bytes:
    parts = []
    for path, text in sorted(files.items()):
        try:
            with warnings.catch_warnings(action="ignore"):
                parts.append((path, ast.dump(ast.parse(text)) if only_run and path.endswith(".py") else text))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            parts.append((path, text))
    return hashlib.sha256(ascii(parts).encode()).digest()
