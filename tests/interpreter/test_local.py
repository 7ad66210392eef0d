"""The local runner's settings, and what happens when something other than a script dies."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import need

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError
from aide_tree.interpreter import LocalRunner, resources

GB = 2**30
DETACH = "import os, time\nif os.fork() == 0:\n    os.setsid()\n    time.sleep(99)\n"
NEVER_IMPORTS = "import ctypes; open(__file__ + '.began', 'w'); ctypes.PyDLL(None).sleep(99)"


def test_importing_is_light():
    code = "import aide_tree.interpreter, sys; assert not {'numpy', 'pandas'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("key", "value"),
    [("memory", "lots"), ("memory", "-1GB"), ("memory", "4"), ("python", "no/such"), ("read", ["no/such"])],
)
def test_a_bad_setting_is_named(tmp_path, key, value):
    with pytest.raises(InputError, match=f"exec.{key}"):
        LocalRunner(ExecConfig(**{key: value}), tmp_path, [])


def test_a_program_that_is_not_python_is_named(tmp_path):
    with pytest.raises(InputError, match=r"exec\.python=.*false did not start"):
        asyncio.run(LocalRunner(ExecConfig(python="false"), tmp_path, []).start())


@pytest.mark.parametrize(
    ("settings", "cpus", "cores", "memory", "expected"),
    [
        ({}, 2, 2, 10, (2, 1, 4 * GB)),
        ({}, 64, 64, 320, (16, 4, 16 * GB)),
        ({}, 64, 2, 10, (2, 1, 4 * GB)),
        ({}, 8, 8, 5, (2, 4, 2 * GB)),
        ({"memory": "8 gb"}, 8, 8, 20, (2, 4, 8 * GB)),
        ({"memory": "512M", "workers": 5}, 2, 2, 10, (5, 1, GB // 2)),
        ({"memory": "1.5GiB", "workers": 1}, 6, 6, 10, (1, 6, 1.5 * GB)),
        ({"memory": str(GB)}, 1, 1, 1, (1, 1, GB)),
    ],
)
def test_the_machine_is_shared_out(settings, cpus, cores, memory, expected):
    shares = resources.share(
        ExecConfig(**settings), resources.Resources(list(range(cpus)), cores, memory * GB)
    )
    assert (len(shares.cpus), shares.cores, shares.memory) == expected
    if len(shares.cpus) <= cpus:
        assert [cpu for own in shares.cpus for cpu in own] == list(range(cpus))


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "4096"}),
        (
            "2:cpu,cpuacct:/docker/a\n1:memory:/docker/a",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_cgroup_limits_count(tmp_path, groups, files):
    for name, text in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    found = resources.measure(tmp_path)
    assert (found.cores, found.memory) == (1, 4096)


def test_a_slow_import_holds_up_neither_other_jobs_nor_closing(host, until):
    module = host.write(host.site_packages / "catboost.py", NEVER_IMPORTS)
    pool = host.pool()
    other, _ = pool.running(timeout=1.5)
    heavy = pool.submit("import catboost")
    until(module.with_suffix(".py.began").exists)
    assert other.result().error == "Timed out after 1.5 s"
    heavy.cancel()
    assert pool.output("print(1)") == "1\n"
    pool.close()
    assert host.processes() == []


def test_the_pool_recovers_from_the_death_of_its_own_processes(host, until):
    pool = host.pool(workers=1)
    pool.output("")
    for process in host.processes():
        process.kill()
    until(lambda: not host.processes())
    future, _ = pool.running()
    for process in host.processes():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert future.result().error.startswith("Killed")
    assert pool.output("print(1)") == "1\n"
    assert list(pool.workspace.iterdir()) == []


def test_an_import_that_crashes_fails_only_the_scripts_that_need_it(host):
    host.write(host.site_packages / "lightgbm.py", "import os; os.abort()")
    pool = host.pool()
    needs_it, does_not = pool.submit("import lightgbm"), pool.submit("")
    assert (needs_it.result().error, does_not.result().error) == ("Killed by SIGABRT (aborted)", "")


@pytest.mark.parametrize("sandbox", [True, False])
def test_nothing_survives_the_driver_and_ctrl_c_reaches_only_it(host, until, sandbox):
    host.pool(sandbox=sandbox).close()
    module = host.write(host.site_packages / "catboost.py", NEVER_IMPORTS)
    waits = (
        DETACH
        + "open('up', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)\nopen('on', 'w')\ntime.sleep(99)"
    )
    script = f"""
import asyncio, pathlib, signal
from aide_tree.config import ExecConfig
from aide_tree.interpreter import Job, LocalRunner
async def main():
    signal.signal(signal.SIGINT, lambda *_: None)
    config = ExecConfig(python="{host.python}", workers=2, sandbox={sandbox})
    runner = LocalRunner(config, pathlib.Path("{host.folder}/workspace"), [])
    await asyncio.gather(*(runner.run(Job({{"a.py": code}}, 99)) for code in [{waits!r}, "import catboost"]))
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as driver:
        try:
            until(
                lambda: (
                    list(host.folder.glob("workspace/*/run/up")) and module.with_suffix(".py.began").exists()
                )
            )
            os.killpg(driver.pid, signal.SIGINT)
            (folder,) = host.folder.glob("workspace/*/run")
            (folder / "go").touch()
            until((folder / "on").exists)
        finally:
            driver.kill()
    until(lambda: not host.processes())
    assert list((host.folder / "workspace").iterdir()) == []


def test_jobs_that_run_at_once_have_cores_of_their_own(host):
    need(len(os.sched_getaffinity(0)) > 1, "two cores")
    pool = host.pool()
    code = "import os; print(*os.sched_getaffinity(0))"
    first, folder = pool.running(code)
    second = pool.output(code)
    (folder / "go").touch()
    assert sorted(map(int, (first.result().output + second).split())) == sorted(os.sched_getaffinity(0))
