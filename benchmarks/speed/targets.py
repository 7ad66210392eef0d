"""The five figures that the project holds itself to, and what lies behind them."""

import statistics

from . import inputs, jobs, searches
from .cores import busy_share
from .long_runs import LongRun, node_in_aideml
from .model import model
from .plumbing import OURS, aide, in_aideml, mb, ms, python, ratio, row, s, scratch, table, timed


def main(aideml):
    table("Measure", "aideml", "Ours", "Ratio", "Target", "Met")
    with scratch() as home:
        start_up(aideml, home)
        theirs = aideml and in_aideml(aideml, home, "job", jobs.WITH_TORCH)
        times_less(
            "A script run, with torch and the rest imported", theirs, jobs.warm([jobs.WITH_TORCH])[1], 40
        )
        theirs = aideml and node_in_aideml(aideml, home, 1000)
    with scratch() as home, model(inputs.sales_script) as server:
        run, stretches = LongRun(home, server), {}
        for size in (1000, 10_000):
            for with_model in (True, False):
                run.lengthen(size)  # The second time, this only drops the unfinished moves.
                stretches[size, with_model] = run.go_on(with_model)
        shows = {"Show": run.show(), "Show, as JSON,": run.show("--json")}
    for with_model, kind in ((True, "model-written"), (False, "tuned")):
        early, late = (stretches[size, with_model].cpu for size in (1000, 10_000))
        times_less(f"Own CPU for a {kind} node, at node 1,000", theirs, early, 10)
        row("The same at node 10,000", "", ms(late), "", "within 1.5x", met(late <= 1.5 * early))
    for name, seconds in {"Resume": stretches[10_000, True].begins, **shows}.items():
        row(f"{name} 10,000 nodes", "", s(seconds), "", "under 3 s", met(seconds < 3))
    shares = cores()
    for name, (share, _) in shares.items():
        row(f"Cores busy, {name}", "", f"{share:.0%}", "", "90% or more", met(share >= 0.9))

    table("Resumed at", "Nodes", "First starts", "First is scored", "Memory", "Journal for each")
    for (size, with_model), one in stretches.items():
        figures = s(one.begins), s(one.finishes), mb(one.memory), f"{one.journal / 1000:.1f} kB"
        row(f"{size:,}", "model-written" if with_model else "tuned", *figures)
    table("Search", "Cores busy, start-up and ending included")
    for name, (_, share) in shares.items():
        row(name.capitalize(), f"{share:.0%}")


def start_up(aideml, home):
    def median(command):
        return statistics.median(timed(command, home) for _ in range(5))

    # aideml has no help, so it is given only the import with which its every command starts.
    theirs = aideml and median(python("import aide", aideml))
    times_less("`aide --help`", theirs, median(aide("--help")), 10)
    times_less("`import aide_tree`", theirs, median(python("import aide_tree", OURS)), 10)
    ours = median(python("from aide_tree import Experiment"))
    row("`from aide_tree import Experiment`", s(theirs), ms(ours), ratio(theirs, ours), "", "")


def cores():
    with scratch() as home:
        alone = busy_share(
            aide("agent.steps=10", settings=inputs.sales_table(home / "data", 2000, 500)), home
        )
        with model(searches.lightgbm(searches.ONE_FOLD), searches.LATENCY) as server:
            settings = searches.SETTINGS | {"data_dir": searches.DATA, "agent.steps": 12}
            return {"with no model": alone, "with a model": busy_share(aide(settings=settings), home, server)}


def times_less(name, theirs, ours, target):
    verdict = theirs and met(theirs >= target * ours)
    row(name, ms(theirs), ms(ours), ratio(theirs, ours), f"{target}x less", verdict)


def met(truth):
    return "yes" if truth else "**no**"
