"""A user's solver: which of its files a problem gets a copy of, and which of those a model sees."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from aide_tree.errors import InputError
from aide_tree.files import SECRET_NAME, open_text
from aide_tree.render import clip

MOST_FILES, MOST_BYTES = 2000, 100_000_000
VIEW, VIEW_OF_ONE = 40_000, 24_000  # Characters.

_PRIVATE = re.compile(rf"^\.|^(__pycache__|node_modules)$|{SECRET_NAME.pattern}", re.IGNORECASE)
# Most telling first. Settings and data may hold anything, so they are only listed.
_SHOWN = (".py", ".md", ".rst", ".pyx", ".h", ".hpp", ".c", ".cc", ".cpp", ".rs", ".go", ".java", ".jl")


def solver_files(solver: Path, ours: Collection[Path]) -> dict[str, Path]:
    """By their paths in the copy. Folders in `ours` are left out, should they lie within the solver."""
    solver = solver.resolve()
    root = solver.parent if solver.is_file() or (solver / "__init__.py").exists() else solver
    files, size = {}, 0
    for path in [solver] if solver.is_file() else _walk(solver, ours):
        if path.is_file() and not path.is_symlink() and not _PRIVATE.search(path.name):
            files[path.relative_to(root).as_posix()] = path
            size += path.stat().st_size
        if len(files) > MOST_FILES or size > MOST_BYTES:
            raise InputError(
                f"--solver: {solver} has over {MOST_FILES:,} files or {MOST_BYTES // 10**6} MB. "
                "Name the folder or the file that holds just the solver."
            )
    return files


def sources(files: dict[str, Path], description: str) -> dict[str, str]:
    """As much source as fits the view, beginning with the files that the description names."""
    shown = [name for name, path in files.items() if path.suffix in _SHOWN]
    shown.sort(
        key=lambda name: (
            files[name].name not in description,
            _SHOWN.index(files[name].suffix),
            name.count("/"),
        )
    )
    texts, room = {}, VIEW
    for name in shown:
        if room > 500 and (file := open_text(files[name])):
            with file:
                texts[name] = clip(file.read(), min(room, VIEW_OF_ONE))
            room -= len(name) + len(texts[name]) + 20
    if not texts:
        raise InputError(f"--solver: found no source file to read ({', '.join(_SHOWN)}).")
    return texts


def _walk(top: Path, ours: Collection[Path]) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = [
            name
            for name in sorted(inner)
            if not (
                _PRIVATE.search(name)
                or Path(folder, name) in ours
                or Path(folder, name, "pyvenv.cfg").exists()
            )
        ]
        yield from (Path(folder, name) for name in sorted(names))
