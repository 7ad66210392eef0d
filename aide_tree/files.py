"""Reading and writing whole files, and telling a full disk."""

import codecs
import re
from contextlib import suppress
from pathlib import Path
from typing import TextIO

_BLOCK = 1 << 20
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
# By its words, as it may come through a library, Git, a script or another machine.
NO_ROOM = re.compile(r"No space left|(?:Disk|Disc) quota exceeded|File too large")
SECRET_NAME = re.compile(
    r"^id_(rsa|dsa|ecdsa|ed25519)|\.(env|pem|key|p12|pfx|netrc|npmrc|pypirc)$"
    r"|(^|[\W_])(secret|credential|password|api_?key)s?([\W_]|$)|^(key|token)s?(\.|$)",
    re.IGNORECASE,
)


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never meets half a file."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    except OSError as problem:
        partial.unlink(missing_ok=True)
        raise OSError(problem.errno, problem.strerror, str(path)) from None
    partial.replace(path)


def decode(content: bytes) -> str | None:
    """Text as people save it, or None if it is not text."""
    encoding = _encoding(content)
    return content.decode(encoding, errors="replace") if encoding else None


def open_text(path: Path) -> TextIO | None:
    """Like `decode`, for a file that may be too large to hold. Its lines end in "\\n"."""
    with path.open("rb") as file:
        start = file.read(_BLOCK)
        if b"\0" not in start:  # Then lines end in one byte, and a sample can end with a line.
            start += file.readline(_BLOCK)
            # Encodings differ only beyond ASCII, and the first accent may come late.
            while start.isascii() and (block := file.read(_BLOCK) + file.readline(_BLOCK)):
                start = block
    encoding = _encoding(start)
    return path.open(encoding=encoding, errors="replace") if encoding else None


def _encoding(content: bytes) -> str | None:
    if len(content.translate(None, _CONTROLS)) == len(content) and not content.startswith(codecs.BOM_UTF8):
        with suppress(UnicodeDecodeError):  # Most files are so, and there may be a great many.
            content.decode()
            return "utf-8"
    import chardet

    # Left to choose among all code pages, it takes a few Western accents for Cyrillic or Hebrew.
    usual = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932", "gb18030"]
    found = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=usual, no_match_encoding=None
    )
    return found["encoding"]
