"""What every Runner promises: the queue, inputs and results, and ending jobs. See also test_scripts.py."""

import random

import pytest

DETACH = "import os, time\nif os.fork() == 0:\n    os.setsid()\n    time.sleep(99)\n"


@pytest.mark.parametrize("name", ["../a", "/a", "input/a", "input", "working", "main.py/a"])
def test_a_jobs_files_stay_in_its_workspace(pool, tmp_path, name):
    with pytest.raises(ValueError, match=r"cannot have|overlaps"):
        pool.run("", helpers={name: ""}, inputs={"input": tmp_path})


def test_a_missing_input_is_not_blamed_on_the_script(pool, tmp_path):
    with pytest.raises(OSError, match="gone"):
        pool.run("", inputs={"input": tmp_path / "gone"})


def test_the_queue_goes_by_priority_then_arrival(pool, until):
    assert pool.runner.idle == pool.machine.workers == 2 and pool.machine.packages == {}
    (_, first), (last, second) = pool.running(label="one"), pool.running(label="two")
    assert sorted(label for label, _ in pool.runner.doing) == ["one", "two"]
    queued = [pool.submit("import time; print(time.monotonic())", priority=p) for p in (2, 1, 0, 1, -1)]
    until(lambda: pool.runner.idle == -5)
    queued.pop().cancel()
    until(lambda: pool.runner.idle == -4)
    (first / "go").touch()
    began = [float(future.result().output) for future in queued]
    assert began[2] < began[1] < began[3] < began[0]
    (second / "go").touch()
    last.result()
    assert (pool.runner.idle, pool.runner.doing) == (2, [None, None])


def test_files_and_folders_go_in_and_come_out_whole(pool, tmp_path):
    contents = {
        "large": random.Random(0).randbytes(17 * 2**20),
        "empty": b"",
        "a b/é\udcff": b"odd",
        **{f"many/{number}": b"%d" % (number % 7) for number in range(600)},
    }
    for name, content in contents.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_bytes(content)
    (tmp_path / "data/hollow").mkdir()
    (tmp_path / "data/link").symlink_to("many/3")
    (tmp_path / "tool").write_text("#!/bin/sh\necho ran")
    (tmp_path / "tool").chmod(0o755)
    code = "import os, shutil; shutil.copytree('in', 'working/out'); os.system('./tool; ls in/hollow')"

    output = pool.output(
        code, inputs={"in": tmp_path / "data", "tool": tmp_path / "tool"}, results=tmp_path / "r"
    )

    out = tmp_path / "r/out"
    found = {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    expected = {**contents, "link": b"3"}
    assert output == "ran\n" and found.keys() == expected.keys()
    assert [name for name in found if found[name] != expected[name]] == []


def test_a_job_sees_its_inputs_as_they_are_now(pool, tmp_path):
    def seen():
        code = "import pathlib; print(*sorted(p.name + p.read_text() for p in pathlib.Path('in').iterdir()))"
        return pool.output(code, inputs={"in": tmp_path}).strip()

    for text in "121":
        (tmp_path / "a").write_text(text)
        assert seen() == f"a{text}"
    (tmp_path / "a").rename(tmp_path / "b")
    assert seen() == "b1"
    (tmp_path / "b").unlink()
    assert seen() == ""


def test_an_input_is_read_only_and_its_links_open_nothing(pool, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train").write_text("train")
    (tmp_path / "labels").write_text("labels")
    (tmp_path / "data/link").symlink_to(tmp_path / "labels")
    for code in ("open('in/train', 'w')", "open('in/new', 'w')", "open('in/link')"):
        assert "Errno" in pool.run(code, inputs={"in": tmp_path / "data"}).error
    assert pool.output("print(open('in/train').read())", inputs={"in": tmp_path / "data"}) == "train\n"


def test_a_failure_names_an_input_by_the_callers_path(pool, tmp_path):
    outcome = pool.run("import os; open(os.path.realpath('in') + '/absent')", inputs={"in": tmp_path})
    assert outcome.error.endswith(f"'{tmp_path}/absent'")


def test_no_folder_is_too_deep_to_remove(pool, tmp_path):
    code = "import os\nos.chdir('working')\nfor _ in range(1001): os.mkdir('deep'); os.chdir('deep')"
    pool.output(code, results=tmp_path / "out")
    assert pool.job_folders() == []


def test_cancelling_and_closing_end_everything(pool_to_close, until):
    pool = pool_to_close
    for future in [pool.running(DETACH)[0] for _ in range(2)]:
        future.cancel()
    until(lambda: pool.runner.idle == 2)
    assert len(pool.processes()) == pool.machines and pool.job_folders() == []  # Their warm parents.

    futures = [pool.running(DETACH)[0], pool.running(DETACH)[0], pool.submit("")]
    until(lambda: pool.runner.idle == -1)
    pool.close()
    assert all(future.cancelled() for future in futures)
    assert pool.processes() == pool.job_folders() == []
