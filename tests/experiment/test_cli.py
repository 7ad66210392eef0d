import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from model_server import KEYS, Failure, ModelServer
from support import AIDE, aide, houses, kaggle_folder, reply, script, search, wait_until

from aide_tree.tree import Journal
from aide_tree.views import summary

TASK = [
    "data_dir=data",
    "goal=Predict the price",
    "eval=RMSE",
    "agent.k_fold_validation=2",
    "agent.search.prune=false",
]
MODEL_ONLY = [*TASK, "agent.portfolio=false", "generate_report=false"]
KEYLESS = ["agent.portfolio=true"]
RUN = Path("logs/0-data")


def shown(run=RUN):
    return summary(Journal.read(run))


def coder():
    """Its first script has a bug, and each one after that is a little better."""
    count = itertools.count(1)

    def respond(seen):
        if "# Your move" not in seen.prompt:
            return "The search went well."
        number = next(count)
        return reply(
            script(
                "oops" if number == 1 else f"{900 + number} * test['size']", "import os; print(os.environ)"
            )
        )

    return respond


def test_the_example_runs_with_no_key():
    goal = ["goal=Predict the sales price for each house", "eval=RMSE between log-prices"]
    done = aide("data_dir=example_tasks/house_prices", *goal, "agent.steps=2")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("No API key") == 1
    assert done.stdout.index("'SalePrice'") < done.stdout.index("node 1")
    run = Path("logs/0-house_prices")
    result = json.loads(aide("show", run, "--json").stdout)
    assert (result["metric"], result["maximize"], result["stop_reason"]) == ("rmsle", False, "steps")
    assert result["valid_metric"] <= 0.14
    assert result["sealed_interval"][0] < result["sealed_metric"] < result["sealed_interval"][1]
    assert all(
        (run / name).stat().st_size for name in ("config.yaml", "tree_plot.html", "report.md", "results.tsv")
    )
    assert not list(Path("workspaces").iterdir())

    example = Path(__file__).parents[2] / "example_tasks" / "house_prices"
    shutil.copytree(example, "alone/input")
    shutil.copy(run / "best_solution.py", "alone")
    subprocess.run([sys.executable, "best_solution.py"], cwd="alone", check=True)
    sample = pd.read_csv(example / "sample_submission.csv")
    for submission in map(pd.read_csv, (run / "submission.csv", "alone/working/submission.csv")):
        assert (list(submission), list(submission.Id)) == (list(sample), list(sample.Id))
        assert submission.SalePrice.between(10_000, 1_000_000).all()


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_a_search_through_each_sdk_and_no_key_in_what_it_keeps(provider):
    kaggle_folder()
    serial = ["agent.search.code_ahead=0", "agent.search.num_drafts=2", "agent.search.debug_prob=1"]
    with ModelServer(coder()) as server:
        Path(".env").write_text("".join(f"{name}={value}\n" for name, value in server.env(provider).items()))
        words = ["agent.steps=4", "agent.search.policy=greedy", f"agent.portfolio={provider == 'openai'}"]
        done = aide(*TASK, *serial, *words, env=server.env(provider))
    assert done.returncode == 0, done.stderr
    made = [(node["operator"], node["status"]) for node in shown()["nodes"]]
    assert made == [
        *[("portfolio", "ok")] * (provider == "openai"),
        ("draft", "buggy"),
        ("draft", "ok"),
        ("debug", "ok"),
        ("improve", "ok"),
    ]
    assert len(server.requests) == 4 + 1
    assert "The search went well" in (RUN / "report.md").read_text()
    kept = [path.read_text(errors="replace") for path in RUN.rglob("*") if path.is_file()]
    assert any("environ(" in text for text in kept)
    assert not any(KEYS[provider] in text for text in [*kept, *(seen.prompt for seen in server.requests)])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_with_nothing_lost_or_paid_twice(how):
    kaggle_folder()
    gate, count = Path("gate").absolute(), itertools.count(1)
    gate.mkdir()
    wait = f"import os, time\nwhile not os.listdir('{gate}'): time.sleep(0.02)"

    def respond(seen):
        number = next(count)
        return reply(script(f"{900 + number} * test['size']", wait * (number == 2)))

    with ModelServer(respond) as server:
        env = server.env("openai")
        words = [*MODEL_ONLY, "agent.steps=3", "agent.search.code_ahead=0", f"exec.read={gate}"]
        process = subprocess.Popen([*AIDE, *words], env=os.environ | env, stdout=subprocess.PIPE, text=True)
        journal = RUN / "journal.jsonl"
        wait_until(lambda: journal.exists() and '"topic": "2"' in journal.read_text())
        refused = aide("resume", RUN, env=env)
        assert (refused.returncode, "still running" in refused.stderr) == (2, True)
        process.send_signal(how)
        output, _ = process.communicate()
        if how == signal.SIGINT:
            assert (process.returncode, "aide resume" in output) == (130, True)
        before = shown()["nodes"]
        assert (len(before), len(pd.read_csv(RUN / "submission.csv"))) == (1, 30)

        (gate / "open").touch()
        assert aide("resume", RUN, env=env).returncode == 0
    after = shown()["nodes"]
    assert (after[0], [node["status"] for node in after]) == (before[0], ["ok"] * 3)
    assert len(server.requests) == 3
    assert not list(Path("workspaces").iterdir())


def test_resume_refuses_other_data_or_other_folds():
    kaggle_folder()
    search(script())
    before = (RUN / "journal.jsonl").read_bytes()
    assert "settings that split" in aide("resume", RUN, "seed=1", *KEYLESS).stderr
    kaggle_folder(houses(seed=1))
    refused = aide("resume", RUN, "agent.steps=2", *KEYLESS)
    assert (refused.returncode, "data has changed" in refused.stderr) == (2, True)
    assert (RUN / "journal.jsonl").read_bytes() == before


def test_a_bad_key_stops_the_run_with_the_reason_and_it_resumes():
    kaggle_folder()
    with ModelServer(lambda seen: Failure(401, "Incorrect API key")) as server:
        done = aide(*MODEL_ONLY, "agent.steps=2", env=server.env("openai"))
        assert (done.returncode, "OPENAI_API_KEY" in done.stderr) == (2, True)
        assert shown()["stop_reason"] == "model_error"
        server.respond = lambda seen: reply(script())
        assert aide("resume", RUN, env=server.env("openai")).returncode == 0
    assert len(shown()["nodes"]) == 2


def test_no_working_script_is_status_1():
    kaggle_folder()
    with ModelServer(lambda seen: reply("raise KeyError('x')\n")) as server:
        done = aide(*MODEL_ONLY, "agent.steps=1", env=server.env("openai"))
    assert (done.returncode, "KeyError" in done.stdout, shown()["best"]) == (1, True, None)


def test_runs_that_start_together_get_distinct_rising_numbers():
    from aide_tree.experiment.folders import new_run_folder

    Path("logs/9-old").mkdir(parents=True)
    threads = [threading.Thread(target=new_run_folder, args=(Path("logs"), f"../{n}")) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(int(path.name.split("-")[0]) for path in Path("logs").glob("*-*")) == list(range(9, 18))


BAD_TABLES = {
    "no rows": houses()[:0],
    "only one class": houses().assign(price=1),
    "Labels are missing": houses().assign(price=lambda table: table.price.mask(table.id == 5)),
    "needs numbers": houses().assign(price=lambda table: table.town),
    "at least 10": houses(4),
}


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("data_dir=dta", "no file or folder 'dta'. Did you mean 'data'?"),
        ("agent.stps=3", "Did you mean 'agent.steps'?"),
        ("agent.steps=ten", "must be a whole number"),
        ("task.target=prise", "Did you mean 'price'?"),
        ("task.metric=rmsee", "Did you mean 'rmse'?"),
        ("agent.search.policy=gredy", "Did you mean 'greedy'?"),
        ("agent.code.model=claude-sonnet-5-6", "ANTHROPIC_API_KEY"),
        ("agent.portfolio=false", "Set an API key"),
        ("desc_file=task.md", "no file or folder"),
        ("price", "in quotes"),
        *(("seed=0", message) for message in BAD_TABLES),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_run(word, message):
    Path("data").mkdir()
    BAD_TABLES.get(message, houses()).to_csv("data/train.csv", index=False)
    done = aide(*TASK, word)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not Path("logs").exists()


def test_help_imports_nothing_heavy():
    code = (
        "import sys; sys.argv[1:] = ['--help']; from aide_tree.cli import main; main(); print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "aide resume RUN" in output
    assert not {"numpy", "omegaconf", "rich", "asyncio"} & set(output.split())
