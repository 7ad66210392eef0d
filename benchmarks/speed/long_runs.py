"""A dataset search at node 1,000 and at node 10,000, through the command line."""

import itertools
import json
import os
from dataclasses import dataclass

from aide_tree.tree import Journal

from . import inputs
from .model import CODER, model
from .plumbing import aide, finished_nodes, in_aideml, output, running, timed, wait_for

FIRST_STEPS, WARM_UP, MEASURED = 60, 40, 150
WRITING = CODER | {"agent.search.tune": False}  # So that every node measured is of one kind.
TUNING = {"agent.code.model": "null", "agent.feedback.model": "null", "agent.search.tune": True}


@dataclass
class Stretch:
    begins: float  # Seconds from the command to the start of its first new node,
    finishes: float  # and to the end of one.
    cpu: float  # Seconds in the aide process, for each node.
    memory: int
    journal: float  # Bytes for each node.


class LongRun:
    """A real run: the whole portfolio, then a model's steps. It is lengthened by copying those steps."""

    def __init__(self, home, server):
        self.home, self.server, self.run = home, server, home / "logs/0-data"
        self.journal = self.run / "journal.jsonl"
        output(aide("agent.search.tune=false", settings=task(home)), home)
        output(aide("resume", self.run, f"agent.steps={FIRST_STEPS}", settings=WRITING), home, server)

    def lengthen(self, size):
        """A copy has its original's parents, so the best nodes gather children as they do on a plateau."""
        tree = Journal.read(self.run).tree
        kept = {node.id for node in tree.leaders[:12]}
        events = {id: [] for id, node in tree.nodes.items() if node.by_model and id not in kept}
        lines = self.journal.read_text().splitlines(keepends=True)
        with self.journal.open("w") as file:
            for line in lines:
                event = json.loads(line)
                id = event.get("topic") or event.get("move", event.get("node", {})).get("id")
                if id not in tree.pending:  # Or the first node after a resume would not be a new one.
                    file.write(line)
                    events.get(id, []).append(event)
            for new, old in zip(itertools.count(tree.next_id), _repeated(events, size - len(tree.nodes))):
                file.writelines(json.dumps(_renumbered(event, str(new))) + "\n" for event in events[old])
                for path in (self.run / "predictions" / f"{old}.{part}.npy" for part in ("held", "carried")):
                    if path.exists():
                        os.link(path, path.with_name(path.name.replace(old, str(new))))

    def go_on(self, with_model):
        command = aide("resume", self.run, "agent.steps=1000000", settings=WRITING if with_model else TUNING)
        with self.journal.open() as news:
            news.seek(0, os.SEEK_END)
            with running(command, self.home, self.server if with_model else None) as process:
                begins = wait_for(lambda: '"event": "move"' in news.read(), process)
                marks = [
                    (process.age(), sum(process.cpu_times()[:2]), self.journal.stat().st_size)
                    for _ in itertools.islice(finished_nodes(process), WARM_UP + MEASURED + 1)
                ]
                _, cpu, size = (
                    (new - old) / MEASURED
                    for old, new in zip(marks[WARM_UP], marks[WARM_UP + MEASURED], strict=True)
                )
                return Stretch(begins, marks[0][0], cpu, process.memory_info().rss, size)

    def show(self, *options):
        return timed(aide("show", self.run, *options), self.home)


def task(home):
    return inputs.sales_table(home / "data", 1000, 300)


def node_in_aideml(aideml, home, size):
    with model(inputs.sales_script) as server:
        return in_aideml(
            aideml, home, "node", str(size), *aide(settings=task(home) | CODER)[1:], server=server
        )


def _repeated(items, count):
    return itertools.islice(itertools.cycle(items), max(count, 0))


def _renumbered(event, id):
    kind = event["event"]
    if kind == "reply":
        return event | {"topic": id}
    changes = {"id": id}
    if kind == "node":
        changes["files"] = {name: f"{code}COPY = {id}\n" for name, code in event[kind]["files"].items()}
    return event | {kind: event[kind] | changes}
