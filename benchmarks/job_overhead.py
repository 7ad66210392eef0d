"""What one job costs beyond its own work: python benchmarks/job_overhead.py"""

import asyncio
import importlib.util
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aide_tree.config import ExecConfig
from aide_tree.interpreter import Job, LocalRunner
from aide_tree.interpreter.warm import Isolation

JOBS = 40
SCRIPTS = {"pandas, scikit-learn, lightgbm": "import pandas, sklearn.ensemble, lightgbm"}
if importlib.util.find_spec("torch"):
    SCRIPTS["the same and torch"] = "import pandas, sklearn.ensemble, lightgbm, torch"
SANDBOXES = {
    "namespaces and Landlock": Isolation(namespaces=True, landlock=sys.maxsize),
    "namespaces": Isolation(namespaces=True),
    "Landlock": Isolation(landlock=sys.maxsize),
    "off": Isolation(),
}


async def warm(folder, isolation):
    """Seconds for start(), then the median seconds a job for each script."""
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
        for code in SCRIPTS.values():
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


def cold(code):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - began


def main():
    print(f"| Sandbox | start() | {' | '.join(SCRIPTS)} |\n|{'---|' * (2 + len(SCRIPTS))}")
    for name, isolation in SANDBOXES.items():
        with tempfile.TemporaryDirectory() as folder:
            figures = asyncio.run(warm(Path(folder), isolation))
        print(f"| {name} | {' | '.join(f'{1000 * seconds:.0f} ms' for seconds in figures)} |")
    figures = [statistics.median(cold(code) for _ in range(3)) for code in SCRIPTS.values()]
    print(
        f"| a new `python`, no sandbox | | {' | '.join(f'{1000 * seconds:,.0f} ms' for seconds in figures)} |"
    )


if __name__ == "__main__":
    main()
