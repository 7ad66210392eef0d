"""Printing that survives any text and any standard output."""

import sys
from collections.abc import Iterable
from typing import Any, TextIO, cast

from rich.console import Console
from rich.text import Text

from aide_tree.views.facts import Fact
from aide_tree.views.text import line

_ASCII = str.maketrans("│├└─━●○✗★…", "|+`-=o-x*~")
_LABEL_WIDTH = 13


class _Lenient:
    """A stream that replaces the characters its encoding lacks."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        if not encoding.lower().startswith("utf"):
            text = text.translate(_ASCII)
        return self._stream.write(text.encode(encoding, "replace").decode(encoding))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def open_console() -> Console:
    return Console(
        file=cast(TextIO, _Lenient(sys.stdout)),
        force_terminal=sys.stdout.isatty(),
        force_jupyter=False,
    )


def say(console: Console, *parts: str | Text | tuple[str, str]) -> None:
    """Print one line, never broken, so that a path or a command in it can be copied."""
    console.print(Text.assemble(*parts), soft_wrap=True)


def print_facts(console: Console, facts: Iterable[Fact], style: str = "") -> None:
    """Labels down the left. Values wrap beside them on a terminal and stay on one line anywhere else."""
    for fact in facts:
        label = f"{fact.label:<{_LABEL_WIDTH - 1}} "
        text = Text.assemble(
            (line(fact.value, 1000), style), (f" ({line(fact.detail)})" if fact.detail else "")
        )
        for part in (
            text.wrap(console, max(console.width - len(label), 20)) if console.is_terminal else [text]
        ):
            part.rstrip()
            say(console, (label, "dim"), part)
            label = " " * len(label)
