"""What a script prints, kept in bounded memory."""

from __future__ import annotations


class Output:
    def __init__(self, folder: str, shown: int) -> None:
        self._folder, self._shown = folder, shown
        self._kept = 16 * shown  # Bytes at each end, with room for wide characters and the paths taken out.
        self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        room = self._kept - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._kept :]
        self._size += len(data)

    def text(self) -> str:
        text = self.relative((self._head + self._tail).decode(errors="replace"))
        if self._size <= 2 * self._kept and len(text) <= 2 * self._shown:
            return text
        head, tail = text[: self._shown], text[-self._shown :]
        return f"{head}\n[... the middle of {self._size:,} bytes is left out ...]\n{tail}"

    def relative(self, text: str) -> str:
        """Without the job's own path, so that equal failures read the same."""
        for path, short in (("/run/", ""), ("/run", "."), ("", "..")):
            text = text.replace(self._folder + path, short)
        return text
