"""The tree as lines of a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from rich.text import Text

from aide_tree.tree import Tree
from aide_tree.views.facts import gist, origin
from aide_tree.views.text import line, number

_MARKS = {"ok": ("●", "cyan"), "buggy": ("✗", "red"), "pruned": ("○", "yellow")}
_TOP = ""  # Stands for the parent of the roots.


def outline(tree: Tree, limit: int, hashes: bool = False) -> list[Text]:
    """At most `limit` nodes, one a line, each drawn under its nearest ancestor that is shown."""
    rows = [(prefix, tree.nodes[id]) for prefix, id in _branches(tree, _worth_showing(tree, limit))]
    labels = [number(node.score.value) if node.score else node.status for _, node in rows]
    origins = [line(origin(node), 24) for _, node in rows]
    tree_width = max((len(prefix + node.id) for prefix, node in rows), default=0)
    label_width, origin_width = (max(map(len, column), default=0) for column in (labels, origins))
    lines = []
    for (prefix, node), label, made in zip(rows, labels, origins, strict=True):
        mark, style = ("★", "bold green") if node is tree.best else _MARKS[node.status]
        lines.append(
            Text.assemble(
                (prefix, "dim"),
                (f"{mark} {node.id:<{tree_width - len(prefix)}}  {label:>{label_width}}", style),
                f"  {made:<{origin_width}}  ",
                (f"{node.sha[:8] if node.files else '':<10}" if hashes else "", "dim"),
                (line(gist(node)), "dim"),
            )
        )
    return lines


def _worth_showing(tree: Tree, limit: int) -> set[str]:
    """Take in turn from the best nodes, the newest, and the ancestors of the best."""
    lineage = tree.lineage(tree.best) if tree.best else ()
    sources = (islice(source, limit) for source in (tree.ranked, reversed(tree.nodes.values()), lineage))
    ids = dict.fromkeys(node.id for node in chain.from_iterable(zip_longest(*sources)) if node)
    return set(islice(ids, limit))


def _branches(tree: Tree, shown: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each node's id after the lines that lead to it.

    A node's largest branch goes on in the node's own column, as in `git log --graph`. A chain is then never
    indented, and no tree by more than the logarithm of its size.
    """
    children: defaultdict[str, list[str]] = defaultdict(list)
    sizes = dict.fromkeys([_TOP, *shown], 1)
    for id in sorted(shown, key=int, reverse=True):
        ancestors = islice(tree.lineage(tree.nodes[id]), 1, None)
        parent = next((node.id for node in ancestors if node.id in shown), _TOP)
        children[parent].append(id)
        sizes[parent] += sizes[id]
    stack = [(id, *(("├─", "│ ") if place else ("└─", "  "))) for place, id in enumerate(children[_TOP])]
    while stack:
        id, prefix, indent = stack.pop()
        yield prefix, id
        if below := children[id]:
            trunk = max(below, key=sizes.__getitem__)
            stack.append((trunk, indent, indent))
            stack.extend((child, indent + "├─", indent + "│ ") for child in below if child != trunk)
