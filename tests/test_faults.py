"""Runs that are cut short: by kills, by a full disk, or between a node and its results."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import Scripted, reply, script, search

from aide_tree import Experiment
from aide_tree.tree import Journal

HERE = Path(__file__).parent


def passes(*command):
    path = os.pathsep.join([str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path})
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


@pytest.mark.soak
@pytest.mark.parametrize(("where", "stride"), [("logs", 13), ("workspaces", 11), ("limit", 21)])
def test_a_full_disk_stops_a_run_that_resumes_to_the_same_result(where, stride):
    own_mounts = ["unshare", "-rm"] * (where != "limit")
    if own_mounts and subprocess.run("unshare -rm mount -t tmpfs small .", shell=True).returncode:
        pytest.skip("this host allows no mount namespace")
    assert int(passes(*own_mounts, sys.executable, HERE / "full_disk.py", where, str(stride))) >= 3


@pytest.mark.parametrize("scoring", ["referee", "reported"])
def test_the_best_nodes_files_are_handed_over_after_a_crash_just_behind_it(monkeypatch, scoring):
    def add_and_crash(journal, node, add=Journal.add):
        add(journal, node)
        if node.id == "2":
            raise RuntimeError("crash")

    def respond(request):
        if request.topic.endswith("/score"):
            return f'{{"is_bug": false, "metric": {9 - int(request.topic[0])}}}'
        slope = 800 + 100 * int(request.topic)
        return reply(script(f"{slope} * test['size']", f"open('working/slope', 'w').write('{slope}')"))

    def crash(*_):
        raise RuntimeError("crash")

    monkeypatch.setattr(Journal, "add", add_and_crash)
    with pytest.raises(RuntimeError, match="crash"):
        search(backend=Scripted(respond), steps=2, task__scoring=scoring)
    run = Path("logs/0-data")
    assert (run / "working/slope").read_text() == "900"

    # The resume does not reach the final fit, which would write them again.
    with pytest.raises(RuntimeError, match="crash"):
        Experiment.resume(run, backend=Scripted(crash), quiet=True).run(1)
    assert (run / "working/slope").read_text() == "1000"
    expected = 1000 * pd.read_csv("data/test.csv")["size"]
    assert list(pd.read_csv(run / "submission.csv").price) == pytest.approx(list(expected))
    assert not list(run.glob(".working*"))
