"""What is printed once: the task, the tree and the closing summary."""

import shlex

from rich.console import Console
from rich.table import Table
from rich.text import Text

from aide_tree.tree import Journal, TaskInfo, Tree
from aide_tree.views import facts, panel
from aide_tree.views.console import open_console, print_facts, say
from aide_tree.views.data import result_of
from aide_tree.views.facts import Fact
from aide_tree.views.outline import outline
from aide_tree.views.text import line, plain


def show(journal: Journal) -> None:
    """Print what `aide show` prints."""
    console = open_console()
    print_task(console, journal.task)
    print_tree(console, journal.tree, 60)
    print_ending(journal)


def print_tree(console: Console, tree: Tree, limit: int) -> None:
    for row in outline(tree, limit, hashes=True):
        if console.is_terminal:
            row.truncate(console.width, overflow="ellipsis")
        say(console, row)
    if len(tree.nodes) > limit:
        say(
            console,
            (f"Showing {limit} of {len(tree.nodes):,} nodes: the best, its ancestors and the newest.", "dim"),
        )


def print_task(console: Console, task: TaskInfo) -> None:
    print_facts(console, [Fact("Goal", line(task.goal))], "bold")
    print_facts(console, [*facts.about_task(task), *(Fact("Note", note) for note in task.notes)])
    _print_doubt(console, task)
    console.print()


def print_ending(journal: Journal) -> None:
    """Print why the run stopped, what won, how far to trust it and where the files are."""
    console, best = open_console(), journal.tree.best
    console.print()
    _print_panel(console, journal)
    print_facts(console, [Fact("Stopped" if journal.ending else "State", facts.why_stopped(journal))])
    print_facts(console, facts.about_result(journal), "bold green" if best else "red")
    _print_doubt(console, journal.task)
    print_facts(console, [Fact("Trust", trust)] if (trust := facts.trust(journal)) else [])
    rest = (
        [Fact("Winner", f"node {best.id}, {facts.origin(best)}: {line(best.plan, 160)}".rstrip(": "))]
        if best
        else []
    )
    if members := facts.members(journal):
        rest.append(Fact("Weights", ", ".join(f"node {id} {weight:.0%}" for id, weight in members)))
    rest += facts.about_hashes(journal)
    notes = [Fact("Note", note) for note in result_of(journal).notes]
    print_facts(console, [*rest, *notes, *facts.about_effort(journal), *facts.about_last_gain(journal)])
    if journal.folder is None:
        return
    say(console, f"\nFiles in {plain(str(journal.folder))}")
    for name, what in facts.files(journal).items():
        say(console, f"  {name:<18}", (what, "dim"))
    for number, way in enumerate(facts.ways_to_adopt(journal)):
        say(console, "\n" * (not number) + f"{way.label}: ", (plain(way.value), "bold"))
    if journal.ending is None or journal.ending.stop.reason in ("interrupted", "model_error", "usage_limit"):
        command = plain(shlex.join(["aide", "resume", str(journal.folder)]))
        lead = "To go on" if journal.ending else "If it was killed"
        say(console, f"\n{lead}: ", (command, "bold"))


def _print_panel(console: Console, journal: Journal) -> None:
    if not (rows := panel.rows(journal)):
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in panel.titles(journal.task):
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    if not console.is_terminal:
        console.width = 1000  # One line a row.
    for segments in console.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        text.rstrip()
        say(console, text)
    say(console, (panel.legend(journal.task) + "\n", "dim"))


def _print_doubt(console: Console, task: TaskInfo) -> None:
    if task.unverified:
        print_facts(console, [Fact("Scores", f"unverified: {task.unverified}")], "yellow")
