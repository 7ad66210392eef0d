"""One device for each job. The devices are those of a stand-in `nvidia-smi`."""

import os

import pytest

from aide_tree.interpreter import gpus

CARDS = "0, GPU-aa11, Big, 24576\n1, GPU-ab22, Small, 8192\n2, GPU-cc33, Unified, [N/A]"
SHOW = "import os; print(os.environ.get('CUDA_VISIBLE_DEVICES'))"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(listing, visible=None):
        tool = tmp_path / "nvidia-smi"
        tool.write_text(f"#!/bin/sh\necho '{listing}'\n")
        tool.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return install


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, {"0": 24, "1": 8, "2": 0}),
        ("1, 0", {"1": 8, "0": 24}),
        ("GPU-ab22,GPU-aa", {"GPU-ab22": 8, "GPU-aa": 24}),
        ("MIG-1f,MIG-2e", {"MIG-1f": 0, "MIG-2e": 0}),
        ("1,-1,0", {"1": 8}),
        ("0,7,1", {"0": 24}),
        *((none, {}) for none in ("", "-1", "none", "GPU-a", "3")),
    ],
)
def test_the_users_choice_of_devices_is_kept(driver, visible, expected):
    driver(CARDS, visible)
    assert [(gpu.id, gpu.memory / 2**30) for gpu in gpus.find()] == list(expected.items())


@pytest.mark.parametrize(
    ("listing", "visible"), [(CARDS, ""), (CARDS, "-1"), ("NVIDIA-SMI has failed", "0,1"), ("", None)]
)
def test_with_no_device_the_variable_is_left_alone(host, driver, listing, visible):
    driver(listing, visible)
    pool = host.pool()
    assert (pool.machine.gpus, pool.output(f"{SHOW}  # cuda")) == ((), f"{visible}\n")


@pytest.mark.parametrize(
    ("visible", "workers", "expected"),
    [
        ("0", 1, "Big with 24.0 GB of memory to use"),
        ("0", 2, "Big with 12.0 GB of memory to use"),
        ("0", 16, "Big with 6.0 GB of memory to use"),
        ("0,1", 2, "Small with 8.0 GB of memory to use"),
        ("2", 2, "Unified"),
    ],
)
def test_a_job_is_told_of_its_share_of_one_device(host, driver, visible, workers, expected):
    driver(CARDS, visible)
    assert host.pool(workers=workers).machine.gpus == (expected,)


def finish(*jobs):
    for _, folder in jobs:
        (folder / "go").touch()
    return [future.result().output.strip() for future, _ in jobs]


def test_running_jobs_are_spread_evenly(host, driver):
    driver("\n".join(f"{n}, GPU-{n}f, Big, 24576" for n in range(3)), "2,0")
    pool = host.pool(workers=5)
    # One that does not use its device must not push the others together.
    jobs = [pool.running(SHOW + comment) for comment in (" # cuda", "", " # cuda", " # cuda", " # cuda")]
    assert finish(jobs.pop(2)) == ["0"]
    assert pool.output(f"{SHOW}  # cuda") == "0\n"
    assert finish(*jobs) == ["2", "0", "2", "0"]


def test_only_jobs_that_want_a_gpu_wait_for_room_on_it(host, driver, until):
    driver(CARDS, "1")
    pool = host.pool(workers=3)
    first = pool.running("device = 'cuda'")
    cancelled, second = (pool.submit(f"{SHOW}  # cuda", priority=-1) for _ in range(2))
    until(lambda: pool.runner.idle == 0)
    cancelled.cancel()
    assert pool.output(f"{SHOW}  # acceleration, Ajax") == "1\n" and not second.done()
    finish(first)
    assert second.result().output == "1\n"


def test_only_the_parent_asks_torch_for_a_gpu_without_starting_cuda(host):
    ask = "import os; setting = os.getenv('PYTORCH_NVML_BASED_CUDA_CHECK')"
    host.write(host.site_packages / "catboost.py", ask)
    assert host.pool().output(f"{ask}; import catboost; print(catboost.setting, setting)") == "1 None\n"
