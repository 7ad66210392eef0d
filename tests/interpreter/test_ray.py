"""What only a cluster has: data that travels, machines that differ or die, and Ray's own processes."""

import importlib.util
import os
import secrets
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import Scripted, aide, houses, need, nodes, reply, script, search

from aide_tree import Experiment, InputError
from aide_tree.experiment.solution import predict

PROBLEM = """
from pathlib import Path
from aide_tree import BaseProblem

class Guess(BaseProblem):
    template_program = "def guess():\\n    return 1\\n"
    task_description = "Guess the number."

    def __init__(self, name="number.txt"):
        self.path = Path(__file__).with_name(name)
        self.text = str(self.path)

    def held_out(self):
        return Guess("held_out.txt")

    def evaluate_program(self, program_str, guess):
        assert self.path.samefile(self.text)
        return abs(guess() - float(self.path.read_text()))
"""


@pytest.fixture(autouse=True)
def ray_extra(monkeypatch):
    need(importlib.util.find_spec("ray"), "the ray extra")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


def actors(cluster):
    found = []
    for machine in cluster.machines.values():
        for process in machine.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += [process] * "".join(process.cmdline()).startswith("ray::Agent")
    return found


def test_content_travels_once_to_each_machine(cluster, tmp_path):
    pool, content = cluster.pool(), secrets.token_bytes(1000)
    for name in ("one/a", "two/b"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(content)

    def copies(path):
        """The file that a job finds on each machine, and when it was written."""
        jobs = [pool.running(inputs={"in": path}) for _ in range(2)]
        found = {(folder / "in").resolve() for _, folder in jobs}
        found = {next(place.iterdir()) if place.is_dir() else place for place in found}
        for future, folder in jobs:
            (folder / "go").touch()
            future.result()
        assert {file.read_bytes() for file in found} == {content}
        return {
            file.relative_to(cluster.folder).parts[0]: (file.stat().st_ino, file.stat().st_mtime_ns)
            for file in found
        }

    first = copies(tmp_path / "one/a")
    assert first.keys() == cluster.machines.keys()
    assert copies(tmp_path / "one/a") == copies(tmp_path / "two") == first


def test_a_hidden_file_in_an_input_does_not_travel(cluster):
    cluster.host.write("data/.env")
    data = cluster.host.write("data/train.csv").parent
    assert (
        cluster.pool().output("import os; print(os.listdir('in'))", inputs={"in": data}) == "['train.csv']\n"
    )


def test_only_the_machine_with_a_gpu_gets_jobs_that_want_one(cluster, until):
    pool, show = cluster.pool(), "import os; print(repr(os.environ['CUDA_VISIBLE_DEVICES']))"
    assert pool.machine.gpus == ("Big with 8.0 GB of memory to use",)
    first, folder = pool.running(f"{show}  # cuda")
    second = pool.submit(f"{show}  # cuda", priority=-1)
    assert pool.output(show) == "''\n" and not second.done()
    (folder / "go").touch()
    assert first.result().output == second.result().output == "'0'\n"


def test_a_job_for_this_machines_paths_is_refused(cluster, tmp_path):
    with pytest.raises(InputError, match=r"exec\.runner=local"):
        cluster.pool().run("", writable=[tmp_path])


def test_a_script_reaches_neither_other_inputs_nor_ray(cluster, tmp_path):
    # Even though the folder around all of it is granted.
    pool = cluster.pool(read=[str(cluster.folder)])
    for name in ("other", "own"):
        (tmp_path / name).write_text(name)
    for future, folder in [pool.running(inputs={"in": tmp_path / "other"}) for _ in range(2)]:
        (folder / "go").touch()
        future.result()
    host, port = cluster.address.split(":")
    code = """
        import socket
        for attempt in {}:
            try:
                exec(attempt)
                print(attempt)
            except OSError:
                pass
    """
    for machine, wish in (("gpu", "# cuda"), ("cpu", "")):
        folder = cluster.folder / machine
        cached = [path for path in folder.glob("aide-jobs-*/[bi]*/**/*") if path.is_file()]
        sockets = [path for path in folder.glob("ray/session_2*/sockets/*") if path.is_socket()]
        logs = list(folder.glob("ray/session_2*/logs/raylet.*"))
        assert len(cached) == len(sockets) == 2 and logs
        fine = ["open('in')", f"open('{folder}/bin/nvidia-smi')"]
        refused = [f"open('{path}')" for path in (*cached, *logs, tmp_path / "other")]
        refused += [f"socket.socket(socket.AF_UNIX).connect('{path}')" for path in sockets]
        refused += [f"socket.create_connection(('{host}', {port}))"]
        output = pool.output(code.format(fine + refused) + f"    {wish}", inputs={"in": tmp_path / "own"})
        assert output.splitlines() == fine


def test_lost_jobs_run_again_but_not_for_ever(cluster, until):
    pool = cluster.pool()
    future, folder = pool.running("# cuda")
    for _ in range(3):
        until(lambda: [job for job in pool.job_folders() if (job / "run/up").exists()])
        (folder,) = pool.job_folders()
        (actor,) = [one for one in actors(cluster) if folder.is_relative_to(one.environ()["TMPDIR"])]
        assert not future.done()
        actor.kill()
        until(lambda gone=folder.parents[1]: not gone.exists())  # With the data that was sent there.
    assert future.result(60).error.startswith("Given up: 3 times")


def test_a_faulty_machine_is_dropped_and_with_none_left_the_error_says_so(cluster, caplog):
    pool = cluster.pool(patience=0)
    for own in cluster.folder.glob("cpu/aide-jobs-*"):
        with suppress(FileNotFoundError):  # That of an earlier pool may be going.
            (own / "jobs").touch()  # No job's folder can be made.
    future, folder = pool.running()
    assert folder.is_relative_to(cluster.folder / "gpu") and "Not a directory" in caplog.text
    for actor in actors(cluster):
        with suppress(psutil.NoSuchProcess):
            actor.kill()
    with pytest.raises(OSError, match=r"No machine of the Ray cluster is left\. Lost "):
        future.result(60)


def test_another_version_on_a_machine_is_named(cluster, monkeypatch):
    monkeypatch.setattr("aide_tree.interpreter.cluster.agent.edition", lambda: "9.9")
    with pytest.raises(InputError, match=r"has aide-tree \d.*, and this machine has 9\.9"):
        cluster.pool(memory="201MB")


def test_a_package_that_one_machine_lacks_is_named(cluster):
    for machine, python in zip(cluster.machines, (sys.executable, cluster.host.python), strict=True):
        (cluster.folder / machine / "bin/own-python").write_text(f'#!/bin/sh\nexec {python} "$@"\n')
        (cluster.folder / machine / "bin/own-python").chmod(0o755)
    with pytest.raises(InputError, match=r"lacks numpy \d.*same packages"):
        cluster.pool(python="own-python")


def test_a_heuristic_finds_its_files_on_every_machine(cluster):
    for name, text in {"prob.py": PROBLEM, "number.txt": "4", "held_out.txt": "4.5"}.items():
        Path("guess").mkdir(exist_ok=True)
        Path("guess", name).write_text(text)
    cluster.free()
    settings = {"runner": "ray", "python": str(cluster.host.python)}
    model = Scripted(*(reply(f"def guess():\n    return {number}\n") for number in (2, 3, 4)))
    experiment = Experiment(problem="guess", backend=model, exec=settings, generate_report=False, quiet=True)
    best = experiment.run(3)
    assert sorted(node.score.value for node in nodes(experiment.journal)) == [0, 1, 2, 3]
    assert (best.valid_metric, best.sealed_metric) == (0, 0.5)


def test_a_run_loses_no_node_when_a_machine_is_killed(cluster, until, caplog):
    # On the doomed machine one script waits, so that the kill is sure to meet it.
    waits = f"""import os, time
if os.path.realpath("input/train.csv").startswith("{cluster.folder}/cpu/"):
    open("waiting", "w").close()
    time.sleep(99)"""

    def kill():
        until(lambda: list(cluster.folder.glob("cpu/aide-jobs-*/jobs/*/run/waiting")), 90)
        cluster.kill("cpu")

    cluster.free()
    (killer := threading.Thread(target=kill)).start()
    scripts = [script("900 * test['size']"), script(before=waits), script("1100 * test['size']")]
    journal = search(*scripts, exec__runner="ray")
    killer.join()

    assert "cpu" not in cluster.machines and "Its jobs run again elsewhere" in caplog.text
    assert [node.status for node in nodes(journal)] == ["ok"] * 3
    assert len(pd.read_csv(journal.folder / "submission.csv")) == 30
    cluster.free()
    rows = houses(5).drop(columns="price")
    assert predict(journal.folder, rows.astype(str), False)["price"].corr(rows["size"]) == pytest.approx(1)

    # And a machine that joins later is used.
    pool = cluster.pool(memory="202MB")
    _, first = pool.running()
    assert pool.machine.workers == 1
    cluster.folder.joinpath("cpu").rename(cluster.folder / "dead")
    cluster.add("cpu")
    assert pool.running()[1].is_relative_to(cluster.folder / "cpu") and first.exists()


def test_a_cluster_of_our_own_is_private_and_ends_with_the_driver(host, until):
    driver = f"""
import asyncio
from aide_tree.config import ExecConfig
from aide_tree.interpreter import Job
from aide_tree.interpreter.cluster.runner import RayRunner
code = "import time; open('up', 'w'); time.sleep(99)"
asyncio.run(RayRunner(ExecConfig(python="{host.python}"), []).run(Job({{"a.py": code}}, 99)))
"""
    own = {"HOME": str(host.folder), "TMPDIR": str(host.folder), "OPENAI_API_KEY": "sk-secret"}
    process = psutil.Popen([sys.executable, "-c", driver], env={**os.environ, **own})
    try:
        until(lambda: list(host.folder.glob("aide-jobs-*/jobs/*/run/up")), 90)
        family, addresses, commands = process.children(recursive=True), [], []
        for one in family:
            with suppress(psutil.NoSuchProcess):
                assert "sk-secret" not in one.environ().values()
                addresses += [each.laddr.ip for each in one.net_connections()]
                commands += one.cmdline()
        addresses += [each.laddr.ip for each in process.net_connections()]
    finally:
        process.kill()
        process.wait()
    assert addresses and {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert not [word for word in commands if word.endswith("/dashboard.py")]
    (folder,) = {Path(word.partition("=")[2]) for word in commands if word.startswith("--temp_dir=")}
    until(lambda: not (any(map(is_alive, family)) or host.processes() or folder.exists()))
    until(lambda: not list(host.folder.glob("aide-jobs-*")))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_repository_and_the_network_are_refused(tmp_path):
    repo = {"path": tmp_path, "files": ["a"], "command": "true", "metric": "score", "maximize": True}
    with pytest.raises(InputError, match=r"Leave out exec\.runner=ray"):
        Experiment(repo=repo, goal="Be quick", exec={"runner": "ray"}).run()
    with pytest.raises(InputError, match="could reach Ray"):
        search(script(), exec__runner="ray", exec__network=True)


def test_a_wrong_address_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = aide("check", "example_tasks/bin_packing", "exec.runner=ray", env={"RAY_ADDRESS": address})
    assert done.returncode == 2 and f"Cannot join the Ray cluster at {address}" in done.stderr
