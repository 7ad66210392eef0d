"""Searching the constants that a file marks, with no model.

DEPTH = 6  # tune: 3..12
RATE = 0.05  # tune: 0.01..0.3 log
KIND = "l2"  # tune: "l1" | "l2"
"""

import math
import random
import re
from dataclasses import dataclass
from functools import lru_cache

from aide_tree.tree import Files, Move, Node, Proposal, Tree

STEP_SIZES = (0.1, 0.2, 0.4)  # As shares of a range. Mixing them both refines and escapes.
LEAP = "Move every constant a long way."  # A hint that a policy may give.
FLAT_AFTER = 4  # With this many tries that all score exactly the same, it leaps unasked.
DRAWS = 30

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_LITERAL = rf"""{_NUMBER}|"[^"\n]*"|'[^'\n]*'|True|False|None"""
_MARK = re.compile(
    rf"(?P<name>\w+)[\"']?[ \t]*[=:][ \t]*(?P<value>{_LITERAL}),?[ \t]*#[ \t]*tune:[ \t]*"
    rf"(?:(?P<low>{_NUMBER})[ \t]*\.\.[ \t]*(?P<high>{_NUMBER})[ \t]*(?P<log>log)?"
    rf"|(?P<choices>(?:{_LITERAL})(?:[ \t]*\|[ \t]*(?:{_LITERAL}))+))"
)


@dataclass(frozen=True)
class Knob:
    name: str
    value: str
    span: tuple[int, int]  # Of the value in its file.
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    whole: bool = False

    def near(self, rng: random.Random, step: float) -> str:
        if self.choices:
            return rng.choice(self.choices)
        warp, unwarp = (math.log, math.exp) if self.log else (float, float)
        low, high = warp(self.low), warp(self.high)
        here = (warp(min(max(float(self.value), self.low), self.high)) - low) / (high - low)
        there = abs((rng.gauss(here, step) + 1) % 2 - 1)  # Bounces off the ends of the range.
        value = unwarp(low + there * (high - low))
        if self.whole:
            return str(round(value))
        digits = 2 - math.floor(math.log10(value if self.log else high - low))
        return repr(min(max(round(value, digits), self.low), self.high))


class Tune:
    name = "tune"
    by_model = False

    def __init__(self, seed: int) -> None:
        self._seed = seed

    async def propose(self, move: Move, tree: Tree) -> Proposal:
        parent, rng = tree.nodes[move.parents[0]], random.Random(f"{self._seed} tune {move.id}")
        marked = [(path, knob) for path, text in parent.files.items() for knob in knobs(text)]
        if not marked:
            return Proposal("", {}, "The script marks no constants to tune.")
        near = [*parent.parents, *(child.id for child in tree.children(parent))]
        known = [tree.nodes[other] for other in near if other in tree.nodes]
        tried = [parent.files, *(node.files for node in known)]
        # On a plateau small steps change nothing, and a constant may matter only once another has moved.
        ties = [node.value == parent.value for node in known if node.operator == "tune" and node.score]
        leap = move.hint == LEAP or (len(ties) >= FLAT_AFTER and all(ties))
        for _ in range(DRAWS):
            step, count = rng.choice(STEP_SIZES), rng.randint(1, min(3, len(marked)))
            step, count = (max(STEP_SIZES), len(marked)) if leap else (step, count)
            changes = [(path, knob, knob.near(rng, step)) for path, knob in rng.sample(marked, count)]
            if (files := _rewritten(parent.files, changes)) not in tried:
                break
        said = [f"{knob.name} from {knob.value} to {new}" for _, knob, new in changes if new != knob.value]
        return Proposal(f"Change {', '.join(said) or 'nothing'}.", files)


def count_knobs(node: Node) -> int:
    return sum(len(knobs(text)) for text in node.files.values())


@lru_cache(maxsize=256)
def knobs(text: str) -> tuple[Knob, ...]:
    """The marks that make sense. Any other is just a comment."""
    found = []
    for mark in _MARK.finditer(text) if "tune:" in text else ():
        name, value, span = mark["name"], mark["value"], mark.span("value")
        if mark["choices"]:
            found.append(Knob(name, value, span, choices=tuple(re.findall(_LITERAL, mark["choices"]))))
        elif (
            re.fullmatch(_NUMBER, value)
            and -math.inf < (low := float(mark["low"])) < (high := float(mark["high"])) < math.inf
        ):
            whole = all(re.fullmatch(r"[-+]?\d+", number) for number in mark.group("value", "low", "high"))
            found.append(Knob(name, value, span, (), low, high, bool(mark["log"]) and low > 0, whole))
    return tuple(found)


def _rewritten(files: Files, changes: list[tuple[str, Knob, str]]) -> Files:
    files = dict(files)
    for path, knob, new in sorted(changes, key=lambda change: change[1].span, reverse=True):
        files[path] = files[path][: knob.span[0]] + new + files[path][knob.span[1] :]
    return files
