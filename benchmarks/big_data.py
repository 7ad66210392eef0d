"""Time and memory before the search gets going, for large tables and for many small files.

Usage: big_data.py [MEGABYTES ...]

Each case runs the command line against a scripted model that answers at once, until its first script starts.
Memory is sampled ten times a second: the peak resident size of the aide process, and the proportional set
size of all its processes together. Linux only.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from aide_tree.tasks.dataset.cells import write_table

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from model_server import ModelServer

FILES, ROWS_PER_MEGABYTE = 50_000, 6650
REPLY = "Wait.\n\n```python\nimport time\ntime.sleep(600)\n```"


def sales(rows: int, seed: int) -> pd.DataFrame:
    """20 columns: an id, a date, decimals, counts, categories, a short text, gaps and a price."""
    rng = np.random.default_rng(seed)

    def one_of(choices) -> pd.Series:
        return (
            pd.Series(choices, dtype=str).take(rng.integers(len(choices), size=rows)).reset_index(drop=True)
        )

    table = {
        "id": np.arange(rows) + seed * 10**8,
        "day": one_of(pd.date_range("2015-01-01", periods=3000).astype(str)),
        **{f"measure_{at}": rng.normal(50, 20, rows).round(at) for at in range(1, 9)},
        **{f"count_{at}": rng.integers(10**at, size=rows) for at in range(1, 5)},
        "town": one_of(["Ash", "Elm", "Oak", "Málaga", "New Haven"]),
        "shop": one_of([f"shop_{at:04}" for at in range(2000)]),
        "member": one_of(["yes", "no", ""]),
        "rating": one_of(["1.5", "3.0", "4.5", "NA"]),
        "note": one_of(["Left at the door, ", "Sent by post ", "Collected "]) + one_of(range(10**5)),
    }
    return pd.DataFrame(table | {"price": (1000 * table["measure_1"] + rng.normal(0, 5000, rows)).round(2)})


def table_of(megabytes: float, data: Path) -> str:
    write_table(sales(int(megabytes * ROWS_PER_MEGABYTE), 0), data / "train.csv")
    return "Predict the price"


def images(data: Path) -> str:
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(FILES, 8, 8), dtype="u1")):
        Image.fromarray(pixels).save(content := io.BytesIO(), "png")
        (folder := data / "train" / f"kind_{number % 10}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.png").write_bytes(content.getvalue())
    return "Classify the images"


def notes(data: Path) -> str:
    (data / "notes").mkdir()
    for number in range(FILES):
        (data / "notes" / f"{number}.txt").write_text(f"Order {number} went out by post from Málaga.\n" * 5)
    return table_of(FILES / ROWS_PER_MEGABYTE, data)


def measure(make) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home, ModelServer(lambda seen: REPLY) as server:
        (data := Path(home, "data")).mkdir()
        words = [f"data_dir={data}", f"goal={make(data)}", "agent.code.model=coder", "agent.steps=1"]
        words += ["agent.feedback.model=coder", "generate_report=false"]
        result = {"MB of data": sum(path.stat().st_size for path in data.rglob("*.*")) / 1e6}
        environment = os.environ | server.env("openai") | {"HOME": home}
        start, whole = time.monotonic(), 0
        command = [sys.executable, "-m", "aide_tree", *words]
        aide = psutil.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL)
        try:
            while not {"first request: seconds", "first script: seconds"} <= result.keys():
                time.sleep(0.1)
                if aide.poll() is not None:
                    sys.exit("aide ended before its first script.")
                scripts = Path(home).glob("workspaces/*/jobs/*/run/*.py")
                reached = {"first request": bool(server.requests), "first script": any(scripts)}
                seconds, shares = time.monotonic() - start, 0
                for process in [aide, *aide.children(recursive=True)]:
                    with suppress(psutil.Error):
                        shares += process.memory_full_info().pss
                whole = max(whole, shares)
                peak = Path(f"/proc/{aide.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
                for moment in filter(reached.get, reached):
                    result.setdefault(f"{moment}: seconds", seconds)
                    result.setdefault(f"{moment}: MB in aide", int(peak) * 1024 / 1e6)
                    result.setdefault(f"{moment}: MB in all", whole / 1e6)
        finally:
            if aide.poll() is None:
                aide.terminate()
            aide.wait()
        return result | {"prompt characters": len(server.requests[0].prompt)}


def main() -> None:
    sizes = [float(word) for word in sys.argv[1:]] or [10, 100, 1000]
    cases = {f"{size:g} MB CSV": lambda data, size=size: table_of(size, data) for size in sizes}
    cases |= {f"{FILES:,} images": images, f"{FILES:,} texts": notes}
    for name, make in cases.items():
        figures = pd.Series(measure(make)).to_string(float_format="{:,.1f}".format)
        print(f"\n{name}\n{figures}", flush=True)


if __name__ == "__main__":
    main()
