"""The real Codex program, set up to talk to a ModelServer and to nothing else."""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from model_server import KEYS
from support import need

CONFIG = """\
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}
features.plugins = false
features.apps = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
request_max_retries = 0
stream_max_retries = {retries}
"""


@contextmanager
def codex_for(server, retries=0):
    """Gives the environment variables to set. `retries` are those that Codex makes itself."""
    path = os.pathsep.join([str(Path(sys.prefix, "bin")), os.environ["PATH"]])
    need(shutil.which("codex", path=path), "the program codex")
    with tempfile.TemporaryDirectory(prefix="codex-home-") as home:
        Path(home, "config.toml").write_text(CONFIG.format(url=server.url, retries=retries))
        yield {"CODEX_HOME": home, "MOCK_KEY": KEYS["openai"], "PATH": path}
