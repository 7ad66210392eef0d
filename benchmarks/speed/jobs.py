"""What one job costs beyond its own work."""

import asyncio
import importlib.util
import statistics
import sys
import time
from pathlib import Path

from aide_tree.config import ExecConfig
from aide_tree.interpreter import Job, LocalRunner
from aide_tree.interpreter.warm import Isolation

from .plumbing import in_aideml, ms, python, row, scratch, table, timed

JOBS = 40
USUAL = "import pandas, sklearn.ensemble, lightgbm"
WITH_TORCH = f"{USUAL}, torch"
SANDBOXES = {
    "Namespaces and Landlock": Isolation(namespaces=True, landlock=sys.maxsize),
    "Namespaces": Isolation(namespaces=True),
    "Landlock": Isolation(landlock=sys.maxsize),
    "Off": Isolation(),
}


def warm(scripts, isolation=SANDBOXES["Namespaces and Landlock"]):
    """Seconds for start(), then the median seconds a job for each script."""
    with scratch() as folder:
        return asyncio.run(_warm(folder, scripts, isolation))


async def _warm(folder, scripts, isolation):
    config = ExecConfig(sandbox=isolation != Isolation())
    # As when installed from a wheel, something inside site-packages is hidden.
    hidden = [Path(importlib.util.find_spec("lightgbm").origin).with_name("examples")]
    runner = LocalRunner(config, folder / "workspace", hidden, at_most=isolation)
    data = folder / "train.csv"
    data.write_text("x,y\n")
    try:
        began = time.perf_counter()
        await runner.start()
        figures = [time.perf_counter() - began]
        for code in scripts:
            times = []
            for _ in range(JOBS):
                began = time.perf_counter()
                outcome = await runner.run(
                    Job({"main.py": code}, 60, {"input/train.csv": data}, folder / "out")
                )
                times.append(time.perf_counter() - began)
                assert not outcome.error, outcome
            figures.append(statistics.median(times))
        return figures
    finally:
        await runner.close()


def main(aideml):
    scripts = USUAL, WITH_TORCH
    table("Sandbox", "Start-up", "pandas, scikit-learn, lightgbm", "The same and torch")
    for name, isolation in SANDBOXES.items():
        row(name, *map(ms, warm(scripts, isolation)))
    with scratch() as home:
        row("A new `python`, no sandbox", "", *(ms(timed(python(code), home)) for code in scripts))
        row(
            "aideml, no sandbox",
            "",
            *(ms(aideml and in_aideml(aideml, home, "job", code)) for code in scripts),
        )
