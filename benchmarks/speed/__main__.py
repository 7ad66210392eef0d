"""Times every feature, and prints Markdown. docs/benchmarks.md has the methods.

make bench [AIDEML=ITS_VIRTUAL_ENVIRONMENT] [SECTIONS="targets page"]
"""

import argparse
import importlib
import os
import platform
import time
from pathlib import Path

import psutil

SECTIONS = ("targets", "features", "searches", "data", "jobs", "evaluations", "repositories", "page")

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("sections", nargs="*", help=f"any of: {' '.join(SECTIONS)}")
parser.add_argument(
    "--aideml", type=lambda path: Path(path).absolute(), help="without it, its column is blank"
)
arguments = parser.parse_args()
for name in set(arguments.sections) - set(SECTIONS):
    parser.error(f"there is no section {name!r}; choose from: {' '.join(SECTIONS)}")
if arguments.aideml and not (arguments.aideml / "bin/aide").is_file():
    parser.error(f"{arguments.aideml} is not a virtual environment with aideml: it has no bin/aide")

print(
    f"{len(os.sched_getaffinity(0))} cores, {psutil.virtual_memory().total / 2**30:.0f} GB, Python "
    f"{platform.python_version()}. Before the start, the cores were {psutil.cpu_percent(1):.0f}% busy."
)
for name in arguments.sections or SECTIONS:
    began = time.monotonic()
    print(f"\n## {name}", flush=True)
    importlib.import_module(f"{__package__}.{name}").main(arguments.aideml)
    print(f"\nThis section took {time.monotonic() - began:.0f} s.", flush=True)
