"""What it means to call a language model, whoever serves it."""

from dataclasses import dataclass
from typing import Any, Protocol

from aide_tree.tree import Reply


@dataclass(frozen=True)
class Request:
    system: str  # The part that stays the same all run, so that providers can cache it.
    user: str
    schema: dict[str, Any] | None = None  # Asks for JSON of this shape, where the server can enforce it.
    max_tokens: int | None = None  # Set under a cost limit: the most that the reply may take.
    topic: str = ""  # A node's id, or a purpose,
    turn: int = 0  # and how many replies there have been on it.
    # For a back end that keeps conversations. Requests for code set this, and may set one of the next two.
    branched: bool = False
    resume: str = ""  # The `session` of the last reply for this node or its siblings,
    fork: str = ""  # or else that of the reply which wrote its parent.


class ModelError(Exception):
    """The model cannot answer and asking again will not help. The message says why, and holds no key."""

    reason = "model_error"  # Why the run stopped, in the journal.


class LimitReached(ModelError):
    """A limit that the user set is reached, which ends a run as a last step does."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class PromptTooLong(ModelError):
    """A shorter prompt may work."""


class Backend(Protocol):
    name: str

    async def complete(self, request: Request) -> Reply:
        """Answer, retrying what is transient, or raise ModelError."""

    async def close(self) -> None: ...
