"""`aide compare RUN... [-o DIR]` and `aide compare GRID.yaml [-o DIR]`."""

from pathlib import Path

from aide_tree.errors import InputError


def main(words: list[str]) -> int:
    """The status is 1 when a cell or a run has no finished result."""
    paths: list[str] = []
    out, rest = None, iter(words)
    for word in rest:
        key, equals, value = word.partition("=")
        if key in ("-o", "--output"):
            if not (out := value or next(rest, "")):
                raise InputError(f"{key} needs the name of a folder.")
        elif word.startswith("-"):
            raise InputError(f"Unknown option {key!r}. aide compare takes only -o FOLDER.")
        elif equals and "/" not in key and not Path(word).exists():
            raise InputError(f"aide compare takes no settings. Put {key} in the grid file.")
        else:
            paths.append(word)
    if not paths:
        raise InputError(
            "Name runs or a grid, as in: aide compare logs, or aide compare example_tasks/grid.yaml"
        )
    from aide_tree.grid import compare, is_grid
    from aide_tree.views.comparison import is_finished

    comparison = compare(paths, out or (None if is_grid(paths) else "logs/comparison"))
    journals = [entry.journal for board in comparison.boards for entry in board.entries]
    return int(not all(one and one.tree.best and is_finished(one) for one in journals))
