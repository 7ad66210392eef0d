"""Run by path. Loads this folder as a package under a name that no script's module will have."""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit(f"it is {sys.version.split()[0]}.")
    del sys.path[0]
    spec = importlib.util.spec_from_file_location("_aide_warm", Path(__file__).with_name("__init__.py"))
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    role = "seatbelt" if sys.argv[1] == "seatbelt" else "server"
    importlib.import_module(f"{spec.name}.{role}").main(*sys.argv[-2:])
