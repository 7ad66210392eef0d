"""Time and memory before the search gets going, from a small table to 1 GB and to 50,000 files."""

import subprocess
from contextlib import suppress

import psutil

from . import inputs
from .model import CODER, model
from .plumbing import OURS, aide, helpers_in, mb, row, running, s, scratch, table, wait_for

CASES = {
    "1,000 rows": lambda data: inputs.sales_table(data, 1000),
    "100 MB CSV": lambda data: inputs.sales_table(data, 100 * inputs.ROWS_PER_MEGABYTE),
    "1 GB CSV": lambda data: inputs.sales_table(data, 1000 * inputs.ROWS_PER_MEGABYTE),
    "50,000 images": lambda data: inputs.images(data, 50_000),
    "A table and 50,000 text files": lambda data: inputs.notes(data, 50_000),
}
SCRIPTS = "workspaces/*/jobs/*/run/*.py", "workspaces/*/runfile.py"  # Ours, and aideml's.


def measure(of, settings):
    """Until a script starts. Memory is the peak proportional set size of all its processes together."""
    moments, peak = {}, 0

    def has_started():
        nonlocal peak
        if server.requests:
            moments.setdefault("request", process.age())
        if any(any(home.glob(pattern)) for pattern in SCRIPTS):
            moments.setdefault("script", process.age())
        shares = 0
        for one in {process, *process.children(recursive=True), *helpers_in(home)}:
            with suppress(psutil.Error):
                shares += one.memory_full_info().pss
        peak = max(peak, shares)
        return len(moments) == 2

    command = aide("agent.steps=1", settings=settings | CODER, of=of)
    with (
        scratch() as home,
        model(lambda seed: "import time\ntime.sleep(2)\n") as server,
        running(command, home, server, subprocess.DEVNULL) as process,
    ):
        wait_for(has_started, process, every=0.2)
        if of != OURS:  # It takes a Ctrl-C badly.
            for one in [process, *process.children(recursive=True)]:
                one.kill()
    return s(moments["request"]), s(moments["script"]), mb(peak), f"{len(server.requests[0].prompt):,}"


def main(aideml):
    table("Data", "", "First request", "First script", "Memory", "Prompt characters")
    for name, make in CASES.items():
        with scratch() as folder:
            settings = make(folder / "data")
            row(name, "aideml", *(measure(aideml, settings) if aideml else [""] * 4))
            row("", "Ours", *measure(OURS, settings))
