"""What is printed, to a pipe and to a real pseudo-terminal."""

import contextlib
import io
import logging
import os
import re
import shlex
import threading
import time

import pytest

from aide_tree.views import Progress, print_ending, show


@pytest.fixture
def terminal(monkeypatch):
    """A context that sends standard output to an 80x24 terminal, and gives the bytes it has received."""
    for name, value in {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}.items():
        monkeypatch.setenv(name, value)

    @contextlib.contextmanager
    def attach():
        master, slave = os.openpty()
        received = bytearray()

        def drain():
            with contextlib.suppress(OSError):
                while chunk := os.read(master, 65536):
                    received.extend(chunk)

        reader = threading.Thread(target=drain)
        reader.start()
        try:
            with os.fdopen(slave, "w", encoding="utf-8") as stream, contextlib.redirect_stdout(stream):
                yield received
        finally:
            reader.join()
            os.close(master)

    return attach


def visible(received):
    """The text without colours and cursor movements."""
    return re.sub(r"\x1b\[(?:[\d;]*m|\?25[hl]|1A|2K)|\r", "", received.decode(errors="replace"))


def test_show_draws_branches_and_keeps_a_chain_in_one_column(new_run, capsys):
    run = new_run()
    for value, *parents in [(0.5,), (None,), (0.4, "1"), (0.6, "1"), (0.3, "3", "4")]:
        run.add(value, *parents, plan="", error="")
    show(run.journal)
    rows = [line.rsplit(None, 1) for line in capsys.readouterr().out.split("\n\n")[1].splitlines()]
    assert rows[0][1] == run.journal.tree.nodes["1"].sha[:8]
    assert [row for row, _ in rows] == [
        "├─● 1    0.50000  draft",
        "│ ├─● 4  0.60000  improve of 1",
        "│ ● 3    0.40000  improve of 1",
        "│ ★ 5    0.30000  crossover of 3+4",
        "└─✗ 2      buggy  draft",
    ]


def test_show_is_bounded_for_a_deep_chain(new_run, capsys):
    show(new_run().chain(10_000).journal)
    out = capsys.readouterr().out
    assert len(out.splitlines()) < 80
    assert "\n  ★ 10000 " in out and "60 of 10,000 nodes" in out


def test_ending_gives_the_scores_and_only_the_files_that_exist(new_run, capsys):
    run = new_run().grow(20).end_with_ensemble(notes=["No time for a final fit."])
    (run.folder / "submission.csv").touch()
    print_ending(run.kept())
    out = capsys.readouterr().out
    assert re.search(
        rf"Best +{run.journal.tree.best.value:.5f} \(node \d+, 95% interval 0\.\d+ to 0\.\d+", out
    )
    assert re.search(r"Ensemble +0\.11000 .*\nSealed rows +0\.12500 \(the ensemble, 95% interval", out)
    assert "No time for a final fit." in out and "submission.csv" in out
    assert "best_solution.py" not in out and "aide resume" not in out and "unverified" not in out


@pytest.mark.parametrize("reason", ["interrupted", "model_error"])
def test_ending_gives_a_resume_command_that_a_shell_reads_back(new_run, terminal, reason):
    run = new_run("it's  a $(long) name " * 5).end(reason)
    with terminal() as received:
        print_ending(run.kept())
    command = visible(received).splitlines()[-1].removeprefix("To go on: ")
    assert shlex.split(command) == ["aide", "resume", str(run.folder)]


def test_ending_names_the_commonest_error_when_nothing_works(new_run, capsys):
    run = new_run()
    for error in ("rare", "CUDA error", "CUDA error"):
        run.add(None, error=error)
    print_ending(run.end("bored").journal)
    out = capsys.readouterr().out
    assert "CUDA error (2 nodes)" in out and "rare" not in out and "bored" in out


@pytest.mark.parametrize(("by_model", "counts"), [(True, ["1", "2"]), (False, ["2", "3"])])
def test_a_pipe_gets_one_plain_line_for_each_new_node(new_run, capsys, monkeypatch, by_model, counts):
    monkeypatch.setenv("FORCE_COLOR", "1")
    run = new_run(unverified="scores were read from the output")
    run.add(0.5)  # From before a resume.
    with Progress(run.journal, 5, None, by_model) as progress:
        head = capsys.readouterr().out
        run.add(0.4, "1", by_model=False, plan="long\n" * 100)
        run.add(None, "2")
        progress.update()
        progress.update()
        logging.getLogger("aide").warning("Retrying in %d s", 3)
    logging.getLogger("aide").warning("after the end")
    out = capsys.readouterr().out
    first, second, warning = out.splitlines()
    assert "lower is better" in head and "scores were read from the output" in head
    assert re.findall(r"step (\d)/5", out) == counts
    assert "node 2 (improve of 1): rmse 0.40000 unverified, best so far" in first
    assert "buggy" in second and "KeyError" in second
    assert warning == "Retrying in 3 s" and "\x1b" not in head + out


@pytest.mark.parametrize(("workers", "shown"), [(2, "Worker 2     idle"), (64, "63 of 64 busy")])
def test_the_live_display_fits_80x24_with_hundreds_of_nodes(new_run, terminal, workers, shown):
    run = new_run().grow(400)
    run.journal.config = {"agent": {"cost_limit": 20}}
    doing = [("node 7, run 2 of 5", time.monotonic() - 70)] * (workers - 1) + [None]
    with terminal() as received, Progress(run.journal, 1000, 3600, True, lambda: doing) as progress:
        for _ in range(100):
            run.grow(1)
            progress.update()
        for _ in range(30):
            run.begin("1")
        progress.update()
        logging.getLogger("aide").warning("Retrying [soon]")
    frame = visible(received.split(b"\x1b[?25h")[0].rpartition(b"\x1b[2K")[2])
    assert len(frame.splitlines()) < 24 and max(map(len, frame.splitlines())) <= 80
    for part in (f"★ {run.journal.tree.best.id} ", "500/1000", "$6.25 of $20.00", " left", shown):
        assert part in frame
    assert "writing nodes 501 (improve of 1), 502" in frame and "node 7, run 2 of 5 (1m " in frame
    assert "Retrying [soon]\n" in visible(received)
    left_behind = visible(received.split(b"\x1b[?25h")[1])  # After the cursor is shown again.
    assert "20 of 500 nodes" in left_behind and "writing" not in left_behind


def test_the_clock_ticks_between_updates(new_run, terminal):
    def times():
        return set(re.findall(r"\ds\b|\d\.\ds", visible(bytes(received))))

    with terminal() as received, Progress(new_run().journal, None, None, False):
        deadline = time.monotonic() + 30
        while len(times()) < 3 and time.monotonic() < deadline:
            time.sleep(0.05)
    assert len(times()) >= 3


def test_escapes_and_markup_stay_text_on_a_terminal(nasty_run, nasty, terminal):
    with terminal() as received:
        with Progress(nasty_run.journal, 3, None, True):
            # pytest also captures the record, and its workers cannot send a lone surrogate.
            logging.getLogger("aide").warning(nasty.encode(errors="replace").decode())
        show(nasty_run.kept())
    text = visible(received)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    assert r"[red]x[/blink] :smile: \x1b[2J" in text


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8"])
def test_any_encoding_of_standard_output_works(nasty_run, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with contextlib.redirect_stdout(stream):
        with Progress(nasty_run.journal, 3, None, True):
            nasty_run.add(0.1, plan="日本 \udc80")
        show(nasty_run.kept())
    out = stream.buffer.getvalue().decode(encoding)
    assert ("★ 3" if encoding == "utf-8" else "* 3") in out and r"\udc80" in out
