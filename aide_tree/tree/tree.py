"""The state of a search, indexed so that a policy's questions cost the same at any size."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from aide_tree.tree.node import SEED, Move, Node


class Tree:
    def __init__(self, maximize: bool) -> None:
        self.maximize = maximize
        self.nodes: dict[str, Node] = {}  # In the order they finished.
        self.moves: dict[str, Move] = {}  # In the order they began, finished or not.
        self.pending: dict[str, Move] = {}  # Begun and not finished.
        self.ranked: list[Node] = []  # Distinct working nodes, best first. The earlier wins a tie.
        self.leaders: list[Node] = []  # The same, but only the best of each program's tuned variants.
        self.begun: Counter[str] = Counter()  # Moves by operator.
        self.roots: list[Move] = []  # The moves with no parent.
        self.next_id = 1
        self.last_gain: Node | None = None  # The latest best that beat the one before it beyond noise,
        self.since_gain: Counter[bool] = Counter()  # and the nodes since, by whether a model wrote them.
        self._children: defaultdict[str, list[str]] = defaultdict(list)
        self._untuned: dict[str, str] = {}  # For each node, the one that it is a variant of.
        self._leader_of: dict[str, Node] = {}
        self._buggy_leaves: dict[str, tuple[Node, int, str | None]] = {}

    @property
    def best(self) -> Node | None:
        return self.ranked[0] if self.ranked else None

    @property
    def drafts(self) -> int:
        """Those begun. A seed stands for one."""
        return self.begun["draft"] + self.begun[SEED]

    def children(self, node: Node) -> list[Move]:
        """The moves made from a node, those in flight included."""
        return [self.moves[child] for child in self._children.get(node.id, ())]

    def lineage(self, node: Node) -> Iterator[Node]:
        """The node, then its first parent, and so on up to a root."""
        yield node
        while node.parents:
            node = self.nodes[node.parents[0]]
            yield node

    def untuned(self, node: Node) -> Node:
        """The node whose constants were tuned to get this one, or else itself."""
        return self.nodes[self._untuned[node.id]]

    def fixable(self, max_depth: int, of: Iterable[Node] | None = None) -> list[Node]:
        """Failed seeds and steps that no move has taken up, after fewer than `max_depth` fixes in a row.

        `of` leaves out the broken changes to any working program but these and their tuned variants.
        """
        bases = self._untuned if of is None else {self._untuned[node.id] for node in of}
        leaves = self._buggy_leaves.values()
        return [node for node, fixes, base in leaves if fixes < max_depth and (base in bases or not base)]

    def begin(self, move: Move) -> None:
        """A move with the id of one in flight takes its place."""
        if move.id in self.pending:
            self.withdraw(move.id)
        self.moves[move.id] = self.pending[move.id] = move
        self.begun[move.operator] += 1
        self.next_id = max(self.next_id, int(move.id) + 1)
        self.roots += [move] * (not move.parents)
        for parent in move.parents:
            self._children[parent].append(move.id)
            self._buggy_leaves.pop(parent, None)

    def withdraw(self, node_id: str) -> None:
        """The move leads to no node. Its id stays taken."""
        move = self.pending.pop(node_id)
        self.begun[move.operator] -= 1
        self.roots = [root for root in self.roots if root is not move]
        for parent in move.parents:
            self._children[parent].remove(node_id)

    def add(self, node: Node) -> None:
        self.pending.pop(node.id, None)
        self.nodes[node.id] = node
        self._untuned[node.id] = self._untuned[node.parents[0]] if node.operator == "tune" else node.id
        if node.status == "ok" and not node.same_as:
            bisect.insort(self.ranked, node, key=self._loss)
            self._contend(node)
        elif node.status == "buggy" and (node.by_model or node.operator == SEED) and node.files:
            fixes = next(count for count, up in enumerate(self.lineage(node)) if up.operator != "debug")
            base = next((self._untuned[up.id] for up in self.lineage(node) if up.score), None)
            self._buggy_leaves[node.id] = node, fixes, base
        self.since_gain[node.by_model] += node.operator != SEED
        if node is self.best and self._is_real_gain(node):
            self.last_gain, self.since_gain = node, Counter()

    def _is_real_gain(self, best: Node) -> bool:
        """Against the last real one, so that small gains add up. Without samples, noise cannot be told."""
        if not (self.last_gain and self.last_gain.score and best.score):
            return True
        gain = best.score.gain_over(self.last_gain.score, self.maximize)
        return gain.margin is None or gain.beyond_noise

    def _contend(self, node: Node) -> None:
        leader = self._leader_of.get(self._untuned[node.id])
        if leader and self._loss(leader) <= self._loss(node):
            return
        if leader:
            self.leaders = [other for other in self.leaders if other is not leader]
        self._leader_of[self._untuned[node.id]] = node
        bisect.insort(self.leaders, node, key=self._loss)

    def _loss(self, node: Node) -> float:
        assert node.value is not None
        return -node.value if self.maximize else node.value
