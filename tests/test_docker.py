"""What can be checked of the image with no engine."""

import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

import pandas as pd
import psutil
import pytest
from model_server import ModelServer
from support import AIDE, kaggle_folder, need, reply, script, wait_until

from aide_tree.interpreter.warm import landlock

ROOT = Path(__file__).resolve().parents[1]
NOBODY = 65534
# unshare, setns, mount, umount2, pivot_root and pidfd_getfd: Docker's default profile gives them EPERM.
REFUSED = {"x86_64": (272, 308, 165, 166, 155, 438), "aarch64": (97, 268, 40, 39, 41, 438)}


def enters_image(name):
    """As in Docker, the last pattern that matches the file or a folder above it decides."""
    enters, path = True, PurePosixPath(name)
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line and not line.startswith("#"):
            pattern = re.escape(line.lstrip("!")).replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
            if any(re.fullmatch(pattern, str(part)) for part in (path, *path.parents[:-1])):
                enters = line.startswith("!")
    return enters


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="only Git knows which examples are ours")
def test_the_image_gets_the_package_and_nothing_private():
    for dockerfile in (ROOT / "Dockerfile", ROOT / "benchmarks/mle_bench/Dockerfile"):
        copied = " ".join(re.findall(r"(?m)^COPY (.+) \S+$", dockerfile.read_text())).split()
        tracked = subprocess.check_output(
            ["git", "ls-files", "--error-unmatch", *copied], cwd=ROOT, text=True
        )
        assert [name for name in tracked.splitlines() if not enters_image(name)] == []
    private = [".env", ".git/config", "logs/0-run/journal.jsonl", "workspaces/a/b", "data/train.csv"]
    private += [f"example_tasks/{name}" for name in ("mine/train.csv", "mine.csv", "tsp/.env", "tsp/logs/a")]
    assert list(filter(enters_image, private)) == []


@pytest.fixture
def volume():
    need(sys.platform == "linux" and os.geteuid() == 0, "root on Linux, to become another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        yield Path(folder).resolve()


def in_container(volume, *words):
    """The command that makes aide process 1, as an ordinary user who can make no namespace."""
    command = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    need(subprocess.run([*command, "true"], capture_output=True).returncode == 0, "the right to mount")
    need(platform.machine() in REFUSED and landlock.version(), "Landlock")
    helpers = ROOT / "tests" / "interpreter"
    command += [sys.executable, helpers / "as_nobody.py", sys.base_prefix, ROOT, sys.prefix, volume, "--"]
    command += [sys.executable, helpers / "without_calls.py", *REFUSED[platform.machine()], "--"]
    return list(map(str, [*command, *AIDE, *words]))


def test_as_process_one_under_dockers_profile_it_isolates_reaps_and_stops(volume):
    data = kaggle_folder(folder=volume / "data")
    tidy = script(before="import os\nos.system('setsid sleep 600 &')\nassert os.getuid() == 65534")
    replies = iter([reply(script(before=f"open({str(data / 'train.csv')!r})")), reply(tidy)])
    words = ["data_dir=data", "goal=Predict the price", "eval=RMSE", "agent.k_fold_validation=2"]
    words += ["agent.code.model=scripted", "agent.portfolio=false", "agent.search.code_ahead=0"]
    endless = reply("import os\nos.execvp('sleep', ['sleep', '700'])\n")

    with ModelServer(lambda seen: next(replies, endless)) as server:
        env = os.environ | server.env("openai") | {"HOME": str(volume)}
        with subprocess.Popen(in_container(volume, *words), cwd=volume, env=env) as container:
            try:
                wait_until(lambda: container.poll() is not None or ["sleep", "700"] in inside(container))
                (first,) = psutil.Process(container.pid).children()
                assert re.search(r"(?m)^NSpid:.*\s1$", Path(f"/proc/{first.pid}/status").read_text())
                assert ["sleep", "600"] not in inside(container)
                wait_until(lambda: None not in inside(container))
                first.send_signal(signal.SIGTERM)  # As `docker stop` does.
                assert container.wait(60) == 130
            finally:
                container.kill()

    run = volume / "logs" / "0-data"
    results = pd.read_csv(run / "results.tsv", sep="\t")
    assert results["status"].tolist() == ["buggy", "ok"] and "PermissionError" in results.iloc[0].to_string()
    assert (run / "submission.csv").stat().st_uid == NOBODY
    assert list((volume / "workspaces").iterdir()) == []


def inside(container):
    """The command line of each process, which is None for a zombie."""
    lines = []
    for process in psutil.Process(container.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            lines.append(process.as_dict(["cmdline"])["cmdline"] or None)
    return lines
