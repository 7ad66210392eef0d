"""Printing what a check found."""

from collections.abc import Sequence

from rich.text import Text

from aide_tree.tasks.heuristic.check import Finding
from aide_tree.views.console import open_console, say
from aide_tree.views.text import line, plain


def print_findings(title: str, findings: Sequence[Finding]) -> bool:
    """Whether all of them passed. Text wraps in its column on a terminal, and nowhere else."""
    console, width = open_console(), max(len(one.name) for one in findings) + 2
    say(console, (line(title), "bold"))
    for one in findings:
        label = Text.assemble(
            ("  ok      ", "green") if one.ok else ("  failed  ", "bold red"), one.name.ljust(width)
        )
        said = [text for text in plain(one.text).split("\n") if text.strip(" ^~")]  # Carets do not wrap.
        for text in [*said, *[f"Fix: {one.fix}"] * bool(one.fix and not one.ok)]:
            room = max(console.width - len(label), 20)
            for part in Text(text).wrap(console, room) if console.is_terminal else [Text(text)]:
                part.rstrip()
                say(console, label, part)
                label = Text(" " * len(label))
    return all(one.ok for one in findings)
