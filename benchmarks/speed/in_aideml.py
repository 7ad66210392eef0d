"""Run by aideml's Python: measures one thing inside its process, and writes it to figure.json.

in_aideml.py job CODE                    median seconds for its interpreter to run the code
in_aideml.py node SIZE key=value ...     its own processor seconds for a node, in a tree of that size
"""

import copy
import itertools
import json
import statistics
import sys
import time
import uuid
from pathlib import Path

import aide.run

REAL_NODES, MEASURED = 20, 10


def job(code):
    interpreter, times = aide.run.Interpreter(Path.cwd()), []
    for _ in range(3):
        began = time.perf_counter()
        assert interpreter.run(code).exc_type is None
        times.append(time.perf_counter() - began)
    interpreter.cleanup_session()
    return statistics.median(times)


def node(size, *words):
    """Its own command line, with the journal lengthened part way as ours is."""
    size, save, clocks = int(size), aide.run.save_run, []

    def save_and_count(config, journal):
        if len(journal) == REAL_NODES:
            for old in itertools.islice(
                itertools.cycle([one for one in journal if one.parent]), size - REAL_NODES
            ):
                new = copy.copy(old)
                new.id, new.children = uuid.uuid4().hex, set()
                new.parent.children.add(new)
                journal.append(new)
        save(config, journal)
        clocks.append(time.process_time())

    aide.run.save_run, sys.argv = save_and_count, ["aide", *words, f"agent.steps={size + MEASURED}"]
    aide.run.run()
    return (clocks[-1] - clocks[-1 - MEASURED]) / MEASURED


if __name__ == "__main__":
    figure = Path("figure.json").absolute()
    figure.write_text(json.dumps({"job": job, "node": node}[sys.argv[1]](*sys.argv[2:])))
