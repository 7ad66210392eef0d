"""The errors that users see as one line, with no traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or set-up. The command line exits with status 2."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no choice is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, quoted, for a message that must stay one short line."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(repr(text[:60]) for text in texts[:limit]) + more
