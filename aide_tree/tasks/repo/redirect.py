"""Runs as `sitecustomize` in the project's Python, so that editable installs import from the scratch copy."""

import os
import sys

# It runs at every start of Python, so it imports nothing that is not loaded already.
# ruff: noqa: PTH112, PTH118, PTH123, PTH208


def redirect(checkout: str, copy: str) -> None:
    def moved(path: str) -> str:
        inside = f"{path}/".startswith(f"{checkout}/")
        stays = path.startswith((f"{sys.prefix}/", f"{sys.base_prefix}/", f"{os.path.dirname(copy)}/"))  # noqa: PTH120
        return copy + path[len(checkout) :] if inside and not stays else path

    sys.path[:] = map(moved, sys.path)
    # Python drops the lines of a .pth file that lead nowhere, and the checkout is hidden.
    for folder in [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]:
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
            with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as lines:
                paths = [os.path.normpath(os.path.join(folder, line.strip())) for line in lines]
            sys.path += [moved(path) for path in paths if moved(path) not in (path, *sys.path)]
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(finder, "MAPPING"):  # Of setuptools.
            finder.MAPPING.update({package: moved(path) for package, path in finder.MAPPING.items()})
            for paths in getattr(finder, "NAMESPACES", {}).values():
                paths[:] = map(moved, paths)


if __name__ == "sitecustomize":
    redirect(os.environ["AIDE_CHECKOUT"], os.environ["AIDE_COPY"])
