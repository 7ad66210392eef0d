"""Telling a full disk from a script that fills it. Only the second is the script's fault."""

import asyncio
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from aide_tree.files import NO_ROOM
from aide_tree.interpreter.runner import Outcome

_MEGABYTE = 10**6
_DUE = 100  # Megabytes that any job may count on.


async def unless_disk_was_full(outcome: Outcome, workspace: Path, results: Path | None) -> Outcome:
    """Raises OSError if a job ran out of room, and there is little even without its files."""
    complained = outcome.error and NO_ROOM.search(outcome.error + outcome.output)
    # A script may also swallow the error, and leave half a file.
    if not complained and shutil.disk_usage(workspace).free >= _MEGABYTE:
        return outcome
    await asyncio.to_thread(_try_writing, workspace, results)
    return replace(outcome, error=outcome.error or "No space left on device: the script filled the disk")


def _try_writing(workspace: Path, results: Path | None) -> None:
    """Only this shows a quota."""
    if results:
        shutil.rmtree(results, ignore_errors=True)
    block = os.urandom(_MEGABYTE)
    try:
        workspace.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=workspace) as file:
            file.writelines([block] * _DUE)
    except OSError as problem:
        raise OSError(f"{workspace} cannot hold {_DUE} MB for a job: {problem.strerror}") from None
