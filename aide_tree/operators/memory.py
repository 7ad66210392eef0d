"""What a prompt recalls of the search. It comes from the tree, with no model call, in a fixed size."""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice, takewhile

from aide_tree.operators.subject import START
from aide_tree.tree import Node, Proposal, Tree

RECENT = 150  # How far back to look, so that a prompt costs the same in a tree of any size.
GIST_LENGTH = 220


def approaches(tree: Tree, count: int) -> list[str]:
    """The scripts that were written from scratch, the best first."""
    lines: dict[str, str] = {}
    for node in [*tree.leaders[:RECENT], *_recent(tree)]:
        if not (root := _origin(tree, tree.untuned(node))).parents and root.files:
            lines.setdefault(root.id, f"{gist(root)} [{_outcome(node)}]")
    return list(lines.values())[:count]


def siblings(tree: Tree, parent: Node, count: int) -> list[str]:
    """The changes last tried on this script or on the script that it was tuned from."""
    moves = {move.id: move for node in (tree.untuned(parent), parent) for move in tree.children(node)}
    tried = [tree.nodes[key] for key, move in moves.items() if move.by_model and key in tree.nodes]
    return [f"{gist(node)} [{_outcome(node)}]" for node in tried[::-1][:count] if node.files]


def lessons(tree: Tree, count: int, known: list[str]) -> list[str]:
    """The changes whose effect stood out from noise, the largest first, and failures that recur."""
    recent = [node for node in _recent(tree) if node.by_model and node.files]
    clear = [(node.gain.amount, node) for node in recent if node.gain and node.gain.beyond_noise]
    clear.sort(key=lambda pair: -pair[0])
    helped = [f"Helped: {intent(tree, node)} [{_outcome(node)}]" for amount, node in clear if amount > 0]
    losers = [node for amount, node in clear[::-1] if amount < 0] + [
        n for n in recent if n.status == "pruned"
    ]
    hurt = [
        f"Hurt: {intent(tree, node)} [{_outcome(node)}]" for node in losers if _origin(tree, node).parents
    ]
    failures = Counter(_short(node.error) for node in recent if node.status == "buggy")
    errors = [f"Failed more than once with: {error}" for error, times in failures.items() if times > 1]
    chosen = []
    for lines, share in ((helped, 0.5), (hurt, 0.3), (errors, 0.2)):
        fresh = [
            line for line in dict.fromkeys(lines) if not any(line.partition(": ")[2] in old for old in known)
        ]
        chosen += fresh[: round(share * count)]
    return chosen


def experiments(tree: Tree, count: int) -> list[str]:
    """The latest attempts on any version, and the changes that the best is made of, oldest first."""
    kept = {up.id: up for up in tree.lineage(tree.best) if up.by_model} if tree.best else {}
    known = [*islice(kept.values(), count // 3), *_recent(tree)]
    chosen = {node.id: node for node in known if node.by_model and node.files}
    lines = []
    for node in sorted(list(chosen.values())[:count], key=lambda node: int(node.id)):
        before = tree.nodes[node.parents[0] if node.parents else START]
        paths = ", ".join(path for path, text in node.files.items() if text != before.files.get(path))
        old, new = (one.score.parts if one.score else {} for one in (before, node))
        moved = [
            f"{name} {old[name]:.4g} -> {new[name]:.4g}"
            for name in new
            if old.get(name, new[name]) != new[name]
        ]
        verdict = "Kept" if node.id in kept else "Discarded"
        lines.append(
            f"{verdict} ({_short(paths)}): {gist(node)} [{_outcome(node)}] {_short(', '.join(moved))}".strip()
        )
    return lines


def failed_fixes(tree: Tree, node: Node, count: int) -> list[str]:
    fixes = list(islice(takewhile(lambda up: up.operator == "debug", tree.lineage(node)), count))
    return [
        f"For `{_short(tree.nodes[fix.parents[0]].error)}`: {gist(fix)} [{_outcome(fix)}]"
        for fix in fixes[::-1]
    ]


def attempt(node: Node) -> str:
    """One line of a history."""
    made = f"{node.operator} of {node.parents[0]}" if node.parents else node.operator
    told = f" It was told: {_short(node.hint)}" if node.hint and node.by_model else ""
    return f"Node {node.id} ({made}): {gist(node)}{told} [{_outcome(node)}]"


def intent(tree: Tree, node: Node) -> str:
    """What the script set out to do before it needed fixing."""
    return gist(_origin(tree, node))


def _origin(tree: Tree, node: Node) -> Node:
    return next(up for up in tree.lineage(node) if up.operator != "debug")


def gist(node: Node | Proposal) -> str:
    return _first_sentence(node.plan)


@lru_cache(maxsize=4 * RECENT)  # Every prompt goes over the same plans.
def _first_sentence(plan: str) -> str:
    text = re.sub(r"(?im)^[#*\s]*plan\b[:*\s]*", "", plan)
    return (
        _short(re.split(r"(?<=\w\w\w[.!?])\s", " ".join(text.split()), maxsplit=1)[0]) or "No plan was given."
    )


def _recent(tree: Tree) -> list[Node]:
    return list(islice((node for node in reversed(tree.nodes.values()) if node.operator != "tune"), RECENT))


def _outcome(node: Node) -> str:
    if node.same_as:
        return "it repeated an earlier attempt"
    if node.status != "ok":
        return f"{'dropped' if node.status == 'pruned' else 'failed'}: {_short(node.error)}"
    if not node.gain:
        return f"{node.value:.5g} in {node.seconds:.3g} s"
    change = f"{'better' if node.gain.amount > 0 else 'worse'} by {abs(node.gain.amount):.2g}"
    noise = ", within noise" if node.gain.margin is not None and not node.gain.beyond_noise else ""
    return f"{node.value:.5g}, {change if node.gain.amount else 'no change'}{noise}"


def _short(text: str) -> str:
    return text if len(text) <= GIST_LENGTH else text[:GIST_LENGTH].rsplit(" ", 1)[0] + " ..."
