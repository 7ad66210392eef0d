import os
import re

import pytest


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
