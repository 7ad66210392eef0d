"""A comparison as rows: for programs, for a spreadsheet and for people."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from aide_tree.tree import Journal, Node, is_step
from aide_tree.views import facts
from aide_tree.views.comparison import Board, Contender, Entry
from aide_tree.views.console import open_console, say
from aide_tree.views.table import _as_text
from aide_tree.views.text import dollars, duration, line, number

_NAMES = "task model policy seed variant group metric maximize trust rank"
_MEASURES = "best final sealed bug_rate steps seconds cost wasted_steps wasted_seconds wasted_cost"
COLUMNS = f"{_NAMES} {_MEASURES} stop problem fingerprint run".split()
APART = "The groups differ in data, metric, folds or trust, so they are not ranked against each other."
FIGURES = ("Final", "Sealed", "Bugs", "Steps", "Time", "Cost", "Wasted")
Row = dict[str, Any]


def steps(journal: Journal) -> list[Node]:
    has_model = any(move.by_model for move in journal.tree.moves.values())
    return [node for node in journal.tree.nodes.values() if is_step(node, has_model)]


def row(entry: Entry) -> Row:
    named = {key: getattr(entry, key) for key in ("task", "model", "policy", "seed", "variant", "problem")}
    cells: Row = dict.fromkeys(COLUMNS) | named | entry.scores
    if journal := entry.journal:
        taken, task = steps(journal), journal.task
        cells |= {f"wasted_{key}": value for key, value in facts.after_last_gain(journal)._asdict().items()}
        if not (entry.problem or journal.tree.best):
            errors = [error for error, _ in facts.common_errors(journal.tree, 1)]
            cells["problem"] = " ".join(["No script worked.", *errors])
        cells |= {
            "metric": task.metric,
            "maximize": task.maximize,
            "trust": "unverified" if task.unverified else "verified",
            "bug_rate": fmean(node.status == "buggy" for node in taken) if taken else None,
            "steps": len(taken),
            "seconds": journal.seconds,
            "cost": journal.usage.cost,
            "stop": journal.ending and journal.ending.stop.reason,
            "fingerprint": task.fingerprint,
            "run": str(journal.folder),
        }
    return cells


def rows(boards: Sequence[Board]) -> list[Row]:
    return [
        row(entry) | {"group": group, "rank": board.rank(entry)}
        for group, board in enumerate(boards, 1)
        for entry in board.entries
    ]


def tsv(boards: Sequence[Board]) -> str:
    text = io.StringIO()
    cells = (
        [_as_text(cell) if isinstance(cell, str) else cell for cell in one.values()] for one in rows(boards)
    )
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([COLUMNS, *cells])
    return text.getvalue()


def figures(entries: Sequence[Entry]) -> list[str]:
    """Under `FIGURES`, the means over these runs."""
    cells = [row(entry) for entry in entries]

    def mean(key: str, shown: Callable[[float], str], otherwise: str = "-") -> str:
        values = [one[key] for one in cells]
        return otherwise if None in values else shown(fmean(values))

    def whole(value: float) -> str:
        return f"{round(value, 1):g}"

    if cells[0]["steps"] is None:
        return [""] * len(FIGURES)
    wasted = [mean("wasted_steps", whole), mean("wasted_seconds", duration)]
    wasted += [mean("wasted_cost", dollars, "?")] * any(one["cost"] != 0 for one in cells)
    return [
        mean("final", number),
        mean("sealed", number),
        mean("bug_rate", "{:.0%}".format),
        mean("steps", whole),
        mean("seconds", duration),
        mean("cost", dollars, "?"),
        " / ".join(wasted),
    ]


def about(board: Board) -> str:
    if board.task is None:
        return ""
    doubt = ["unverified"] * bool(board.task.unverified)
    return "; ".join([*(line(fact.text) for fact in facts.about_task(board.task)), *doubt])


def seeds_of(board: Board, contender: Contender) -> str:
    counted, finished = len(board.counted(contender)), len(contender.runs) + contender.failures
    return f"{counted} of {finished}" if finished > counted else str(counted)


def print_boards(boards: Sequence[Board]) -> None:
    console = open_console()

    def prose(text: Text) -> None:
        console.print(text, soft_wrap=not console.is_terminal)

    def table(heads: Sequence[str], lines: list[tuple[list[str], list[str], str]]) -> None:
        """Names are never cut: if a row is too wide, its figures go on a line of their own."""
        filled = [at for at in range(len(FIGURES)) if {one[1][at] for one in lines} - {"", "-", dollars(0)}]
        lines = [([*heads], [*FIGURES], ""), *lines]
        names = _aligned([one[0] for one in lines])
        numbers = _aligned([[one[1][at] for at in filled] for one in lines])
        fits = cell_len(f"{names[0]}  {numbers[0]}") <= console.width or not console.is_terminal
        say(console)
        for at, (name, figured) in enumerate(zip(names, numbers, strict=True)):
            name = name if fits or cell_len(name) <= console.width else re.sub("  +", "  ", name)
            style = "" if at else "dim"
            if fits or not figured.strip():
                say(console, (f"{name}  {figured}".rstrip(), style))
            else:
                say(console, (name.rstrip(), style or "bold"), (f"\n    {figured.rstrip()}", style))
            if lines[at][2]:
                prose(Text(f"    {line(lines[at][2], 1000)}", "yellow"))

    for board in boards:
        prose(Text.assemble("\n", (line(board.name), "bold"), f"  {about(board)}".rstrip()))
        table(
            ("Task", "Model", "Policy", "Seed"),
            [
                ([one.task, one.model, _policy(one), str(one.seed)], figures([one]), row(one)["problem"])
                for one in board.entries
            ],
        )
        if len(board.contenders) > 1:
            means = [
                ([str(board.place(one) or "-"), one.model, _policy(one), seeds_of(board, one)], one)
                for one in board.contenders
            ]
            heads = "Place", "Model", "Policy", "Seeds"
            table(heads, [(names, figures(board.counted(one)), "") for names, one in means])
        prose(Text(f"\n{line(board.verdict, 2000)}"))
    prose(Text("\nWasted: the steps, time and money after the last gain beyond noise.", "dim"))
    if len(boards) > 1:
        prose(Text(APART, "dim"))


def _policy(one: Entry | Contender) -> str:
    return f"{one.policy} ({one.variant})" if one.variant else one.policy


def _aligned(lines: list[list[str]]) -> list[str]:
    lines = [[line(cell, 1000) for cell in cells] for cells in lines]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        for cells in lines
    ]
