"""The numbers in what a command printed."""

import json
import math
import re
from contextlib import suppress

from aide_tree.config import flatten

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_LINE = re.compile(
    r"""[-*\s]*["']?(?P<name>[^\W\d][^:="']{0,79})["']?\s*[:=]\s*
    (?P<number>[-+]?(?:nan|inf|(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?))
    (?:%|[a-zµ]{1,3})?,?(?:\s|$)""",  # A unit or a remark may follow.
    re.VERBOSE | re.IGNORECASE,
)


def plain(output: str) -> str:
    return _COLOUR.sub("", output)


def numbers(output: str) -> dict[str, float]:
    """From `name: number` lines and lines of JSON. The last of each name counts, if it is finite."""
    found: dict[str, float] = {}
    for line in map(str.strip, output.splitlines()):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                pairs = flatten(json.loads(line, parse_int=float))
                found.update({name: value for name, value in pairs if isinstance(value, float)})
        elif match := _LINE.match(line):
            found[match["name"].strip()] = float(match["number"].replace(",", ""))
    return {name: value for name, value in found.items() if math.isfinite(value)}
