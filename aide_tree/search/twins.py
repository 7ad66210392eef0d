"""Recognising a program that has been proposed before."""

import ast
import hashlib

from aide_tree.llm.scripts import parse
from aide_tree.search.budget import OUTSIDE
from aide_tree.tree import Files, Tree


class Twins:
    def __init__(self, tree: Tree, only_run: bool) -> None:
        """`only_run` if candidates are run and never read, so that comments and layout cannot count."""
        self._only_run = only_run
        # What was wrong outside a program may have been put right before this start.
        stored = (node for node in tree.nodes.values() if not (node.same_as or OUTSIDE.search(node.error)))
        self._first = {node.essence or self.essence(node.files): node.id for node in stored}

    def first_with(self, essence: str, node_id: str) -> str:
        """The id of the first node with this program, which is `node_id` if it is new."""
        return self._first.setdefault(essence, node_id)

    def essence(self, files: Files) -> str:
        parts = []
        for path, text in sorted(files.items()):
            tree = parse(text) if self._only_run and path.endswith(".py") else None
            try:
                parts.append((path, ast.dump(tree) if tree else text))
            except RecursionError:
                parts.append((path, text))
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
