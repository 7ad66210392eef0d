"""How busy a search keeps the cores. Killed jobs leave no count of their own, so this reads the machine's."""

import os
import time

import psutil

from .plumbing import finished_nodes, running


def busy_share(command, home, server=None):
    """From the first finished node to the last, and over the whole command."""
    before = _sample()
    time.sleep(2)
    samples = [_sample()]
    other_work = _share(before, samples[0])
    with running(command, home, server) as process:
        samples += (_sample() for _ in finished_nodes(process))
        assert process.wait() == 0
        samples.append(_sample())
    return [_share(*span) - other_work for span in ((samples[1], samples[-2]), (samples[0], samples[-1]))]


def _sample():
    """The time, and the seconds that the cores have worked for all but this benchmark."""
    times = psutil.cpu_times(percpu=True)
    worked = sum(times[at].user + times[at].nice + times[at].system for at in os.sched_getaffinity(0))
    return time.monotonic(), worked - time.process_time()


def _share(first, last):
    return (last[1] - first[1]) / (last[0] - first[0]) / len(os.sched_getaffinity(0))
