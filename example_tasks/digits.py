"""Writes scikit-learn's handwritten digits as PNG files, one folder for each digit."""

import tempfile
from pathlib import Path

from PIL import Image
from sklearn.datasets import load_digits


def write(folder: Path) -> None:
    digits = load_digits()
    partial = Path(
        tempfile.mkdtemp(dir=folder.parent)
    )  # So that an interrupted write is never taken for data.
    for number, (pixels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        path = partial / ("test" if number % 6 == 0 else f"train/{label}") / f"{number:04}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((pixels * 15).astype("uint8")).save(path)
    partial.rename(folder)
