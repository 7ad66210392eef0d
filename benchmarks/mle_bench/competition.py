"""An MLE-bench data folder, and what aide needs to be told about it."""

import io
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from aide_tree.errors import InputError
from aide_tree.files import decode
from aide_tree.tasks.dataset.data import sample_among


class Competition:
    def __init__(self, folder: Path) -> None:
        self.folder, self.description = folder, folder / "description.md"
        if not self.description.is_file():
            raise InputError(f"There is no description.md in {folder}.")
        self._names = sorted(path.name for path in folder.iterdir())
        self._sample: pd.DataFrame | None = None
        for name in sample_among(self._named(r".*\.csv(\.zip|\.gz)?")):
            with suppress(ValueError):  # Then submissions go unchecked.
                self._sample = pd.read_csv(folder / name, dtype=str, keep_default_na=False)

    def evaluation(self) -> str:
        """The text under that heading. Other sections speak of judging too, as for prizes."""
        text = decode(self.description.read_bytes()) or ""
        section = re.search(r"(?ims)^#+ *(?:evaluation|metric)s?\s*$(.*?)(?=^#|\Z)", text)
        return " ".join(re.sub(r"\]\(http\S*\)", "]", section[1]).split()) if section else ""

    def accepts(self, submission: bytes) -> bool:
        """Whether it has the sample's columns and number of rows."""
        try:
            table = pd.read_csv(io.BytesIO(submission), dtype=str)
        except ValueError:
            return False
        return self._sample is None or (set(table), len(table)) == (set(self._sample), len(self._sample))

    def _named(self, pattern: str) -> list[str]:
        return [name for name in self._names if re.fullmatch(pattern, name, re.IGNORECASE)]
