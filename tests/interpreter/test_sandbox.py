"""What a script can reach. Every target is a file, socket or process that the test made."""

import asyncio
import os
import platform
import select
import socket
from contextlib import ExitStack

import pytest
from support import need

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError
from aide_tree.interpreter import LocalRunner
from aide_tree.interpreter.warm import Isolation, landlock
from aide_tree.render import render


def allowed(pool, attempts, **job):
    """The statements that run without an OSError."""
    code = f"""
        import ctypes, os, resource, socket
        for attempt in {attempts!r}:
            try:
                exec(attempt)
                print(attempt)
            except OSError:
                pass
    """
    return pool.output(code, **job).splitlines()


def reads(*paths):
    return [f"open({str(path)!r}).read()" for path in paths]


def test_only_what_is_granted_can_be_read(each_host):
    host, site = each_host, each_host.site_packages
    granted = [host.write(name) for name in ("data/train.csv", "extra/notes", site / "tool/__init__.py")]
    closed = ["data/labels.csv", ".env", "logs/journal.jsonl", "extra/private/key", "extra/.env"]
    closed = [host.write(name) for name in (*closed, site / "tool/examples/labels.csv")]
    image = host.write(site / "tool/examples/images/1.png")
    (image.parent / "link").symlink_to(closed[0])
    (image.parent / "granted link").symlink_to(granted[0])
    # The whole folder is hidden, as with data_dir=. , and the environment lies inside it.
    hidden = [host.folder, site / "tool/examples", host.folder / "extra/private", host.folder / "extra/.env"]
    pool = host.pool(hidden=hidden, read=[str(host.folder / "extra")])

    inputs = {"input/train.csv": granted[0], "input/images": image.parent}
    fine = reads(*granted, "input/train.csv", "input/images/1.png", "input/images/granted link")
    fine += ["import tool, sqlite3, ssl"]
    refused = reads(*closed, "input/images/link", "input/images/../labels.csv")
    refused += [f"os.link({str(closed[0])!r}, 'working/link')", f"os.listdir({str(closed[2].parent)!r})"]
    assert allowed(pool, fine + refused, inputs=inputs) == fine
    assert allowed(pool, reads(granted[0], image)) == []


def test_a_hidden_path_that_appears_during_a_job_stays_hidden(each_host):
    each_host.write("extra/notes")
    logs = each_host.folder / "extra/out/logs"
    pool = each_host.pool(hidden=[logs], read=[str(each_host.folder / "extra")])
    future, folder = pool.running(f"import atexit; atexit.register(lambda: print(open('{logs}/a').read()))")
    each_host.write(logs / "a")
    (folder / "go").touch()
    assert "Errno" in future.result().output and "secret" not in future.result().output


def test_nothing_outside_can_be_changed(each_host):
    data, extra = each_host.write("data/train.csv"), each_host.write("extra/notes")
    other, module = each_host.write("other"), each_host.write(each_host.site_packages / "module.py")
    pool = each_host.pool(read=[str(extra.parent)])
    before = [
        (path.read_text(), path.stat().st_mode, path.stat().st_nlink) for path in (data, extra, other, module)
    ]

    attempts = []
    for path in map(str, ("input/train.csv", data, extra, module)):
        attempts += [f"open({path!r}, 'w')", f"open({path!r}, 'a')", f"os.truncate({path!r}, 0)"]
        attempts += [f"os.open({path!r}, os.O_TRUNC)", f"os.link(os.path.realpath({path!r}), 'link')"]
    attempts += [f"os.remove('{extra}')", f"os.rename('{extra}', 'mine')", f"os.mkdir('{extra.parent}/new')"]
    assert allowed(pool, attempts, inputs={"input/train.csv": data}) == []
    # These may appear to work: without namespaces chmod does nothing here, and with them /tmp is private.
    quiet = [f"os.chmod('{path}', 0o777)" for path in (data, extra, other, module)]
    quiet += [f"os.fchmod(os.open('{data}', 0), 0)", f"open('{other}', 'w')", f"open('{other}.new', 'w')"]
    allowed(pool, quiet, inputs={"input/train.csv": data})

    after = [
        (path.read_text(), path.stat().st_mode, path.stat().st_nlink) for path in (data, extra, other, module)
    ]
    assert after == before
    assert not other.with_suffix(".new").exists()


@pytest.mark.parametrize("network", [False, True])
def test_the_hosts_sockets_are_out_of_reach(each_host, network):
    folder = each_host.folder
    listeners = [
        ("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0)),
        ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0)),
        ("AF_UNIX", "SOCK_STREAM", f"\0{folder}"),
        ("AF_UNIX", "SOCK_DGRAM", f"\0{folder}"),
        ("AF_UNIX", "SOCK_STREAM", f"{folder}/stream"),
        ("AF_UNIX", "SOCK_DGRAM", f"{folder}/datagram"),
    ]
    with ExitStack() as stack:
        servers, attempts = [], []
        for family, kind, address in listeners:
            server = stack.enter_context(socket.socket(getattr(socket, family), getattr(socket, kind)))
            server.bind(address)
            servers.append(server)
            client, address = f"socket.socket(socket.{family}, socket.{kind})", server.getsockname()
            if kind == "SOCK_STREAM":
                server.listen()
                attempts += [f"{client}.connect({address!r})"]
            else:
                attempts += [f"{client}.sendto(b'x', {address!r})"]
                attempts += [f"socket.socketpair(type=socket.{kind})[0].sendto(b'x', {address!r})"] * (
                    family == "AF_UNIX"
                )
        allowed(each_host.pool(network=network), attempts)
        reached = select.select(servers, [], [], 0)[0]
    assert (reached[:2] == servers[:2]) if network else reached == []


def test_other_processes_and_jobs_are_out_of_reach(each_host):
    pool = each_host.pool()
    isolation = pool.runner.isolation
    name = f"{each_host.folder.name}.file"
    neighbour, folder = pool.running(
        f"import os; open('working/a', 'w'); open(os.environ['TMPDIR'] + '/{name}', 'w')"
        + f"; open('/dev/shm/{name}', 'w')" * isolation.namespaces
    )
    ours = [os.getpid(), *(process.pid for process in each_host.processes())]
    assert len(ours) >= 4  # The driver, the warm parent, a keeper and the other script.

    attempts = reads(folder / "main.py", folder / "working/a", folder / f"../tmp/{name}", f"/tmp/{name}")
    attempts += [*reads(f"/dev/shm/{name}"), f"open(os.environ['TMPDIR'] + '/{name}')"]
    for pid in [*ours, "{os.getppid()}"]:
        attempts += [
            f"open(f'/proc/{pid}/{part}', 'rb')"
            for part in ("environ", "mem", f"root{each_host.folder}/venv/pyvenv.cfg", "fd/0")
        ]
    for pid in ours:
        attempts += [f"resource.prlimit({pid}, resource.RLIMIT_NOFILE)"]
        attempts += [f"if ctypes.CDLL(None).ptrace(0x4206, {pid}, None, None): raise OSError"]
        attempts += [f"os.kill({pid}, 0)"] * (isolation.namespaces or isolation.landlock >= landlock.SIGNALS)
        attempts += reads(f"/proc/{pid}/cmdline") * isolation.namespaces
    assert allowed(pool, attempts) == []
    allowed(pool, [f"os.kill(os.getppid(), {number})" for number in (2, 15, 19, 9)])

    (folder / "go").touch()
    assert neighbour.result().error == ""


def test_children_do_not_outlive_their_job(each_host):
    pool = each_host.pool(workers=1)
    pool.output("")
    before = each_host.processes()
    code = """
        import os, subprocess, sys, time
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"], start_new_session=True)
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                time.sleep(99)
            os._exit(0)
        os.wait()
    """
    future, folder = pool.running(code)
    assert len(each_host.processes()) == len(before) + 3
    (folder / "go").touch()
    assert future.result().error == ""
    assert each_host.processes() == before


def test_only_plain_files_are_results_and_the_workspace_is_removed(each_host):
    labels, pool = each_host.write("labels.csv"), each_host.pool()
    code = f"""
        import os
        os.makedirs("working/a/b")
        open("working/a/b/kept", "w").write("kept")
        os.symlink("{labels}", "working/link"); os.symlink("{labels.parent}", "working/folder")
        os.mkfifo("working/fifo")
        for path in ("working/a/b/kept", "working/a/b", "working/a", "working"):
            os.chmod(path, 0)
        os.chmod(".", 0)
    """
    first, second = each_host.folder / "first", each_host.folder / "second"
    pool.output(code, results=first)
    pool.output(f"import os; os.rmdir('working'); os.symlink('{labels.parent}', 'working')", results=second)
    assert [str(path.relative_to(first)) for path in sorted(first.rglob("*"))] == ["a", "a/b", "a/b/kept"]
    assert (first / "a/b/kept").read_text() == "kept"
    assert list(second.iterdir()) == list(pool.workspace.iterdir()) == []
    assert labels.read_text() == "# secret"


def test_with_the_sandbox_off_a_hard_link_is_still_no_result(host):
    labels = host.write("labels.csv")
    host.pool(sandbox=False).output(
        f"import os; os.link('{labels}', 'working/a')", results=host.folder / "out"
    )
    assert list((host.folder / "out").iterdir()) == []


def test_processes_can_work_together(each_host):
    code = """
        import asyncio, multiprocessing, os
        if __name__ == "__main__":
            asyncio.run(asyncio.sleep(0))
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(abs, [-1]), os.geteuid())
    """
    user = 65534 if each_host.user == "nobody" else os.geteuid()
    assert each_host.pool(under="a b").output(code) == f"[1] {user}\n"


def test_the_project_is_not_opened_by_being_on_the_search_path(host, monkeypatch):
    notes, module = host.write("project/notes"), host.write("modules/module.py", "")
    monkeypatch.chdir(notes.parent)
    monkeypatch.setenv("PYTHONPATH", f"{notes.parent}:.:{module.parent}")
    assert allowed(host.pool(), [*reads(notes), "import module"]) == ["import module"]


def test_the_host_is_probed_and_refused_if_it_cannot_isolate(host):
    unshare = {"x86_64": 272, "aarch64": 97}.get(platform.machine())
    need(unshare and landlock.version(), "Landlock")
    plain = host.python
    host.python = host.wrap("without_calls.py", unshare)  # As in Docker.
    assert host.pool().runner.isolation == Isolation(landlock=landlock.version())

    host.python = plain
    python = str(host.wrap("without_calls.py", unshare, 444))
    with pytest.raises(InputError, match=r"exec\.sandbox=off"):
        asyncio.run(LocalRunner(ExecConfig(python=python), host.folder, []).start())
    assert host.pool(python=python, sandbox=False).output("print(1)") == "1\n"


def test_a_script_can_make_its_own_files_executable_and_is_told_if_sockets_fail(each_host):
    pool = each_host.pool()
    code = """
        import multiprocessing, os, subprocess
        for name in "abc":
            with open(name, "w") as file:
                file.write(f"#!/bin/sh\\necho {name}")
        os.chmod("a", 0o755)
        os.fchmod(os.open("b", 0), 0o755)
        subprocess.run("chmod +x c && ./a && ./b && ./c", shell=True)
        try:
            print(multiprocessing.Manager().list([True])[0])
        except PermissionError:
            print(False)
    """
    assert pool.output(code).split() == ["a", "b", "c", str(pool.machine.own_sockets)]
    prompt = render("prompts/machine.md", machine=pool.machine, seconds=1)
    assert ("num_workers=0" in prompt) != pool.machine.own_sockets
