"""A long search through the real command line, under crashes, hangs, model errors and `kill -9`.

    python tests/soak.py [--nodes 2000] [--kills 50] [--seed 0] [--sabotage]

The first start is left alone for two fifths of the nodes, so that a leak has time to show. Then come the
kills. The exit status is 0 if every check passes. With --sabotage, a fault for each check is planted in the
product, and the status is 0 if every check fails. The seed fixes the replies and the moments of the kills,
but not how the processes interleave. Linux only.
"""

import argparse
import ctypes
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
from model_server import Failure, HangUp, ModelServer, Raw, Truncated

CODE_AHEAD, CALM_SHARE, PATIENCE = 4, 0.4, 120
SETTINGS = f"""
    data_dir=data task.target=y task.metric=rmse agent.code.model=coder agent.portfolio=false exec.timeout=1
    exec.workers=2 exec.memory=200MB agent.k_fold_validation=2 agent.search.code_ahead={CODE_AHEAD}
""".split()
RUN = "logs/0-data"

SCRIPT = """import csv, ctypes, os, signal, sys, time
SERIAL = {serial}
{accident}
rows = [f"{{row['id']}},{{{slope} * float(row['x'])}}" for row in csv.DictReader(open("input/test.csv"))]
open("working/submission.csv", "w").write("\\n".join(["id,y", *rows]))
open("working/weights", "wb").write(bytes(20_000))
"""
ACCIDENTS = {  # With their weights.
    "": 72,
    "raise KeyError('x')": 8,
    "ctypes.string_at(0)": 3,
    "os._exit(3)": 3,
    "os.kill(os.getpid(), 9)": 2,
    "sys.exit(0)": 2,
    "print('x' * 2_000_000)": 2,
    "open('input/train.csv', 'w')": 2,
    "if not os.fork():\n    os.setsid()\n    time.sleep(600)": 3,
    "held = b'x' * 250_000_000\ntime.sleep(600)": 1,
    "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\ntime.sleep(600)": 2,
}
MODEL_ERRORS = [
    Failure(500),
    Failure(429, headers={"Retry-After": "1"}),
    HangUp(),
    Raw("<html>Bad gateway"),
    Truncated("```python\nimport"),
    "I would rather not write code.",
    None,
]
MODEL_ERROR_SHARE = 0.08

SABOTAGE = """
import asyncio, os, subprocess, sys
from pathlib import Path
from aide_tree.cli import main
from aide_tree.llm import Model
from aide_tree.tree import Journal

if sys.argv[1] == "resume":
    path = Path(sys.argv[2], "journal.jsonl")
    path.write_text((text := path.read_text())[: text.rindex('{"event": "node"')])

def add(journal, node, add=Journal.add, leaked=[]):
    leaked.append((b"x" * 500_000, open(os.devnull)))
    (next(Path("workspaces").glob("*/")) / node.id).write_bytes(bytes(100_000))
    hoarder.stdin.write(b"\\n")
    add(journal, node)

async def ask(model, request, topic, turn=0, ask=Model.ask):
    model._journal.replies.pop(topic, None)
    return await ask(model, request, topic, turn)

Journal.add, Model.ask = add, ask
HOARD = "import sys, time; held = [b'x' * 60_000_000, *(b'x' * 500_000 for _ in sys.stdin)]; time.sleep(60)"
hoarder = subprocess.Popen([sys.executable, "-c", HOARD], stdin=subprocess.PIPE, bufsize=0)
sys.exit(main())
"""


class Sample(NamedTuple):
    nodes: int
    memory: int  # Resident bytes of the command itself,
    pool_memory: int  # and of the largest of the processes that run its jobs.
    descriptors: int  # Of all of them.
    workspace: int  # Bytes, with a block for each name.


# What may be added in the calm stretch: for each node, and in all as noise. Only the tree may grow.
GROWTH = {
    "memory": (16_000, 4_000_000),
    "pool_memory": (0, 4_000_000),
    "descriptors": (0, 16),
    "workspace": (0, 500_000),
}


class Coder:
    """Numbers its scripts, so that each can be traced from the server to its node."""

    def __init__(self, seed):
        self._seed, self._serials = seed, itertools.count()
        self.scripts, self.errors = [], 0

    def __call__(self, seen):
        if "# Your move" not in seen.prompt:
            return "It was a long search."
        serial = next(self._serials)
        rng = random.Random(f"{self._seed} {serial}")
        if rng.random() < MODEL_ERROR_SHARE:
            self.errors += 1
            return rng.choice(MODEL_ERRORS)
        accident = rng.choices(list(ACCIDENTS), list(ACCIDENTS.values()))[0]
        self.scripts.append(serial)
        code = SCRIPT.format(serial=serial, accident=accident, slope=rng.uniform(0, 6))
        return f"Try number {serial}.\n\n```python\n{code}```"


class Soak:
    def __init__(self, folder, command, environment, nodes):
        self._folder, self._command, self._environment, self._nodes = folder, command, environment, nodes
        self.journal, self.printed = folder / RUN / "journal.jsonl", folder / "printed"
        self.samples = []  # A list for each start.
        self.witnessed = {}  # Each node as it first stood in the journal.
        self.kills, self.survivors, self._offset = 0, [], 0

    def start(self, until=None, delay=0.0):
        """Run it to its end, or kill it `delay` seconds after it has `until` nodes. Returns its status."""
        words = ["resume", RUN] if self.samples else [*SETTINGS, f"agent.steps={self._nodes}"]
        with self.printed.open("a") as printed:
            process = subprocess.Popen(
                [*self._command, *words],
                cwd=self._folder,
                env=self._environment,
                stdout=printed,
                stderr=printed,
            )
        self.samples.append([])
        deadline = time.monotonic() + PATIENCE
        try:
            while process.poll() is None and (until is None or len(self.witnessed) < until):
                if self._follow():
                    deadline = time.monotonic() + PATIENCE
                    self._sample(process.pid)
                if time.monotonic() > deadline:
                    sys.exit(f"No node for {PATIENCE} s:\n{self.printed.read_text()[-2000:]}")
                time.sleep(0.05)
            time.sleep(delay)
        finally:
            process.kill()
            self.kills += process.wait() == -9
            self.survivors += _end_survivors()
        self._follow()
        return process.returncode

    def _follow(self):
        """Whether the journal has new nodes."""
        before = len(self.witnessed)
        with suppress(FileNotFoundError), self.journal.open("rb") as file:
            file.seek(self._offset)
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), file):
                self._offset += len(line)
                if line.startswith(b'{"event": "node"'):
                    node = json.loads(line)["node"]
                    self.witnessed.setdefault(node["id"], node)
        return len(self.witnessed) > before

    def _sample(self, pid):
        with suppress(psutil.Error, OSError):  # A process or a file went while it was being measured.
            command = psutil.Process(pid)
            # Scripts come and go, and take what they like.
            pool = [one for one in command.children(recursive=True) if not _is_script(one)]
            self.samples[-1].append(
                Sample(
                    len(self.witnessed),
                    command.memory_info().rss,
                    max((one.memory_info().rss for one in pool), default=0),
                    sum(one.num_fds() for one in [command, *pool]),
                    _size(self._folder / "workspaces"),
                )
            )


def _is_script(process):
    with suppress(psutil.Error):
        return "/job-" in process.cwd() or process.status() == psutil.STATUS_ZOMBIE
    return True


def _size(folder):
    size = 0
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with suppress(FileNotFoundError):
                size += 4096 + os.lstat(f"{parent}/{name}").st_size
    return size


def _end_survivors():
    """All are descendants of the command: its orphans become this process's children."""
    _, alive = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=5)
    names = []
    for process in alive:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                names.append(process.name())
                process.kill()
    return names


def nodes_kept(soak, events, shown):
    stored = [event["node"] for event in events if event["event"] == "node"]
    by_id = {node["id"]: node for node in stored}
    announced = re.findall(r"\] node (\d+) \(", soak.printed.read_text())
    lost = {key for key, node in soak.witnessed.items() if by_id.get(key) != node}
    lost |= {key for key in announced if key not in by_id}
    lost |= by_id.keys() - {node["id"] for node in shown["nodes"]}
    predictions = soak.journal.with_name("predictions")
    working = [node["id"] for node in stored if node["status"] == "ok"]
    lost |= {key for key in working if not (predictions / f"{key}.held.npy").exists()}
    repeated = len(stored) - len(by_id) + len(announced) - len(set(announced))
    return (
        bool(announced) and not (lost or repeated),
        f"{len(lost)} lost and {repeated} made twice, of {len(by_id):,}; {len(working):,} work",
    )


def paid_once(soak, events, coder):
    """A move has at most one reply with a script, and its node runs that script."""
    replies, twice = defaultdict(list), 0
    for event in events:
        if event["event"] == "reply":
            replies[event["topic"]] += map(int, re.findall(r"SERIAL = (\d+)", event["reply"]["text"]))
        elif event["event"] == "node":
            ran = re.findall(r"SERIAL = (\d+)", "".join(event["node"]["files"].values()))
            twice += replies[event["node"]["id"]] != list(map(int, ran))
    unsaved = len(set(coder.scripts).difference(*replies.values()))
    return (
        not twice and unsaved <= CODE_AHEAD * soak.kills,
        f"{twice} paid for twice; {unsaved} of {len(coder.scripts):,} were on their way at a kill; "
        f"{coder.errors} model errors",
    )


def flat(soak, name):
    """The last quarter of the calm stretch against its second, as the first is spent on warming up."""
    calm, (per_node, noise) = soak.samples[0], GROWTH[name]
    quarter = len(calm) // 4
    if not quarter:
        return False, "too few samples"
    early, late = (
        Sample(*map(median, zip(*part, strict=True)))
        for part in (calm[quarter : 2 * quarter], calm[-quarter:])
    )
    old, new, nodes = getattr(early, name), getattr(late, name), late.nodes - early.nodes
    passed = new - old <= per_node * nodes + noise
    text = f"{old:,.0f} at node {early.nodes:.0f}, {new:,.0f} at {late.nodes:.0f}"
    text += f" ({(new - old) / nodes:+,.1f} a node)"
    # Nor may anything pile up from one start to the next.
    if later := [sample for samples in soak.samples[1:] for sample in samples][-quarter:]:
        last = Sample(*map(median, zip(*later, strict=True)))
        passed &= getattr(last, name) - new <= per_node * (last.nodes - late.nodes) + 2 * noise
        text += f"; after the kills, {getattr(last, name):,.0f} at {last.nodes:.0f}"
    return passed, text


def run(folder, nodes, kills, seed, sabotage):
    """Returns whether it ran to its end, and each check's verdict and figures."""
    rng, coder = random.Random(seed), Coder(seed)
    (folder / "data").mkdir()
    points = [(number, rng.uniform(0, 9)) for number in range(150)]
    train = [f"{number},{x:.3f},{3 * x + rng.gauss(0, 1):.3f}" for number, x in points[:120]]
    (folder / "data/train.csv").write_text("\n".join(["id,x,y", *train]))
    (folder / "data/test.csv").write_text("\n".join(["id,x", *(f"{n},{x:.3f}" for n, x in points[120:])]))

    aide = [sys.executable, "-m", "aide_tree"]
    with ModelServer(coder) as server:
        environment = {name: os.environ[name] for name in {"PATH", "PYTHONPATH"} & os.environ.keys()}
        environment |= {"HOME": str(folder), **server.env("openai")}
        soak = Soak(folder, [sys.executable, "-c", SABOTAGE] if sabotage else aide, environment, nodes)
        calm = int(CALM_SHARE * nodes)
        moments = sorted(rng.randrange(calm, nodes - 20) for _ in range(kills - 1))
        soak.start(until=calm)
        for number, until in enumerate(moments, 1):
            server.requests.clear()
            if number % 5:
                soak.start(until, delay=rng.uniform(0, 0.05))
            else:  # While it starts up.
                soak.start(0, delay=rng.uniform(0, 2.5))
        status = soak.start()

    events = [json.loads(line) for line in soak.journal.read_text().splitlines()]
    shown = json.loads(subprocess.check_output([*aide, "show", folder / RUN, "--json"]))
    left = list((folder / "workspaces").iterdir())
    ending = (
        status,
        shown["stop_reason"],
        len(shown["nodes"]),
        soak.kills,
        left,
        "Traceback" in soak.printed.read_text(),
    )
    if not (whole := ending == (0, "steps", nodes, kills, [], False)):
        print(
            f"Status, stop, nodes, kills, files left, traceback: {ending}\n{soak.printed.read_text()[-2000:]}"
        )
    return whole, {
        "nodes": nodes_kept(soak, events, shown),
        "replies": paid_once(soak, events, coder),
        "processes": (not soak.survivors, f"{len(soak.survivors)} left after {soak.kills} kills and the end"),
        **{name: flat(soak, name) for name in GROWTH},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("--nodes", 2000), ("--kills", 50), ("--seed", 0)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--sabotage", action="store_true")
    options, began = parser.parse_args(), time.monotonic()
    if ctypes.CDLL(None).prctl(36, 1, 0, 0, 0):  # PR_SET_CHILD_SUBREAPER
        sys.exit("Cannot adopt orphans, so leftover processes would go unseen.")
    with tempfile.TemporaryDirectory() as folder:
        whole, checks = run(Path(folder), **vars(options))
    for name, (passed, text) in checks.items():
        print(f"{'pass' if passed else 'FAIL'}  {name:12} {text}")
    good = whole and all(passed != options.sabotage for passed, _ in checks.values())
    verdict = ("Every planted fault was caught" if options.sabotage else "Passed") if good else "FAILED"
    print(f"{verdict}, in {time.monotonic() - began:.0f} s.")
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
