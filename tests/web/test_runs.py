"""What the UI does with no browser."""

import re
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import aide, need, script, search, wait_until

from aide_tree.errors import InputError
from aide_tree.experiment import folders
from aide_tree.llm.providers import OPENAI
from aide_tree.web.access import Access
from aide_tree.web.runs import Runs

KEYLESS = Access(keyless=True)


@pytest.mark.parametrize(
    "names", [[".."], ["a/.."], ["/"], [""], ["a\0"], ["é" * 200], ["a/x.csv", "b\\x.csv"]]
)
def test_an_unusable_name_is_refused_and_nothing_is_kept(names):
    with pytest.raises(InputError, match=r"name of a file|Two of the files"):
        Runs({}).start([(name, b"x") for name in names], {}, KEYLESS)
    assert [path for path in Path().rglob("*") if path.is_file()] == []


def test_an_upload_stays_in_its_folder_and_goes_if_the_command_refuses_it(tmp_path):
    names = [str(tmp_path / "a.csv"), "../../../b.csv", "C:\\x\\c.csv", "C:d.csv"]
    run = Runs({}).start([(name, b"x") for name in names], {"agent.steps": "0"}, KEYLESS)
    assert sorted(Path().rglob("*.csv")) == [Path("logs/.ui", run.name, f"{one}.csv") for one in "abcd"]
    wait_until(lambda: not list(Path().rglob("*.csv")))
    assert run.error() == "agent.steps must be 1 or more, not 0."


def test_a_provider_without_its_key_does_not_fall_back_on_another():
    with pytest.raises(InputError, match="Paste the key"):
        Runs({}).start("example_tasks/house_prices", {}, Access(provider=OPENAI))


def test_the_state_of_runs_that_were_started_elsewhere():
    folder, runs = search(script()).folder, Runs({})
    assert (runs.names(), runs.state(folder.name)) == ([folder.name], "done")
    assert runs.find(f"../logs/{folder.name}") is None
    journal = folder / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    assert runs.state(folder.name) == "stopped"
    with folders.claimed(folder):
        assert runs.state(folder.name) == "live"


def test_every_example_is_offered_with_the_goal_and_metric_of_its_readme():
    need(find_spec("streamlit"), "Streamlit")
    from aide_tree.web.form import TASKS

    readme = (folders.examples_folder() / "README.md").read_text()
    assert list(TASKS) == re.findall(r"^## ([a-z_]+)$", readme, re.M)
    commands = re.findall(r'example_tasks/(\w+) goal="(.*)" eval=(\w+)', readme)
    assert commands and all(TASKS[name] == (goal, metric) for name, goal, metric in commands)


def test_without_the_extra_one_line_says_how_to_install_it():
    code = "import sys; sys.modules['streamlit'] = None; from aide_tree.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, "ui"], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == "error: aide ui needs Streamlit. Install it with: pip install 'aide-tree[ui]'\n"


def test_a_wrong_key_or_port_is_refused():
    need(find_spec("streamlit"), "Streamlit")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for word, cause in [
            ("logdir=x", "'log_dir'"),
            ("--port=70000", "up to 65535"),
            (f"--port={taken.getsockname()[1]}", "already in use"),
        ]:
            done = aide("ui", word)
            assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (2, 1, True)
