"""What a failed call means. Servers disagree on status codes, so their words count too."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from aide_tree.llm.backend import ModelError, PromptTooLong
from aide_tree.llm.providers import Endpoint

_BAD_KEY = r"api[ _]key[ _](not valid|invalid|expired)"
# Not "quota" or "billing" alone: Gemini says both of a limit that lifts within a minute.
_SPENT = r"insufficient_quota|credit balance|billing_(hard_limit|error)|usage[ _]limit|PerDay|limit: 0\b"
_TOO_LONG = (
    r"context[ _](length|size|window|limit)|(prompt|input|request)( is)?[ _]too[ _](long|large)"
    r"|input token count.*exceeds|maximum (model|prompt) length|string_above_max_length"
)


class Failure(Exception):
    def __init__(self, status: int | None, body: object, headers: Mapping[str, str] | None = None) -> None:
        self.status = status  # None when no readable response came.
        self.body = body
        self.headers = headers or {}

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """For an SDK's error that is not an HTTP status."""
        cause = error.__cause__ or error
        return cls(None, f"no readable reply ({type(cause).__name__}: {str(cause) or error})")

    def final_error(self, model: str, endpoint: Endpoint) -> ModelError | None:
        """The error to stop with, or None if trying again may help."""
        if self.status is None:
            return None
        if self.status == 401 or self._says(_BAD_KEY):
            # The server's words are left out, because they may hold part of the key.
            return ModelError(f"The server of {model} wants a valid key: check {endpoint.key_variable}.")
        reason = self.quote(endpoint.key)
        if self.status == 402 or self._says(_SPENT):
            return ModelError(f"The quota for {model} is used up: {reason}")
        if self.status == 413 or self._says(_TOO_LONG):
            return PromptTooLong(f"The prompt is too long for {model}: {reason}")
        if self.status == 404:
            variable = endpoint.provider.url_variable
            return ModelError(f"The model {model} was not found (check its name and {variable}): {reason}")
        if self.status in (408, 409, 429) or self.status >= 500:
            return None
        return ModelError(f"The request to {model} was rejected: {reason}")

    def rejects(self, parameter: str) -> bool:
        return self.status in (400, 422) and self._says(parameter)

    @property
    def may_reject_schema(self) -> bool:
        if self.status in (400, 422):
            return not self._says(f"{_BAD_KEY}|{_SPENT}|{_TOO_LONG}")
        return self.status in (404, 500, 501) and self._says("schema|response_format|grammar")

    @property
    def retry_after(self) -> float:
        """Seconds that the server asked us to wait, or 0."""
        header = self.headers.get("retry-after", "")
        if date := parsedate_tz(header):
            return mktime_tz(date) - time.time()
        in_body = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", str(self.body))  # Gemini's way.
        seconds = re.match(r"(\d+(?:\.\d+)?)", header) or in_body
        return float(seconds[1]) if seconds else 0

    def quote(self, key: str) -> str:
        """The server's own words as one short, printable line without the key."""
        words = self.body
        for name in ("error", "message", "detail"):
            if isinstance(words, dict):
                words = words.get(name) or words
        text = str(words or "").replace(key, "[key]") if key else str(words or "")
        line = " ".join("".join(char if char.isprintable() else " " for char in text[:1000]).split())[:300]
        return f"HTTP {self.status} {line}".strip() if self.status else line

    def _says(self, pattern: str) -> bool:
        return bool(re.search(pattern, str(self.body), re.IGNORECASE))
