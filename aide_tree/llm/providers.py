"""Who serves models, and where the user's keys and addresses for them are found."""

import codecs
import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from aide_tree.errors import InputError


@dataclass(frozen=True)
class Provider:
    id: str  # As genai-prices knows it.
    names: str  # A pattern for the start of its models' names.
    key_variables: tuple[str, ...]
    url_variable: str
    url: str
    api: str  # `module:Class`, imported at the first request because the SDKs are slow to load.
    coding_model: str
    cheap_model: str


OPENAI = Provider(
    id="openai",
    names=r"gpt-|o\d",
    key_variables=("OPENAI_API_KEY",),
    url_variable="OPENAI_BASE_URL",
    url="https://api.openai.com/v1",
    api="aide_tree.llm.openai_api:Responses",
    coding_model="gpt-6.2-sol",
    cheap_model="gpt-6-luna",
)
ANTHROPIC = Provider(
    id="anthropic",
    names="claude-",
    key_variables=("ANTHROPIC_API_KEY",),
    url_variable="ANTHROPIC_BASE_URL",
    url="https://api.anthropic.com",
    api="aide_tree.llm.anthropic_api:Messages",
    coding_model="claude-sonnet-5-6",
    cheap_model="claude-haiku-5-5",
)
GEMINI = Provider(
    id="google",
    names="gemini-",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    url_variable="GOOGLE_GEMINI_BASE_URL",
    url="https://generativelanguage.googleapis.com/",
    api="aide_tree.llm.gemini_api:GenerateContent",
    coding_model="gemini-4-hydrogen",
    cheap_model="gemini-3.5-flash-lite",
)
PROVIDERS = (OPENAI, ANTHROPIC, GEMINI)  # In order of preference, when several keys are set.
CHAT_API = "aide_tree.llm.openai_api:ChatCompletions"


@dataclass(frozen=True)
class Endpoint:
    """A provider as this user reaches it."""

    provider: Provider
    api: str
    url: str
    key_variable: str
    key: str = field(repr=False)  # Empty when there is none.

    @property
    def compatible(self) -> bool:
        """Whether this is a server of the user's choice, which may hold any model and need no key."""
        return self.api == CHAT_API

    def check(self, model: str) -> None:
        if not self.key and not self.compatible:
            raise InputError(
                f"The model {model!r} needs a key: set {self.key_variable} in the environment or .env."
            )
        if not re.fullmatch(r"[!-~]*", self.key):
            raise InputError(f"{self.key_variable} holds a space or a character that no key has.")
        if not re.fullmatch(r"https?://[^\s/]\S*", self.url):
            raise InputError(
                f"{self.provider.url_variable} must be an address that starts with http:// or https://."
            )


def find_endpoints() -> dict[Provider, Endpoint]:
    layers = [
        {name: value.strip() for name, value in layer.items() if value and value.strip()}
        for layer in (os.environ, _read_dotenv())
    ]

    def look_up(*variables: str) -> tuple[str, str]:
        found = ((name, layer[name]) for layer in layers for name in variables if name in layer)
        return next(found, (variables[0], ""))

    endpoints = {}
    for provider in PROVIDERS:
        _, url = look_up(provider.url_variable)
        # Other servers follow Chat Completions more faithfully than Responses, if they have that at all.
        api = CHAT_API if url and provider is OPENAI else provider.api
        endpoints[provider] = Endpoint(provider, api, url or provider.url, *look_up(*provider.key_variables))
    return endpoints


def _read_dotenv() -> dict[str, str | None]:
    try:
        data = Path(".env").read_bytes()
    except (FileNotFoundError, IsADirectoryError):  # A virtual environment may have that name.
        return {}
    except OSError as problem:
        raise InputError(f"Cannot read .env: {problem.strerror}.") from None
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return dotenv_values(stream=io.StringIO(data.decode(encoding, errors="replace")))
