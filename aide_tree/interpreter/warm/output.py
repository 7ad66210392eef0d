"""What a script prints, kept in bounded memory."""

from __future__ import annotations

_SHOWN = 4000  # Characters at each end.
_KEPT = 16 * _SHOWN  # Bytes at each end, with room for wide characters and for the paths that are taken out.


class Output:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        room = _KEPT - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-_KEPT:]
        self._size += len(data)

    def text(self) -> str:
        text = self.relative((self._head + self._tail).decode(errors="replace"))
        if self._size <= 2 * _KEPT and len(text) <= 2 * _SHOWN:
            return text
        return f"{text[:_SHOWN]}\n[... the middle of {self._size:,} bytes is left out ...]\n{text[-_SHOWN:]}"

    def relative(self, text: str) -> str:
        """Without the job's own path, so that equal failures read the same."""
        for path, short in (("/run/", ""), ("/run", "."), ("", "..")):
            text = text.replace(self._folder + path, short)
        return text
