"""Serving the app to this user alone."""

import os
import secrets
import signal
import socket
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from aide_tree.errors import InputError
from aide_tree.web.runs import Runs

_USUAL_PORT = 8501
_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "logger.level": "warning",
    "server.enableAgentApi": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 1000,
    "theme.light.primaryColor": "#2563eb",
    "theme.dark.primaryColor": "#3b82f6",
}


def serve(defaults: Mapping[str, Any], port: int | None) -> None:
    """Until Ctrl-C, which also stops the runs that were started here."""
    if not find_spec("streamlit"):
        raise InputError("aide ui needs Streamlit. Install it with: pip install 'aide-tree[ui]'")
    runs = Runs(defaults)
    with _listen(port) as listener:
        import uvicorn

        from aide_tree.web.gate import Gate

        token, port = secrets.token_urlsafe(), listener.getsockname()[1]
        app = Gate(_streamlit(runs), token, cookie=f"aide-{port}")
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        print(f"Open http://127.0.0.1:{port}/?token={token}")
        print("Ctrl-C closes the UI and stops its runs, which can be resumed.", flush=True)
        try:
            server.run([listener])
        finally:
            runs.close()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except OSError as problem:
        if port is None:
            return _listen(0)
        raise InputError(f"Cannot listen on port {port}: {os.strerror(problem.errno or 0)}.") from None


def _streamlit(runs: Runs) -> Any:
    # The user's Streamlit settings are meant for other apps, and even a theme can name an outside address.
    for name in [name for name in os.environ if name.startswith("STREAMLIT_")]:
        del os.environ[name]
    import streamlit
    from streamlit import config

    from aide_tree.web import app, tree

    config.get_config_files = lambda file_name: []
    config.get_config_options(force_reparse=True, options_from_flags=_OPTIONS)

    def draw() -> None:
        app.draw(runs)

    return streamlit.App(draw, routes=tree.routes(runs))
