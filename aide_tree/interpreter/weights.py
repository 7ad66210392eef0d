"""The pretrained models in the user's Hugging Face and torch caches, and how a script gets at them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from aide_tree.tree import Files

_MOST_NAMES = 20
_NAME = re.compile(r"[\w./-]{1,100}", re.ASCII)  # Names go into prompts.
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".onnx", ".h5", ".msgpack", ".gguf")
_LOADS_WEIGHTS = re.compile(r"torch|transformers|timm|pretrained|huggingface|keras|autogluon")
_SHARD = re.compile(r"(.*)-\d+-of-(\d+)(\.\w+)")


class Weights:
    """The caches as they are now. Models are granted one by one, because data sets lie among them."""

    def __init__(self, network: bool) -> None:
        caches = _path("XDG_CACHE_HOME", "~/.cache")
        home = _path("HF_HOME", caches / "huggingface")
        self._hub = _path("HF_HUB_CACHE", _path("HUGGINGFACE_HUB_CACHE", home / "hub"))
        self._torch = _path("TORCH_HOME", caches / "torch")
        self._offline = not network or os.getenv("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
        self._models = _newest_first(self._hub, "models--*")
        self._checkpoints = [
            path for path in _newest_first(self._torch, "hub/checkpoints/*") if path.suffix in _WEIGHTS
        ]

        names = [_name(model) for model in self._models if _is_complete(model)]
        names += [f"checkpoints/{path.name}" for path in self._checkpoints]
        self.names = tuple(filter(_NAME.fullmatch, names))[:_MOST_NAMES]
        shared = [blob for model in self._models for blob in _shared_blobs(model)]
        self._readable = [str(path) for path in (*self._models, *shared, *self._checkpoints)]
        # These matter where the cache lies in a readable tree, such as /usr/local.
        token = _path("HF_TOKEN_PATH", home / "token")
        private = [token, token.with_name("stored_tokens"), _path("HF_DATASETS_CACHE", home / "datasets")]
        self.hidden = [*private, _path("HF_XET_CACHE", home / "xet"), self._hub]

    def readable_by(self, files: Files) -> list[str]:
        """Each grant slows a job's start, so a script that has no use for weights gets none."""
        wanted = any(map(_LOADS_WEIGHTS.search, files.values())) or self._named_in(files)
        return self._readable if wanted else []

    def environment(self) -> dict[str, str]:
        """Offline, the libraries read the user's caches in place, and neither lock nor retry."""
        if not self._offline:
            return {}
        places = {"HF_HUB_CACHE": self._models and self._hub, "TORCH_HOME": self._checkpoints and self._torch}
        return {"HF_HUB_OFFLINE": "1", **{name: str(path) for name, path in places.items() if path}}

    def lent_to(self, files: Files) -> dict[str, str]:
        """Online they must be able to write. A job's own caches then start with the models that it names."""
        if self._offline:
            return {}
        checkpoints = self._checkpoints if self.readable_by(files) else []
        return {
            **{f".cache/huggingface/hub/{model.name}": str(model) for model in self._named_in(files)},
            **{f".cache/torch/hub/checkpoints/{path.name}": str(path) for path in checkpoints},
        }

    def _named_in(self, files: Files) -> list[Path]:
        code = "\n".join(files.values())
        # timm's "resnet18" is timm/resnet18.a1_in1k.
        return [model for model in self._models if model.name.split("--")[-1].partition(".")[0] in code]


def _path(variable: str, default: str | Path) -> Path:
    return Path(os.path.expandvars(os.path.expanduser(os.getenv(variable) or default))).absolute()  # noqa: PTH111


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    changed = {}
    with suppress(OSError):
        for path in folder.glob(pattern):
            with suppress(OSError):
                changed[path] = path.stat().st_mtime
    return sorted(changed, key=lambda path: (-changed[path], path))


def _name(model: Path) -> str:
    return model.name.removeprefix("models--").replace("--", "/")


def _is_complete(model: Path) -> bool:
    """Whether its main branch has weights, with every shard. A file appears only once it is whole."""
    try:
        revision = Path((model / "refs/main").read_text()).name
        files = [path for path in (model / "snapshots" / revision).rglob("*") if path.exists()]
    except (OSError, ValueError):
        return False
    weights = [str(path) for path in files if path.suffix in _WEIGHTS]
    shards = [match.groups() for match in map(_SHARD.fullmatch, weights) if match]
    return bool(weights) and all(shards.count(shard) == int(shard[1]) for shard in shards)


def _shared_blobs(model: Path) -> Iterator[Path]:
    """Large files are links into one store for the whole cache. Links to anywhere else lead nowhere."""
    store = os.path.realpath(model.parent / "blobs")
    with suppress(OSError), os.scandir(model / "blobs") as blobs:
        for blob in blobs:
            if blob.is_symlink() and blob.is_file() and (real := Path(blob).resolve()).is_relative_to(store):
                yield model.parent / "blobs" / real.relative_to(store)
