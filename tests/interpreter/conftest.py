import asyncio
import importlib.util
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import venv
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from support import need

from aide_tree.config import ExecConfig
from aide_tree.errors import InputError
from aide_tree.interpreter import Job, LocalRunner, resources, warm
from aide_tree.interpreter.warm import Isolation

NOBODY = 65534
LAYERS = {
    "both": Isolation(namespaces=True, landlock=sys.maxsize),
    "namespaces": Isolation(namespaces=True),
    "landlock": Isolation(landlock=sys.maxsize),
    "first landlock": Isolation(landlock=1),
}


class Pool:
    """A runner whose event loop is in a thread of its own, as under `Experiment`."""

    def __init__(self, folder, hidden=(), at_most=LAYERS["both"], runner=None, **settings):
        self.workspace = folder if runner else folder / "workspace"
        self.runner = runner or LocalRunner(ExecConfig(**settings), self.workspace, hidden, at_most=at_most)
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def start(self):
        self.machine = self.call(self.runner.start()).result(60)
        return self

    def submit(self, code, timeout=60, helpers=None, **more):
        return self.call(
            self.runner.run(Job({"main.py": textwrap.dedent(code), **(helpers or {})}, timeout, **more))
        )

    def run(self, code, **more):
        return self.submit(code, **more).result(120)

    def output(self, code, **more):
        outcome = self.run(code, **more)
        assert outcome.error == "", outcome.output
        return outcome.output

    def running(self, code="", **more):
        """Start a job that runs `code` and then waits for a file named `go`. Gives its future and folder."""
        wait = (
            "\nimport os, time\nopen('up', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)\n"
        )
        before = self._up()
        future = self.submit(textwrap.dedent(code) + wait, **more)
        _until(lambda: self._up() - before or future.done())
        assert not future.done(), future.result()
        return future, (self._up() - before).pop().parent

    def job_folders(self):
        return [*self.workspace.glob("job-*"), *self.workspace.glob("*/aide-jobs-*/jobs/job-*")]

    def _up(self):
        return {folder / "run/up" for folder in self.job_folders() if (folder / "run/up").exists()}

    def close(self):
        if not self.loop.is_closed():
            self.call(self.runner.close()).result(60)
            self.loop.call_soon_threadsafe(self.loop.stop)
            self.thread.join()
            self.loop.close()


class Host:
    """A folder, and a Python with nothing installed, for the pools of one test."""

    def __init__(self, layers="both", user="own"):
        need(sys.platform == "linux", "Linux")
        self.layers, self.user, self.pools = layers, user, []
        self.folder = Path(tempfile.mkdtemp(prefix="aide-test-")).resolve()
        venv.create(self.folder / "venv", symlinks=True)
        self.site_packages = next(self.folder.glob("venv/lib/*/site-packages"))
        self.python = self.folder / "venv/bin/python"
        if user == "nobody":
            self.python = self.wrap("as_nobody.py", sys.base_prefix, self.folder, Path(warm.__file__).parent)

    def wrap(self, helper, *arguments):
        words = [sys.executable, "-S", Path(__file__).with_name(helper), *arguments, "--", self.python]
        path = self.write(f"{helper}.sh", f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        path.chmod(0o755)
        return path

    def write(self, name, text="# secret"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self.hand_over()
        return path

    def hand_over(self):
        """Only the sandbox may stand between a script and these files, never their modes."""
        if self.user == "nobody":
            for path in (self.folder, *self.folder.rglob("*")):
                os.lchown(path, NOBODY, NOBODY)

    def pool(self, *, under="", **settings):
        """A started pool."""
        self.hand_over()
        wanted = LAYERS[self.layers]
        pool = Pool(
            self.folder / under, at_most=wanted, **{"python": str(self.python), "workers": 2, **settings}
        )
        pool.processes, pool.machines = self.processes, 1
        self.pools.append(pool)
        with suppress(InputError):
            pool.start()
        if settings.get("sandbox", True):
            got = pool.runner.isolation
            if self.layers == "both":
                need(got != Isolation(), "Landlock or user namespaces")
            else:
                need(got.namespaces if wanted.namespaces else got.landlock, self.layers)
        return pool

    def processes(self):
        """Every live process that came from this host's Python, wherever it was adopted."""
        found = psutil.process_iter(["cmdline"])
        return [each for each in found if str(self.folder) in " ".join(each.info["cmdline"] or [])]

    def close(self):
        for pool in self.pools:
            pool.close()
        shutil.rmtree(self.folder)


class Cluster:
    """A head that runs no jobs, and two machines with one CPU each. The first has a stand-in for a GPU."""

    def __init__(self, stack):
        import ray

        from aide_tree.interpreter.cluster import connection

        self.host, self.machines, self._pool, self._ray = Host(), {}, None, ray
        stack.callback(self.host.close)
        self._patch = stack.enter_context(pytest.MonkeyPatch.context())
        self._patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # Or Ray would put one in the home folder.
        self._patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        self.address = stack.enter_context(connection.local_cluster(num_cpus=0, object_store_memory=2**27))
        self._environment = {**os.environ, **connection.PRIVATE}
        stack.callback(lambda: list(map(self.kill, list(self.machines))))
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="aide-", dir="/tmp")))
        with pytest.MonkeyPatch.context() as briefly:
            briefly.setenv("RAY_ADDRESS", self.address)
            connection.join(self)
        stack.callback(connection.leave, self)
        stack.callback(self._close_pool)
        self.add("gpu", gpus=1)
        self.add("cpu")

    def add(self, name, gpus=0):
        """A machine, with its own temporary folder and its own `bin`. It takes a moment to join."""
        folder = self.folder / name
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-aa11, Big, 8192'\n")
        (folder / "bin/nvidia-smi").chmod(0o755)
        own = {"TMPDIR": str(folder), "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        self.machines[name] = psutil.Popen(
            [
                sys.executable,
                Path(__file__).with_name("ray_machine.py"),
                self.address,
                folder / "ray",
                str(gpus),
            ],
            env=self._environment | own,
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def kill(self, name):
        machine = self.machines.pop(name)
        for process in (*machine.children(recursive=True), machine):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        machine.communicate()

    def free(self):
        """Wait until every machine is there, and no runner has it."""
        self._close_pool()
        _until(lambda: self._ray.available_resources().get("CPU") == len(self.machines), 60)

    def pool(self, patience=60, **settings):
        """A started pool. It takes the whole cluster, and is kept while tests ask for the same."""
        from aide_tree.interpreter.cluster.runner import RayRunner

        settings = {"python": str(self.host.python), "memory": "200MB", **settings}
        if not self._pool or self._pool.loop.is_closed() or self._settings != (patience, settings):
            self.free()
            runner = RayRunner(ExecConfig(**settings), [self.host.folder / "data/.env"], patience=patience)
            self._pool, self._settings = Pool(self.folder, runner=runner), (patience, settings)
        self._pool.processes, self._pool.machines = self.host.processes, len(self.machines)
        return self._pool.start()

    def _close_pool(self):
        if self._pool:
            self._pool.close()


def _until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)


@pytest.fixture
def until():
    return _until


@pytest.fixture
def host():
    made = Host()
    yield made
    made.close()


@pytest.fixture(
    params=[(layers, user) for user in ("own", "nobody")[: 1 + (os.geteuid() == 0)] for layers in LAYERS],
    ids="-".join,
)
def each_host(request):
    """Each means of isolation alone and together. Under root, also as an ordinary user."""
    if request.param[1] == "nobody":
        mounts = subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
        need(mounts, "the right to mount, to run as an ordinary user")
    made = Host(*request.param)
    yield made
    made.close()


@pytest.fixture(scope="module")
def bare():
    made = Host()
    yield made.pool(memory="200MB")
    made.close()


@pytest.fixture(scope="session")
def cluster():
    need(importlib.util.find_spec("ray"), "the ray extra")
    with ExitStack() as stack:
        yield Cluster(stack)


@pytest.fixture(params=["local", "ray"])
def pool(request):
    """Each runner, with two workers and a Python that has nothing installed."""
    if request.param == "ray":
        return request.getfixturevalue("cluster").pool()
    return request.getfixturevalue("bare")


@pytest.fixture(params=["local", "local without a sandbox", "ray"])
def pool_to_close(request):
    if request.param == "ray":
        return request.getfixturevalue("cluster").pool()
    return request.getfixturevalue("host").pool(sandbox=request.param == "local")


@pytest.fixture(scope="module", params=[("both", 1), ("landlock", 2)], ids=str)
def full(request, tmp_path_factory):
    """The real libraries. With one core a job or two, and a path too long for a Unix socket."""
    folder = tmp_path_factory.mktemp("long" * 20)
    layers, cores = request.param
    workers = max(1, resources.measure().cores // cores)
    pool = Pool(folder, at_most=LAYERS[layers], workers=workers, memory="1GB")
    try:
        with suppress(InputError):
            pool.start()
        need(pool.runner.isolation != Isolation(), layers)
        yield pool
    finally:
        pool.close()
