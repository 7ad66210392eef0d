"""What the sections share: running a command apart from the user's files and keys, and printing tables."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
OURS = Path(sys.prefix)  # A contender is a virtual environment, with bin/aide and bin/python.
IN_AIDEML = Path(__file__).with_name("in_aideml.py")


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="aide-bench-") as folder:
        yield Path(folder)


def aide(*words, settings=(), of=OURS):
    return [of / "bin/aide", *words, *(f"{key}={value}" for key, value in dict(settings).items())]


def python(code, of=OURS):
    return [of / "bin/python", "-c", code]


def _apart(home, server):
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
    return {"cwd": home, "env": variables | (server.env("openai") if server else {}), "text": True}


def output(command, home, server=None):
    done = subprocess.run(command, capture_output=True, **_apart(home, server))
    if done.returncode:
        sys.exit(f"{command} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def timed(command, home, server=None):
    """Seconds from start to exit."""
    began = time.monotonic()
    output(command, home, server)
    return time.monotonic() - began


@contextmanager
def running(command, home, server=None, stdout=subprocess.PIPE):
    """The process, with `age()` in seconds. It gets a Ctrl-C when the block ends."""
    began = time.monotonic()
    with psutil.Popen(command, stdout=stdout, **_apart(home, server)) as process:
        process.age = lambda: time.monotonic() - began
        try:
            yield process
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
            process.communicate()


def wait_for(condition, process, every=0.01):
    """The age of the process when the condition first holds."""
    while not condition():
        if process.poll() is not None:
            sys.exit(f"{process.args} ended too soon, with {process.returncode}.")
        time.sleep(every)
    return process.age()


def finished_nodes(process):
    """Yields whenever aide reports one."""
    return (line for line in process.stdout if line.startswith("[step "))


def helpers_in(home):
    """The warm parent and its forks, which name the run's folder. Keepers are nobody's descendants."""
    return [
        one for one in psutil.process_iter(["cmdline"]) if f'"{home}"' in " ".join(one.info["cmdline"] or ())
    ]


def in_aideml(aideml, home, *words, server=None):
    """What in_aideml.py measures inside aideml's own process."""
    output([aideml / "bin/python", IN_AIDEML, *words], home, server)
    return json.loads((home / "figure.json").read_text())


def table(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    print(f"| {' | '.join(cell or '' for cell in cells)} |", flush=True)


# Each of these leaves a cell blank for what was not measured.
def s(seconds):
    return seconds and f"{seconds:,.{2 if seconds < 10 else 1}f} s"


def ms(seconds):
    return seconds and f"{1000 * seconds:,.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f} ms"


def mb(size):
    return size and f"{size / 1e6:,.0f} MB"


def ratio(theirs, ours):
    return theirs and ours and f"{theirs / ours:,.1f}"
