"""The files in a user's data folder."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

Listing = dict[str, Path]  # By path within the data folder.


def list_files(data: Path, skip: Iterable[Path] = ()) -> Listing:
    """Every file but hidden ones, Python environments and those in `skip`."""
    if data.is_file():
        return {data.name: data.resolve()}
    listing, seen = {}, {path.resolve() for path in skip} | {data.resolve()}
    for folder, subfolders, _ in os.walk(data, followlinks=True):
        here = Path(folder)
        wanted = {
            (here / name).resolve(): name
            for name in sorted(subfolders)
            if not name.startswith((".", "__")) and not (here / name / "pyvenv.cfg").exists()
        }
        subfolders[:] = [name for path, name in wanted.items() if path not in seen]
        seen |= wanted.keys()
        # The folder is resolved once for all its files, which may be many.
        real, inside = here.resolve(), "".join(f"{part}/" for part in here.relative_to(data).parts)
        for entry in sorted(os.scandir(real), key=lambda entry: entry.name):
            path, is_link = real / entry.name, entry.is_symlink()
            if not entry.name.startswith((".", "~$")) and (path if is_link else entry).is_file():
                listing[inside + entry.name] = path.resolve() if is_link else path
    return listing


def fingerprint(listing: Listing) -> str:
    digest, block = hashlib.sha256(), memoryview(bytearray(1 << 22))
    for name, path in listing.items():
        content = hashlib.sha256()
        with path.open("rb", buffering=0) as file:
            while size := file.readinto(block):
                content.update(block[:size])
        digest.update(os.fsencode(name) + content.digest())
    return digest.hexdigest()
