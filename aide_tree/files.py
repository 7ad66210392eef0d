"""Reading and writing whole files."""

from pathlib import Path


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never meets half a file."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    partial.replace(path)


def decode(content: bytes) -> str | None:
    """Text as people save it, or None if it is not text."""
    import chardet

    # Left to choose among all code pages, it takes a few Western accents for Cyrillic or Hebrew.
    usual = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932", "gb18030"]
    found = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=usual, no_match_encoding=None
    )
    return content.decode(found["encoding"], errors="replace") if found["encoding"] else None
