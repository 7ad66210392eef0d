import gc
import os
import re

import pytest
from hypothesis import settings

os.environ["OMP_NUM_THREADS"] = "1"  # Tests run side by side, and waiting threads spin.
gc.set_threshold(20_000)  # As the command does.
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_slate(tmp_path, monkeypatch):
    """No test may find the developer's keys, or leave files in the checkout."""
    for name in list(os.environ):
        if re.match(
            r"(OPENAI|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|OLLAMA|EOH|OPENCODE|CODEX|AIDE_AGENT|AIDE_OPENCODE)_",
            name,
        ):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


def pytest_xdist_auto_num_workers():
    """Many tests wait for another process."""
    return (os.cpu_count() or 1) + 1
