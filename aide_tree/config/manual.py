"""Prints docs/configuration.md. `make docs` runs it."""

import json
import math
import re

from aide_tree.config.schema import KEYS, Key

_HEAD = """\
<!-- Made by `make docs` from aide_tree/config/schema.py. -->
# Configuration

Give keys on the command line (`agent.steps=10`), in a YAML file (`--config FILE`), or to `Experiment`, nested
(`agent={"steps": 10}`) or dotted (`**{"agent.steps": 10}`). Arguments override the file. Text is kept as
typed, lists are written `[a,b]`, and `null` restores an automatic value. A run's `config.yaml` works as a
`--config`.
"""
# A key goes in the first section whose pattern starts it.
_SECTIONS = (
    (r"\w+$", "The run", ""),
    (r"task\.", "Datasets", "See [datasets](datasets.md). With target and metric set, no model is asked."),
    (r"repo\.", "Repositories", "See [repositories](repositories.md)."),
    (r"seed_from\.", "Seeds", "See [runs](runs.md#starting-from-an-earlier-solution)."),
    (r"agent\.(?!code\.|feedback\.)", "The search", ""),
    (r"exec\.", "Running scripts", "See [the sandbox](sandbox.md)."),
    (
        "",
        "Models",
        "The feedback model settles an unclear task, reviews, and reads reported scores. "
        "The report model writes the narrative in `report.md`.",
    ),
)


def manual() -> str:
    parts, left = [_HEAD], dict(KEYS)
    for pattern, title, lead in _SECTIONS:
        rows = [_row(name, left.pop(name)) for name in list(left) if re.match(pattern, name)]
        table = "\n".join(["| Key | Default | Range | Meaning |", "|---|---|---|---|", *rows])
        parts += [f"## {title}\n", *[f"{lead}\n"] * bool(lead), f"{table}\n"]
    return "\n".join(parts)


def _row(name: str, key: Key) -> str:
    default = key.auto if key.default is None else "`{}`".format(json.dumps(key.default).strip('"'))
    bounds = "" if math.isinf(key.low) else key.bounds.removeprefix("between ").replace("and", "to")
    return f"| `{name}` | {default} | {bounds} | {key.meaning} |"


if __name__ == "__main__":
    print(manual(), end="")
