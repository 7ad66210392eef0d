"""Cached models can be read, and nothing else in the caches. The caches are made up."""

import os
import shutil

import pytest

from aide_tree.interpreter.weights import Weights

VARIABLES = (
    "HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_HUB_OFFLINE HF_TOKEN_PATH TORCH_HOME XDG_CACHE_HOME"
)
WEIGHTS = "models--lab--net.v1/snapshots/abc/model.safetensors"


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    for name in VARIABLES.split():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def download(hub, folder, *files):
    """As huggingface_hub lays it out: each file is a link to a blob, which is a link into a shared store."""
    write(hub / folder / "refs/main", "abc")
    for name in files:
        blob = hub / folder / "blobs" / name.replace("/", "")
        link(blob, write(hub / "blobs/00" / (folder + blob.name), name))
        link(hub / folder / "snapshots/abc" / name, blob)


def fill(caches):
    hub = caches / "huggingface/hub"
    download(hub, "models--lab--net.v1", "model.safetensors")
    download(hub, "datasets--lab--rows", "labels.csv")
    write(caches / "torch/hub/checkpoints/net-12.pth", "checkpoint")
    return hub


@pytest.mark.parametrize("in_a_readable_tree", [False, True])
def test_weights_can_be_read_and_nothing_beside_them(each_host, monkeypatch, in_a_readable_tree):
    caches = each_host.folder / "shared/caches"
    monkeypatch.setenv("XDG_CACHE_HOME", str(caches))
    hub = fill(caches)
    token = write(caches / "huggingface/token", "secret")
    link(hub / "models--lab--net.v1/blobs/token", token)
    closed = [token, hub / "models--lab--net.v1/blobs/token", *hub.glob("blobs/00/datasets*")]
    closed += [write(hub / "datasets--lab--rows/blobs/small", "secret")]
    closed += [write(token.parent / name, "secret") for name in ("stored_tokens", "datasets/a", "xet/a")]
    pool = each_host.pool(read=[str(caches.parent)] * in_a_readable_tree)
    assert pool.machine.weights == ("lab/net.v1", "checkpoints/net-12.pth")

    code = f"""
        import os
        model = os.environ["HF_HUB_CACHE"] + "/{WEIGHTS}"
        checkpoint = os.environ["TORCH_HOME"] + "/hub/checkpoints/net-12.pth"
        print(open(model).read(), open(checkpoint).read(), os.environ["HF_HUB_OFFLINE"])
        changes = [(path, "a") for path in (model, checkpoint, model + ".new")]
        for path, mode in changes + [(path, "r") for path in {list(map(str, closed))}]:
            try:
                print(open(path, mode))
            except OSError:
                pass
    """
    assert pool.output(code) == "model.safetensors checkpoint 1\n"


@pytest.mark.parametrize("settings", [{"network": True}, {"sandbox": False}], ids=str)
def test_with_a_network_a_job_has_a_cache_of_its_own_to_add_to(host, tmp_path, settings):
    hub = fill(tmp_path / ".cache")
    download(hub, "models--lab--other", "model.safetensors")
    before = sorted(hub.rglob("*"))
    code = """
        import os, pathlib
        (model,) = pathlib.Path.home().glob(".cache/huggingface/hub/*")  # Of "net" alone.
        (checkpoint,) = pathlib.Path.home().glob(".cache/torch/hub/checkpoints/*")
        print((model / "snapshots/abc/model.safetensors").read_text(), checkpoint.read_text())
        print({"HF_HUB_OFFLINE", "HF_HUB_CACHE", "TORCH_HOME"} & os.environ.keys())
        for name in ("refs/main", "blobs/new", "snapshots/abc/new"):
            (model / name).write_text("new")
    """
    assert host.pool(**settings).output(code) == "model.safetensors checkpoint\nset()\n"
    assert sorted(hub.rglob("*")) == before and (hub / "models--lab--net.v1/refs/main").read_text() == "abc"


def test_a_model_that_is_deleted_during_a_run_fails_no_job(host, tmp_path):
    fill(tmp_path / ".cache")
    pools = [host.pool(network=network) for network in (False, True)]
    shutil.rmtree(tmp_path / ".cache")
    assert [pool.output("print('net')") for pool in pools] == ["net\n"] * 2


@pytest.mark.parametrize(
    ("variables", "hub"),
    [
        ({}, ".cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/a", "HF_HOME": ""}, "a/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/a", "HF_HOME": "$HOME/b"}, "b/hub"),
        ({"HF_HOME": "~/b", "HF_HUB_CACHE": "c"}, "c"),
    ],
)
def test_the_caches_are_where_the_libraries_look(monkeypatch, tmp_path, variables, hub):
    monkeypatch.chdir(tmp_path)
    for name, value in {**variables, "TORCH_HOME": "~/t"}.items():
        monkeypatch.setenv(name, value)
    download(tmp_path / hub, "models--net", "model.safetensors")
    write(tmp_path / "t/hub/checkpoints/a.pth", "")
    assert Weights(network=False).names == ("net", "checkpoints/a.pth")


def test_only_complete_models_are_named(tmp_path):
    hub = tmp_path / ".cache/huggingface/hub"
    download(hub, "models--whole", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
    download(hub, "models--shard-missing", "model-00001-of-00002.safetensors")
    download(hub, "models--no-weights", "config.json")
    download(hub, "models--no name\nfor a prompt", "model.safetensors")
    for folder, lost in (("models--no-ref", "refs/main"), ("models--no-blob", "blobs/model.bin")):
        download(hub, folder, "model.bin")
        (hub / folder / lost).unlink()
    write(tmp_path / ".cache/torch/hub/checkpoints/a.pth.1f.partial", "")
    assert Weights(network=False).names == ("whole",)


def test_the_newest_twenty_are_named_and_all_can_be_read(tmp_path):
    hub = tmp_path / ".cache/huggingface/hub"
    for number in range(30):
        download(hub, f"models--{number}", "model.bin")
        os.utime(hub / f"models--{number}", (number, number))
    weights = Weights(network=False)
    assert weights.names == tuple(map(str, range(29, 9, -1)))
    for code, granted in (("import timm", True), ("load('7')", True), ("import pandas", False)):
        assert (str(hub / "models--0") in weights.readable_by({"main.py": code})) == granted
