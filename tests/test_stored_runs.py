"""Runs that earlier versions made. If one fails here, users' runs will too: mend the code, not the run."""

import dataclasses
import json
import shutil
import subprocess
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import Scripted, aide, commit_reproducibly, reply

from aide_tree import Experiment, views
from aide_tree.experiment.solution import predict
from aide_tree.grid import compare
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.tables import read_table
from aide_tree.tasks.fingerprint import fingerprint_of
from aide_tree.tree import Journal
from aide_tree.tree.journal import FORMAT

STORED = Path(__file__).with_name("stored_runs")
RUNS = sorted(STORED.glob("format-*/*"))
# For each kind: the key that says where its source lies now, and a better program than the stored best.
ONWARD = {
    "dataset": (
        "data_dir",
        """import csv
rows = csv.DictReader(open("input/test.csv"))
lines = [f"{row['id']},{2 * int(row['size']) + int(row['plot']) + 4.5}" for row in rows]
open("working/submission.csv", "w").write("\\n".join(["id,price", *lines]))
""",
    ),
    "heuristic": ("problem", "def guess(x):\n    return 3 * x\n"),
    "repo": ("repo.path", "VALUE = 7\n"),
}


@pytest.fixture(params=RUNS, ids=lambda path: f"{path.parent.name}-{path.name}")
def kind(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    Path("logs").mkdir()
    Path("run").rename(RUN)
    return request.param.name


RUN = Path("logs/0-source")


def stored():
    return json.loads(Path("shown.json").read_text())


def lasting(shown):
    """What programs read, without the sentences, which may be reworded."""
    keys = "metric maximize best valid_metric ensemble_metric sealed_metric stop_reason usage"
    return {key: shown[key] for key in keys.split()}, lasting_nodes(shown)


def lasting_nodes(shown):
    return list(
        map(itemgetter("id", "parents", "operator", "status", "score", "sha", "code"), shown["nodes"])
    )


def test_the_present_format_has_a_run_of_each_kind():
    assert {path.name for path in STORED.glob(f"format-{FORMAT}/*")} == set(ONWARD)


def test_it_opens_whole(kind):
    assert lasting(json.loads(aide("show", RUN, "--json").stdout)) == lasting(stored())
    views.write_views(Journal.read(RUN), report=True)
    page, report = ((RUN / name).read_text() for name in ("tree_plot.html", "report.md"))
    assert all(json.dumps(node["code"]) in page for node in stored()["nodes"])
    assert stored()["goal"] in report and "The later attempts improved" in report
    (board,) = compare([RUN], "comparison", quiet=True).boards
    assert board.entries[0].journal.tree.best.value == stored()["valid_metric"]


def test_it_goes_on_from_another_place_and_after_a_torn_line(kind):
    if kind == "dataset":
        predicted = predict(RUN, read_table(Path("source/test.csv")), as_saved=True)
        assert np.allclose(predicted.price, pd.read_csv("predicted.csv").price)
    if kind == "repo":
        commit_reproducibly("source")
    with (RUN / "journal.jsonl").open("a") as file:
        file.write('{"event": "node", "at": 9')
    (key, code), before = ONWARD[kind], lasting_nodes(stored())
    model = Scripted(reply(code))
    experiment = Experiment.resume(RUN, backend=model, quiet=True, generate_report=False, **{key: "source"})
    assert experiment.run(1).code == code
    assert (lasting_nodes(views.summary(Journal.read(RUN)))[:-1], len(model.requests)) == (before, 1)
    assert not Path("/elsewhere").exists()
    if kind == "repo":
        assert (
            subprocess.check_output(["git", "-C", "source", "show", "aide/0-source:knob.py"], text=True)
            == code
        )


@pytest.mark.parametrize(
    "words", [["resume"], ["show"], ["predict", "rows.csv", "-o", "out.csv"], ["compare"]]
)
def test_a_newer_format_is_refused_by_each_command_and_left_as_it_is(words):
    RUN.mkdir(parents=True)
    Path("rows.csv").write_text("id,size\n1,2\n")
    (RUN / "journal.jsonl").write_text(text := f'{{"version": {FORMAT + 1}}}\nwho knows what')
    done = aide(words[0], RUN, *words[1:])
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"{RUN} has journal format {FORMAT + 1}" in done.stderr and "Upgrade" in done.stderr
    assert (RUN / "journal.jsonl").read_text() == text


def test_a_new_field_changes_a_fingerprint_only_where_it_is_used():
    later = dataclasses.make_dataclass("Later", [("new", int, 0)], bases=(Question,), frozen=True)
    fields = "y", "id", "rmse", (), "value", ("y",)
    old = fingerprint_of(Question(*fields), np.arange(3, dtype=np.int32))
    assert (
        fingerprint_of(later(*fields), np.arange(3))
        == old
        != fingerprint_of(later(*fields, new=1), np.arange(3))
    )
