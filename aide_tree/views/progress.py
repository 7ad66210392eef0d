"""A run while it goes: a live display on a terminal, and a line for each node anywhere else."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple, Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from aide_tree.tree import Journal, Node, is_step
from aide_tree.views import facts
from aide_tree.views.console import open_console, say
from aide_tree.views.outline import outline
from aide_tree.views.terminal import print_task, print_tree
from aide_tree.views.text import duration, line

_BAR_WIDTH = 24
_MOST_ROWS, _WORKER_ROWS = 23, 4


class _Frame(NamedTuple):
    """All that rich's refresh thread may read. It is replaced whole and never changed."""

    steps: int
    rows: list[Text]


class _Limits(NamedTuple):
    steps: int | None
    seconds: float | None  # On the journal's clock.
    dollars: float | None


class Progress:
    """Enter it after `journal.start`, and call `update` from the same thread after each event.

    A step is a model-written node if `by_model`, else any node. `doing` gives `Runner.doing`.
    """

    def __init__(
        self,
        journal: Journal,
        steps: int | None,
        time_limit: float | None,
        by_model: bool,
        doing: Callable[[], Sequence[tuple[str, float] | None]] = tuple,
    ) -> None:
        self._journal, self._by_model, self._doing = journal, by_model, doing
        self._limits = _Limits(steps, time_limit, journal.config.get("agent", {}).get("cost_limit"))
        self._console = open_console()
        self._warnings = _Warnings(self._console)
        self._statuses: Counter[str] = Counter()
        self._taken = 0
        self._frame = _Frame(0, [])
        self._live = Live(console=self._console, get_renderable=self._draw, transient=True)

    def __enter__(self) -> Self:
        print_task(self._console, self._journal.task)
        for node in self._journal.tree.nodes.values():
            self._count(node)
        self.update()
        if self._console.is_interactive:
            self._live.start(refresh=True)
        logging.getLogger("aide").addHandler(self._warnings)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("aide").removeHandler(self._warnings)
        try:
            self.update()
        finally:
            self._live.stop()
        if self._console.is_interactive:
            print_tree(self._console, self._journal.tree, 20)

    def update(self) -> None:
        nodes = self._journal.tree.nodes
        fresh = list(islice(reversed(nodes.values()), len(nodes) - self._statuses.total()))
        for node in reversed(fresh):
            self._count(node)
            if not self._console.is_interactive:
                say(self._console, self._line(node))
        if self._console.is_interactive:
            self._frame = _Frame(self._taken, self._rows())

    def _count(self, node: Node) -> None:
        self._statuses[node.status] += 1
        self._taken += is_step(node, self._by_model)

    def _position(self, taken: int) -> str:
        return f"{taken}" if self._limits.steps is None else f"{taken}/{self._limits.steps}"

    def _line(self, node: Node) -> str:
        task = self._journal.task
        outcome = f"{task.metric} {facts.marked(node.score.value, task)}" if node.score else node.status
        best = ", best so far" if node is self._journal.tree.best else ""
        head = f"[step {self._position(self._taken)}, {duration(self._journal.seconds)}] node {node.id}"
        return line(f"{head} ({facts.origin(node)}): {outcome}{best}. {line(facts.gist(node), 160)}", 400)

    def _rows(self) -> list[Text]:
        journal, tree = self._journal, self._journal.tree
        status = []
        if tree.best and tree.best.score:
            best = facts.scored("Best", tree.best.score, journal.task, f"node {tree.best.id}")
            status.append(_row("Best", best.text, "bold green"))
        if tree.nodes:
            status.append(_row("Nodes", facts.tally(self._statuses)))
        if journal.usage.calls:
            status.append(_row("Spent", facts.spent(journal.usage, self._limits.dollars).text))
        waiting = [move for move in tree.pending.values() if move.by_model and move.id not in journal.replies]
        if waiting and journal.ending is None:
            moves = ", ".join(f"{move.id} ({facts.origin(move)})" for move in waiting[:12])
            status.append(_row("Model", f"writing node{'s' * (len(waiting) > 1)} {moves}", "cyan"))
        # The bar, a blank row and the cursor take three rows.
        room = min(self._console.height, _MOST_ROWS) - len(status) - min(len(self._doing()), _WORKER_ROWS) - 3
        branches = outline(tree, max(room, 0))
        return [*branches, Text(), *status] if branches else status

    def _draw(self) -> Text:
        """Runs in the refresh thread, so it reads the frame, the workers and the clock but never the tree."""
        frame, now, limits = self._frame, self._journal.clock(), self._limits
        used = zip((frame.steps, now, self._journal.spent), limits, strict=True)
        share = max((min(amount / limit, 1) for amount, limit in used if limit), default=0)
        filled, clock = round(share * _BAR_WIDTH), duration(now)
        if limits.seconds and share == min(now / limits.seconds, 1):
            clock += f", {duration(max(limits.seconds - now, 0))} left"
        elif 0.1 <= share < 1:
            clock += f", about {duration(round(now * (1 - share) / share))} left"
        bar = _row("Steps", self._position(frame.steps))
        bar.append_tokens(
            [("  " + "━" * filled, "green"), ("─" * (_BAR_WIDTH - filled), "dim"), (f"  {clock}", None)]
        )
        return Text("\n", no_wrap=True, overflow="ellipsis").join(
            [*frame.rows, *_workers(self._doing()), bar]
        )


def _workers(doing: Sequence[tuple[str, float] | None]) -> list[Text]:
    def work(job: tuple[str, float]) -> str:
        return f"{job[0] or 'a job'} ({duration(time.monotonic() - job[1])})"

    if len(doing) <= _WORKER_ROWS:
        return [
            _row(f"Worker {at}", work(job) if job else "idle", "cyan" if job else "dim")
            for at, job in enumerate(doing, 1)
        ]
    busy = sorted(filter(None, doing), key=lambda job: job[1])
    longest = [_row("", work(job), "cyan") for job in busy[: _WORKER_ROWS - 1]]
    return [_row("Workers", f"{len(busy)} of {len(doing)} busy{', the longest on:' * bool(busy)}"), *longest]


def _row(label: str, value: str, style: str = "") -> Text:
    return Text.assemble((f"{label:<12} ", "dim"), (line(value), style))


class _Warnings(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__(logging.WARNING)
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        say(self._console, line(record.getMessage(), 1000))
