"""Fills a disk just before a run's nth write, for many n; then makes room and resumes.

    unshare -rm python full_disk.py logs|workspaces STRIDE     on a small tmpfs, mounted there
    python full_disk.py limit STRIDE                           with a limit on the size of files

It works in the current folder, and prints how many runs were stopped. In workspaces, a script that fills the
disk by itself must then be the only one to fail.
"""

import itertools
import os
import resource
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from support import houses, kaggle_folder, nodes, reply

from aide_tree import Experiment, InputError
from aide_tree.config import ExecConfig
from aide_tree.interpreter import LocalRunner
from aide_tree.tree import Journal, Reply

WHERE, STRIDE = sys.argv[1], int(sys.argv[2])
RUN, BALLAST = Path("logs/0-data"), Path(WHERE, "ballast")
SCRIPT = """import csv
rows = [f"{{row['id']}},{{{0} * float(row['size'])}}" for row in csv.DictReader(open("input/test.csv"))]
open("working/submission.csv", "w").write("\\n".join(["id,price", *rows]))
open("working/weights", "wb").write(bytes(50_000))
"""
SETTINGS = {"task.target": "price", "task.metric": "rmse", "agent.k_fold_validation": 2, "agent.steps": 2}
SETTINGS |= {"agent.portfolio": False, "agent.search.code_ahead": 0, "agent.search.prune": False}


class Coder:
    name = "coder"

    def __init__(self):
        self.topics = []

    async def complete(self, request):
        self.topics.append(request.topic)
        slope = {"1": 900, "2": 1150}.get(request.topic)
        return Reply(reply(SCRIPT.format(slope), "A long plan. " * 400) if slope else "It went well.")

    async def close(self):
        pass


def parts():
    runner = LocalRunner(ExecConfig(workers=1), Path("workspaces/jobs"), [], preload=False)
    return {"backend": Coder(), "runner": runner, "quiet": True}


def set_full(full):
    if WHERE == "limit":
        resource.setrlimit(resource.RLIMIT_FSIZE, (100 if full else -1, -1))
    elif full:
        room = shutil.disk_usage(WHERE).free - moment % 2 * 30_000  # Enough for a script to start.
        with BALLAST.open("wb") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, room)
    else:
        BALLAST.unlink(missing_ok=True)


def count_down(event, arguments):
    global writes_left
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        writes_left -= 1
        if writes_left == 0:
            set_full(True)


def results():
    journal = Journal.read(RUN)
    files = {path.relative_to(RUN) for path in RUN.rglob("*")}
    scores = [(node.status, node.value, node.code) for node in nodes(journal)]
    return scores, journal.ending, (RUN / "submission.csv").read_text(), files


writes_left, stops = 0, 0
sys.dont_write_bytecode = True
kaggle_folder(houses(60))
if WHERE != "limit":
    Path(WHERE).mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "small", WHERE], check=True)
Experiment("data", **SETTINGS, **parts()).run()
expected = results()
sys.addaudithook(count_down)
for moment in itertools.count(1, STRIDE):
    shutil.rmtree(RUN)
    writes_left, error = moment, ""
    try:
        Experiment("data", **SETTINGS, **parts()).run()
    except InputError as problem:
        error = str(problem)
    if writes_left > 0:
        break
    set_full(False)
    if error:
        stops += 1
        assert "disk is full" in error, error
        if (RUN / "journal.jsonl").exists():
            assert f"aide resume {RUN.absolute()}" in error, error
            paid, again = set(Journal.read(RUN).replies), parts()
            Experiment.resume(RUN, **again).run()
            assert paid.isdisjoint(again["backend"].topics)
        else:
            assert "start again" in error, error
            Experiment("data", **SETTINGS, **parts()).run()
    assert results() == expected, (moment, error, results(), expected)
if WHERE == "workspaces":
    subprocess.run(["mount", "-o", "remount,size=110m", WHERE], check=True)
    SCRIPT += "while {0} == 900: open('working/more', 'ab').write(bytes(10**7))\n"
    shutil.rmtree(RUN)
    writes_left = 0
    Experiment("data", **SETTINGS, **parts()).run()
    greedy, modest = nodes(Journal.read(RUN))
    assert ("No space left" in greedy.error, modest.status) == (True, "ok")
print(stops)
