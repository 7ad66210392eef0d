"""Turning a fork of the warm parent into `python FILE`."""

from __future__ import annotations

import atexit
import builtins
import gc
import io
import os
import random
import signal
import sys
import tempfile
import threading
import types
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, NoReturn

from . import Order
from .system import call

_LONGEST_REPORT = 4000  # Fits in any pipe, so writing it never blocks.
_LONGEST_SOCKET_FOLDER = 70


def run(order: Order, tmp: str, reporter: int) -> NoReturn:
    """Run the job's first file and exit. The exception that ends it, if any, is named on `reporter`."""
    os.chdir(order.cwd)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.update(order.environment)
    _use_tmp(tmp)
    _see_cores(order.cores)
    _seed(order.seed)
    name = next(iter(order.files))
    path = Path(order.cwd, name)
    namespace = _new_main(path)
    sys.argv = [name]
    sys.path.insert(0, str(path.parent))
    for helper in list(order.files)[1:]:
        if helper.endswith(".py") and Path(helper).parent == Path(name).parent:
            sys.modules.pop(Path(helper).stem, None)  # The job's own `statistics.py` comes first.

    pid, status, reason = os.getpid(), 0, ""
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), namespace)
    except SystemExit as stop:
        if isinstance(stop.code, int):
            status = stop.code & 0xFF
        elif stop.code is not None:
            status, reason = 1, _name(stop)
            print(stop.code, file=sys.stderr)
    except BaseException as error:
        status, reason = 1, _name(error)
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        with suppress(Exception):
            sys.excepthook(type(error), error, error.__traceback__)
    if reason and os.getpid() == pid:
        with suppress(OSError):
            os.write(reporter, reason.encode(errors="replace")[:_LONGEST_REPORT])
    _finalise(namespace)
    os._exit(status)


def _use_tmp(tmp: str) -> None:
    os.environ.update(HOME=tmp, TMPDIR=tmp, JOBLIB_TEMP_FOLDER=tmp, TORCHINDUCTOR_CACHE_DIR=f"{tmp}/torch")
    tempfile.tempdir = None
    if len(os.fsencode(tmp)) > _LONGEST_SOCKET_FOLDER and sys.platform == "linux":
        from multiprocessing import current_process

        # Managers and data loaders keep sockets here, and a socket's path must be short.
        short = f"/proc/{os.getpid()}/fd/{os.open(tmp, os.O_RDONLY)}"
        vars(current_process())["_config"]["tempdir"] = short


def _see_cores(cores: int) -> None:
    """Most libraries follow the environment or the affinity. These ask for the hardware."""
    os.cpu_count = lambda: cores
    if loky := sys.modules.get("joblib.externals.loky.backend.context"):
        vars(loky)["physical_cores_cache"] = cores
    model = getattr(sys.modules.get("catboost"), "CatBoost", None)
    if model and (settings := getattr(model, "_get_canonized_params", None)):
        model._get_canonized_params = lambda self: {"thread_count": cores, **settings(self)}


def _seed(seed: int) -> None:
    random.seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed % 2**32)


def _new_main(path: Path) -> dict[str, Any]:
    main = types.ModuleType("__main__")
    loader = SourceFileLoader("__main__", str(path))
    vars(main).update(__file__=str(path), __builtins__=builtins, __loader__=loader, __cached__=None)
    # Spawned children know the script by the second name.
    sys.modules["__main__"] = sys.modules["__mp_main__"] = main
    return vars(main)


def _name(error: BaseException) -> str:
    with suppress(Exception):
        if message := str(error):
            return f"{type(error).__name__}: {message}"
    return type(error).__name__


def _finalise(namespace: dict[str, Any]) -> None:
    """What Python does at exit, except for taking the preloaded libraries apart, which is slow."""
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    threading.excepthook = lambda _: None  # Daemon threads are about to lose their globals.
    _flush_files()
    for name in reversed(list(namespace)):
        if not name.startswith("__"):
            namespace.pop(name, None)
    gc.collect()
    # An archive that is still open somewhere is only whole once closed. It is older than its own file.
    for file in _flush_files():
        with suppress(Exception):
            file.close()
    call("fflush", None)


def _flush_files() -> list[io.IOBase]:
    # The parent's objects are frozen, so this lists only the script's.
    objects = gc.get_objects()
    kinds = {
        kind for kind in set(map(type, objects)) if io.IOBase in kind.__mro__ or kind.__module__ == "_io"
    }
    files = [each for each in objects if type(each) in kinds]
    for file in files:
        with suppress(Exception):
            file.flush()
    return files
