"""The state of a search, indexed so that a policy's questions cost the same at any size."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator

from aide_tree.tree.node import Move, Node


class Tree:
    def __init__(self, maximize: bool) -> None:
        self.maximize = maximize
        self.nodes: dict[str, Node] = {}  # In the order they finished.
        self.moves: dict[str, Move] = {}  # In the order they began, finished or not.
        self.pending: dict[str, Move] = {}  # Begun and not finished.
        self.ranked: list[Node] = []  # Distinct working nodes, best first. The earlier wins a tie.
        self.buggy_leaves: dict[str, Node] = {}  # Model-written failures that no move has taken up.
        self.begun: Counter[str] = Counter()  # Moves by operator.
        self._children: defaultdict[str, list[str]] = defaultdict(list)

    @property
    def best(self) -> Node | None:
        return self.ranked[0] if self.ranked else None

    def children(self, node: Node) -> list[Move]:
        """The moves made from a node, those in flight included."""
        return [self.moves[child] for child in self._children.get(node.id, ())]

    def lineage(self, node: Node) -> Iterator[Node]:
        """The node, then its first parent, and so on up to a root."""
        yield node
        while node.parents:
            node = self.nodes[node.parents[0]]
            yield node

    def debug_depth(self, node: Node) -> int:
        """How many fixes in a row led to this node."""
        return next(depth for depth, up in enumerate(self.lineage(node)) if up.operator != "debug")

    def begin(self, move: Move) -> None:
        self.moves[move.id] = self.pending[move.id] = move
        self.begun[move.operator] += 1
        for parent in move.parents:
            self._children[parent].append(move.id)
            self.buggy_leaves.pop(parent, None)

    def add(self, node: Node) -> None:
        self.pending.pop(node.id, None)
        self.nodes[node.id] = node
        if node.status == "ok" and not node.same_as:
            bisect.insort(self.ranked, node, key=self._loss)
        elif node.status == "buggy" and node.by_model and node.files:
            self.buggy_leaves[node.id] = node

    def _loss(self, node: Node) -> float:
        assert node.value is not None
        return -node.value if self.maximize else node.value
