"""The real `opencode serve`, on loopback, with a ModelServer behind its model `mock/m`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from model_server import KEYS
from support import need, wait_until

PASSWORD = "dummy-opencode-password"
OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE", "CLAUDE_CODE")


@contextmanager
def opencode_for(server):
    """Gives the variables that lead to it. `mock/free` has no price, and two providers have `twin`."""
    program = shutil.which("opencode", path=os.pathsep.join([f"{sys.prefix}/bin", os.environ["PATH"]]))
    need(program, "the opencode program")
    free = {"limit": {"context": 100_000, "output": 4000}}
    priced = {
        **free,
        "cost": {"input": 2, "output": 10, "cache_read": 0.2},
        "variants": {"high": {"reasoningEffort": "high"}},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{server.url}/v1", "apiKey": KEYS["openai"]},
    }
    providers = {
        "mock": {**provider, "models": {"m": priced, "free": free, "twin": free}},
        "other": {**provider, "models": {"twin": free, "maker/big:7b": free}},
    }
    config = {"autoupdate": False, "share": "disabled", "enabled_providers": list(providers)}
    with tempfile.TemporaryDirectory() as home, Path(home, "output").open("w") as output:
        settings = Path(home, "settings.json")
        settings.write_text(json.dumps({**config, "provider": providers}))
        env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "npm_config_offline": "true",  # It fetches its plugin library into every folder of settings.
            "OPENCODE_SERVER_PASSWORD": PASSWORD,
            "OPENCODE_CONFIG": str(settings),
            **{f"OPENCODE_DISABLE_{what}": "1" for what in OFF},
        }
        # Without --pure, as users start it, so that a project's plugins would run if they could.
        command = [program, "serve", "--hostname", "127.0.0.1", "--port", "0"]
        with subprocess.Popen(
            command, env=env, cwd=home, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            try:
                said = Path(output.name).read_text
                address = re.compile(r"listening on (http://\S+)\n")
                wait_until(lambda: address.search(said()) or process.poll() is not None)
                assert process.poll() is None, said()
                yield {
                    "AIDE_OPENCODE_SERVER_URL": address.search(said())[1],
                    "OPENCODE_SERVER_PASSWORD": PASSWORD,
                }
            finally:
                process.kill()
