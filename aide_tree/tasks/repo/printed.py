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
    (?P<unit>%|(?:[a-zµμ]{1,3}|\ [a-zµμ]+)(?:/s)?)?,?(?:\s|$)""",  # A unit or a remark may follow.
    re.VERBOSE | re.IGNORECASE,
)
# Tools choose among these by the size of the number, so 950 ms may be followed by 1.1 s.
_SCALES = (
    {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}
    | {"microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1, "minutes": 60},
    {"B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
    {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9},
)


def plain(output: str) -> str:
    return _COLOUR.sub("", output)


def numbers(output: str, units: dict[str, str] | None = None) -> dict[str, float]:
    """From `name: number` lines and lines of JSON. The last of each name counts, if it is finite.

    Each is given in the unit that `units` has for its name, which learns those that are new.
    """
    found: dict[str, float] = {}
    units, spelled = {} if units is None else units, {}
    for line in map(str.strip, output.splitlines()):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                pairs = flatten(json.loads(line, parse_int=float))
                for name, value in pairs:
                    if isinstance(value, float | None):
                        found[name], spelled[name] = math.nan if value is None else value, ""
        elif match := _LINE.match(line):
            name = match["name"].strip()
            found[name] = float(match["number"].replace(",", ""))
            spelled[name] = (match["unit"] or "").strip().removesuffix("/s")
    for name, unit in spelled.items():
        usual = units.setdefault(name, unit)
        found[name] *= next((one[unit] / one[usual] for one in _SCALES if {unit, usual} <= one.keys()), 1)
    return {name: value for name, value in found.items() if math.isfinite(value)}
