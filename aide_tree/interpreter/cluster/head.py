"""A Ray cluster on this machine, which prints its address and lasts until standard input closes."""

import json
import os
import sys
import tempfile
from typing import Any

import ray
from ray._private.node import Node


def main(options: dict[str, Any]) -> None:
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # Even with the dashboard and usage statistics off, this process would probe clouds' metadata addresses.
    Node.start_api_server = lambda *_, **__: None
    # Not in TMPDIR, which may be too long a path for the sockets.
    with tempfile.TemporaryDirectory(prefix="aide-ray-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        try:
            found = ray.init("local", include_dashboard=False, _temp_dir=folder, **options)
            print(found.address_info["gcs_address"], file=report, flush=True)
            sys.stdin.read()
        finally:
            ray.shutdown(wait_for_processes=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
