"""The libraries that scripts use: which are installed, and which to import ahead of them."""

from __future__ import annotations

import gc
import importlib
import sys
import weakref
from collections.abc import Iterable
from contextlib import suppress

_SKLEARN = """
    compose decomposition ensemble feature_extraction.text impute linear_model metrics model_selection
    neighbors pipeline preprocessing svm
"""
_PARTS = {"sklearn": [f"sklearn.{name}" for name in _SKLEARN.split()]}
FOR_TABLES = ("pandas", "sklearn", "lightgbm")
# Each costs seconds once, and slows every later fork, so it waits until a script imports one of its words,
_USUAL = {
    "pandas": ("pandas",),
    "scipy.stats": ("scipy", "statsmodels"),
    "sklearn": ("sklearn", "lightgbm", "xgboost", "catboost", "imblearn", "autogluon", "transformers"),
    "lightgbm": ("lightgbm", "autogluon"),
}
# or holds one anywhere.
_HEAVY = {
    "torch": ("torch", "transformers", "timm", "lightning"),
    "torch._dynamo": (
        "torch.optim",
        "torch import optim",
        "nn, optim",
        "torch.compile",
        "lightning",
    ),  # Optimisers import it.
    "catboost": ("catboost",),
    "xgboost": ("xgboost",),
}
_DISTRIBUTIONS = """
    numpy pandas scipy scikit-learn lightgbm xgboost xgboost-cpu catboost statsmodels optuna polars pyarrow
    numba torch torchvision torchaudio torch-geometric lightning timm transformers sentence-transformers
    tensorflow keras jax autogluon.tabular imbalanced-learn nltk spacy pillow opencv-python
    opencv-python-headless scikit-image librosa matplotlib
"""


def wanted_by(files: dict[str, str]) -> list[str]:
    code = "\n".join(files.values())
    imports = "\n".join(line for line in code.splitlines() if "import" in line)
    return [
        module
        for table, text in ((_USUAL, imports), (_HEAVY, code))
        for module, words in table.items()
        if any(word in text for word in words)
    ]


def preload(modules: Iterable[str]) -> None:
    gc.disable()  # Imports make many objects that last, and little garbage.
    for name in (part for module in modules for part in _PARTS.get(module, [module])):
        if name not in sys.modules:
            with suppress(Exception):  # A script that needs it will meet the same error, and show it.
                importlib.import_module(name)
    # A fork's collector then leaves these objects alone, and their pages stay shared.
    gc.freeze()
    gc.enable()
    # Nor does a script's exit spend time on taking them apart.
    for finaliser in list(vars(weakref.finalize)["_registry"]):
        finaliser.atexit = False


def installed() -> dict[str, str]:
    from importlib import metadata

    versions = {}
    for name in _DISTRIBUTIONS.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
