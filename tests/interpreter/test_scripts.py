"""A script behaves as under `python main.py`, and its accidents are named, under every runner."""

import gzip
import json
import subprocess
import sys
import textwrap
import tracemalloc
import zipfile

import pytest

from aide_tree.interpreter.warm import Order, seatbelt, workspace
from aide_tree.interpreter.warm.output import Output

LIKE_PYTHON = {
    "names": """
        import os, sys
        print(__name__, __spec__, __package__, sys.argv)
        print(os.path.relpath(__file__), os.path.relpath(sys.path[0]))
        print(sys.modules["__main__"].__dict__ is globals(), os.path.isabs(__file__), os.listdir("working"))
        def f(x: int): pass
        print(f.__annotations__, sys.stdin.isatty(), sys.stdout.isatty())
    """,
    "exit 0": "import sys\nprint('a')\nsys.exit(0)\nprint('b')",
    "exit with text": "raise SystemExit('no data')",
    "order at exit": """
        import atexit, threading, time
        atexit.register(print, "atexit")
        threading.Thread(target=lambda: (time.sleep(0.05), print("thread"))).start()
        threading.Thread(target=time.sleep, args=[99], daemon=True).start()
        class Noisy:
            def __del__(self): print("del", time.__name__)
        noisy = Noisy()
    """,
    "pools": """
        import multiprocessing, pickle
        class Box:
            def __init__(self, value): self.value = value
        def square(box): return Box(box.value ** 2)
        if __name__ == "__main__":
            print(pickle.loads(pickle.dumps(Box(3))).value)
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    print([box.value for box in pool.map(square, [Box(2), Box(3)])])
    """,
    "subprocess": """
        import os, subprocess, sys
        print("one")
        subprocess.run([sys.executable, "-c", "print('two')"], check=True)
        os.system("echo three >&2; echo four > /dev/stdout")
        print(subprocess.run(["false"]).returncode)
    """,
    "c output": "import ctypes\nctypes.CDLL(None).printf(b'from C')",
    "input": "input('name? ')",
    "traceback": """
        def f():
            return {}["price"]
        try:
            f()
        except KeyError as error:
            raise ValueError("x") from error
    """,
    "syntax error": "x = (1,\nprint('é'",
    "own module": "import statistics, json\nprint(statistics.WHOSE, json.WHOSE)",
    "files": """
        import shutil, tempfile
        with tempfile.NamedTemporaryFile() as file:
            shutil.copy2("main.py", file.name)
            print(open(shutil.copy(file.name, "working/copy")).read() == open(__file__).read())
    """,
}


@pytest.mark.parametrize("name", LIKE_PYTHON)
def test_output_is_that_of_python_itself(pool, tmp_path, name):
    helpers = dict.fromkeys(["statistics.py", "json.py"], "WHOSE = 'mine'") if name == "own module" else {}
    for file, text in {"main.py": textwrap.dedent(LIKE_PYTHON[name]), **helpers}.items():
        (tmp_path / file).write_text(text)
    (tmp_path / "working").mkdir()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    real = subprocess.run([sys.executable, "-u", "main.py"], cwd=tmp_path, text=True, **pipes)

    outcome = pool.run(LIKE_PYTHON[name], helpers=helpers)

    assert outcome.output == real.stdout.replace(f"{tmp_path}/", "") != ""
    assert bool(outcome.error) == bool(real.returncode)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("{}['price']", "KeyError: 'price'"),
        ("raise ValueError('two\\nlines \\x1b[2J')", "ValueError: two lines [2J"),
        ("raise ValueError('x' * 10**6)", "ValueError: " + "x" * 488 + "..."),
        ("assert False", "AssertionError"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("x = (", "SyntaxError: '(' was never closed (main.py, line 1)"),
        (
            "import os; open(os.path.abspath('a'))",
            "FileNotFoundError: [Errno 2] No such file or directory: 'a'",
        ),
        ("import ctypes; ctypes.string_at(0)", "Killed by SIGSEGV (segmentation fault)"),
        ("import os; os.abort()", "Killed by SIGABRT (aborted)"),
        ("import os; os.kill(os.getpid(), 15)", "Killed by SIGTERM (terminated)"),
        ("import os; os.killpg(0, 9)", "Killed by SIGKILL (often the system is out of memory)"),
        ("import os; os._exit(3)", "Exited with status 3"),
        ("import os; os._exit(0)", ""),
        ("import sys; sys.exit(2)", "Exited with status 2"),
        ("import os; os.closerange(0, 100); 1 / 0", "Exited with status 1"),
        ("import sys; sys.excepthook = None; 1 / 0", "ZeroDivisionError: division by zero"),
    ],
    ids=lambda text: text[:30],
)
def test_the_error_is_one_line_that_names_the_cause(pool, code, error):
    outcome = pool.run(f"print('before')\n{code}" if "Syntax" not in error else code)
    assert outcome.error == error
    assert outcome.output.startswith("before\n") or "Syntax" in error


@pytest.mark.parametrize(
    "stuck", ["while True: print('x')", "ctypes.PyDLL(None).sleep(99)", "os.kill(0, 19)"]
)
def test_a_script_that_ignores_signals_still_times_out(pool, stuck):
    code = f"import ctypes, os, signal as s\ns.pthread_sigmask(s.SIG_BLOCK, s.valid_signals())\n{stuck}"
    outcome = pool.run(code, timeout=0.3)
    assert outcome.error == "Timed out after 0.3 s"
    assert outcome.seconds >= 0.3


def test_memory_is_summed_over_all_of_a_scripts_processes(pool):
    code = """
        import os, time
        os.fork(); os.fork()
        os.setsid() if os.getsid(0) != os.getpid() else None
        held = b"x" * 80_000_000
        time.sleep(30)
    """
    assert pool.run(code).error == "Out of memory: over the limit of 200 MB"


def test_shared_pages_and_untouched_address_space_are_not_over_the_limit(pool):
    code = """
        import mmap, os, time
        untouched, held = mmap.mmap(-1, 2**30), b"x" * 100_000_000
        os.fork(); os.fork()
        time.sleep(0.4)
    """
    assert pool.run(code).error == ""


def test_of_200_mb_of_output_the_head_and_tail_are_kept(pool):
    output = pool.output("print('first')\nfor _ in range(2000): print('é' * 50_000)\nprint('last')")
    assert output.startswith("first\néé") and output.endswith("éé\nlast\n")
    assert "200,002,011 bytes" in output and 8000 < len(output) < 8100


def test_output_is_never_held_whole():
    output = Output("job", 4000)
    tracemalloc.start()
    for _ in range(3000):
        output.add(bytes(2**16))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20


def test_output_need_not_be_text(pool):
    assert pool.output("import os; os.write(1, b'a\\xffb')") == "a\ufffdb"


def test_files_left_open_are_whole(pool, tmp_path):
    code = """
        import gzip, helper, zipfile
        plain = open("working/plain", "w"); plain.write("plain")
        packed = gzip.open("working/packed", "wt"); packed.write("packed")
        archive = zipfile.ZipFile("working/archive", "w"); archive.writestr("a", "archive")
    """
    helper = "import gzip\nfile = gzip.open('working/helper', 'wt'); file.write('helper')"
    assert pool.output(code, helpers={"helper.py": helper}, results=tmp_path / "out") == ""
    assert (tmp_path / "out/plain").read_text() == "plain"
    assert gzip.decompress((tmp_path / "out/packed").read_bytes()) == b"packed"
    assert gzip.decompress((tmp_path / "out/helper").read_bytes()) == b"helper"
    assert zipfile.Path(tmp_path / "out/archive", "a").read_text() == "archive"


def test_nothing_carries_over_from_one_job_to_the_next(pool):
    code = """
        import builtins, os, tempfile
        print(hasattr(builtins, "left"), os.listdir(tempfile.gettempdir()).count("left"))
        print(sorted(os.listdir()), len(os.listdir("/proc/self/fd")), hash("text"))
        builtins.left = open(tempfile.gettempdir() + "/left", "w"), open("left", "w")
    """
    (output,) = {pool.output(code) for _ in range(5)}
    assert output.startswith("False 0\n['main.py', 'working'] ")


def test_no_key_is_in_the_environment(host, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANYTHING_ELSE", "CUDA_LICENSE_KEY"):
        monkeypatch.setenv(name, "sk-secret")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:sk-secret@proxy.invalid")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    output = host.pool(network=True).output("import os; print(os.environ, open('/proc/self/environ').read())")
    assert "sk-secret" not in output
    assert "CUDA_VISIBLE_DEVICES=1" in output


def test_the_new_process_that_macos_would_start_runs_a_script(tmp_path):
    order = Order(
        str(tmp_path / "job"),
        {"main.py": "import sys; print(sys.argv); {}[1]"},
        {},
        None,
        0,
        9,
        0,
        [],
        1,
        [],
        [],
        False,
        {},
        {},
    )
    workspace.create(order)
    (tmp_path / "order").write_text(json.dumps(vars(order)))
    done = subprocess.run(
        [sys.executable, seatbelt.HERE, "seatbelt", tmp_path / "order", "1"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "['main.py']\nKeyError: 1")
