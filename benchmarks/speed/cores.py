"""How busy a search keeps the cores, by the processor time of its own processes."""

import os
import threading
import time
from contextlib import suppress

import psutil

from .plumbing import finished_nodes, helpers_in, running


def busy_share(command, home, server=None):
    """From the first finished node to the last, and over the whole command. Both err on the low side."""
    spent, samples, finishes = {}, [], []
    with running(command, home, server) as process:
        reader = threading.Thread(
            target=finishes.extend, args=[(process.age() for _ in finished_nodes(process))]
        )
        reader.start()
        while process.poll() is None:
            with suppress(psutil.Error):
                for key, seconds in _spent(process, home).items():
                    spent[key] = max(seconds, spent.get(key, 0))
                samples.append((process.age(), sum(spent.values())))
            time.sleep(0.2)
        reader.join()
    assert process.returncode == 0
    searching = [sample for sample in samples if finishes[0] <= sample[0] <= finishes[-1]]
    cores = len(os.sched_getaffinity(0))
    spans = (searching[0], searching[-1]), ((0, 0), samples[-1])
    return [(last[1] - first[1]) / (last[0] - first[0]) / cores for first, last in spans]


def _spent(aide, home):
    """For aide, the warm parent, and each keeper with its scripts. Nobody inherits a keeper's count."""
    family = {}
    for process in helpers_in(home):
        with suppress(psutil.Error):
            if process.pid != aide.pid:
                family[process.pid] = process.ppid(), process.cpu_times()
    spent = {aide.pid: sum(aide.cpu_times()[:2])}
    for key, (_, times) in family.items():
        while (above := family[key][0]) in family and family[above][0] != aide.pid:
            key = above
        spent[key] = spent.get(key, 0) + sum(times[:4])
    return spent
