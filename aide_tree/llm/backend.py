"""What it means to call a language model, whoever serves it."""

from dataclasses import dataclass
from typing import Any, Protocol

from aide_tree.tree import Reply


@dataclass(frozen=True)
class Request:
    system: str  # The part that stays the same all run, so that providers can cache it.
    user: str
    schema: dict[str, Any] | None = None  # Asks for JSON of this shape, where the server can enforce it.


class ModelError(Exception):
    """The model cannot answer and asking again will not help. The message says why, and holds no key."""


class PromptTooLong(ModelError):
    """A shorter prompt may work."""


class Backend(Protocol):
    name: str

    async def complete(self, request: Request) -> Reply:
        """Answer, retrying what is transient, or raise ModelError."""

    async def close(self) -> None: ...
