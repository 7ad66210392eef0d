"""The adapter, on small tasks that are laid out as MLE-bench lays them out."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from model_server import ModelServer
from PIL import Image
from support import houses, kaggle_folder, reply, script, wait_until

from aide_tree import config

ADAPTER = Path(__file__).parents[1] / "benchmarks" / "mle_bench"
SUBMISSION = Path("submission/submission.csv")
DESCRIPTION = """\
# Overview

## Description

Help a town to predict what it will be asked for.

## Evaluation

{}

### Submission File

One row for each id, under a header.

## Prizes

The top 5 notebooks are judged on the accuracy of their prose.
"""
MAE = "Submissions are evaluated on [mean absolute error](https://example.org/RMSE_and_others)."
ONLY_MODEL = ["agent.code.model=scripted", "agent.portfolio=false", "agent.search.code_ahead=0"]
QUICK = ["agent.k_fold_validation=2", "generate_report=false"]


def describe(evaluation=MAE):
    Path("data/description.md").write_text(DESCRIPTION.format(evaluation))


@contextmanager
def agent(*words, seconds=200, server=None):
    folders = {f"{name.upper()}_DIR": name for name in ("data", "submission", "code", "logs", "agent")}
    env = os.environ | folders | {"TIME_LIMIT_SECS": str(seconds)} | (server.env("openai") if server else {})
    command = [sys.executable, ADAPTER / "run.py", *QUICK, *words]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def finish(*words, **more):
    with agent(*words, **more) as process:
        complaints = process.communicate(timeout=250)[1]
    return process.returncode, complaints


def settings():
    return yaml.safe_load(Path("logs/config.yaml").read_text())


def test_with_no_key_the_description_alone_leads_to_a_submission_in_the_samples_order():
    data = kaggle_folder()
    pd.read_csv(data / "sample_submission.csv")[::-1].to_csv(data / "sampleSubmission.csv.zip", index=False)
    (data / "sample_submission.csv").unlink()
    describe()
    before = sorted(data.iterdir())

    status, complaints = finish("agent.steps=1")

    assert status == 0, complaints
    submission, truth = pd.read_csv(SUBMISSION), houses()[-30:][::-1]
    assert (
        submission.columns.tolist() == ["id", "price"] and submission["id"].tolist() == truth["id"].tolist()
    )
    assert np.abs(submission["price"].to_numpy() - truth["price"].to_numpy()).mean() < 15_000
    assert settings()["task"]["metric"] == "mae" and 150 < settings()["agent"]["time_limit"] <= 180
    assert SUBMISSION.read_bytes() == next(Path("agent").glob("*/*/0-run/submission.csv")).read_bytes()
    assert "submission.csv" in Path("code/solution.py").read_text()
    assert sorted(data.iterdir()) == before


def test_images_that_only_the_sample_lists_are_predicted():
    rng, rows = np.random.default_rng(0), pd.DataFrame({"id": range(100, 160), "lit": [0, 1] * 30})
    rows["id"] = [f"{number}.png" for number in rows["id"]]
    for part, table in (("train", rows[:48]), ("test", rows[48:])):
        Path("data", part).mkdir(parents=True)
        for name, lit in table.to_numpy():
            Image.fromarray(rng.integers(100, size=(8, 8), dtype="uint8") + 120 * lit).save(
                f"data/{part}/{name}"
            )
    rows[:48].to_csv("data/train.csv", index=False)
    rows[48:].assign(lit=0.5).to_csv("data/sample_submission.csv", index=False)
    describe("Submissions are evaluated on the area under the ROC curve.")

    status, complaints = finish("agent.steps=1")

    assert status == 0, complaints
    assert pd.read_csv(SUBMISSION).round().to_numpy().tolist() == rows[48:].to_numpy().tolist()


def test_the_submission_follows_the_best_script_while_it_runs_and_outlasts_a_stop():
    kaggle_folder()
    describe()
    turn, guesses = threading.Semaphore(1), iter(["7", "1000 * test['size']"])

    def respond(seen):
        turn.acquire(timeout=200)
        return reply(script(next(guesses, "0")))

    with ModelServer(respond) as server, agent(*ONLY_MODEL, server=server) as process:
        wait_until(SUBMISSION.exists)
        with SUBMISSION.open() as being_read:
            turn.release()
            wait_until(lambda: pd.read_csv(SUBMISSION)["price"].min() > 7)
            assert pd.read_csv(being_read)["price"].tolist() == [7] * 30  # Replaced, and not written over.
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        turn.release()

    assert pd.read_csv(SUBMISSION)["price"].tolist() == pytest.approx(list(1000 * houses()["size"][-30:]))
    assert list(SUBMISSION.parent.iterdir()) == [SUBMISSION]
    assert "1000 * test['size']" in Path("code/solution.py").read_text()
    ending = json.loads(Path("logs/journal.jsonl").read_text().splitlines()[-1])["ending"]
    assert ending["stop"]["reason"] == "interrupted"
    assert "Help a town" in server.requests[0].prompt


def test_the_time_limit_holds_even_against_a_longer_one_in_the_arguments():
    kaggle_folder()
    describe()
    with ModelServer(lambda seen: "", latency=1000) as server:
        status, _ = finish(*ONLY_MODEL, "agent.time_limit=1000", seconds=3, server=server)
    assert status != 0 and not SUBMISSION.exists()


def test_where_the_referee_has_no_test_rows_scripts_make_the_submission_and_a_misshapen_one_is_left_out():
    data = kaggle_folder()
    (data / "test.csv").rename(data / "queries.csv")
    (data / "train.csv").rename(data / "sales.csv")
    describe()
    whole = "import pandas as pd\npd.read_csv('input/queries.csv')[['id']].assign(price=5)"
    save = ".to_csv('working/submission.csv', index=False)\n"
    scripts, scores = iter([whole + save, whole + "[:3]" + save]), iter([2, 1])

    def respond(seen):
        if seen.schema:
            return json.dumps({"is_bug": False, "summary": "", "metric": next(scores)})
        if "print the value" not in seen.prompt:
            return reply(script())
        code = next(scripts)
        wait_until(lambda: "[:3]" not in code or SUBMISSION.exists())
        return reply(code)

    with ModelServer(respond) as server:
        status, complaints = finish(*ONLY_MODEL, "agent.steps=2", "task.target=price", server=server)

    assert status == 0, complaints
    assert pd.read_csv(SUBMISSION).to_dict("list") == {"id": list(range(171, 201)), "price": [5] * 30}
    assert settings()["task"]["scoring"] == "reported" and next(scores, None) is None


def test_with_no_key_data_that_the_referee_refuses_ends_with_both_reasons():
    Path("data").mkdir()
    Path("data/sentences.bin").write_bytes(b"\0")
    describe()
    status, complaints = finish()
    assert status == 2 and "no table" in complaints and "Set an API key" in complaints


@pytest.mark.parametrize(("seconds", "cause"), [("", "TIME_LIMIT_SECS"), (60, "no description.md")])
def test_a_bad_set_up_is_named(seconds, cause):
    kaggle_folder()
    status, complaints = finish(seconds=seconds)
    assert status == 2 and cause in complaints and "Traceback" not in complaints


def test_the_registrys_entries_name_real_files_and_keys():
    for entry in yaml.safe_load((ADAPTER / "config.yaml").read_text()).values():
        assert all((ADAPTER / Path(entry[key]).name).is_file() for key in ("start", "dockerfile"))
        config.load({key: str(value) for key, value in entry["kwargs"].items()})
