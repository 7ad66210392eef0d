"""Reading and writing whole files."""

from pathlib import Path


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never meets half a file."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    partial.replace(path)


def decode(content: bytes) -> str | None:
    """Text as people save it, or None if it is not text."""
    import charset_normalizer

    # Left to choose among all code pages, it takes Western European text for Central European.
    usual = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp932", "gb18030"]
    best = charset_normalizer.from_bytes(content, cp_isolation=usual, preemptive_behaviour=False).best()
    return None if best is None else str(best)
