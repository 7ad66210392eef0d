"""Who serves models, and where the user's keys and addresses for them are found."""

import codecs
import io
import logging
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from dotenv import dotenv_values

from aide_tree.errors import InputError

log = logging.getLogger("aide")


@dataclass(frozen=True)
class Provider:
    id: str  # What stands before the colon in a model's name.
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
    id="gemini",
    names="gemini-",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    url_variable="GOOGLE_GEMINI_BASE_URL",
    url="https://generativelanguage.googleapis.com/",
    api="aide_tree.llm.gemini_api:GenerateContent",
    coding_model="gemini-4-hydrogen",
    cheap_model="gemini-3.5-flash-lite",
)
CHAT_API = "aide_tree.llm.openai_api:ChatCompletions"
OPENROUTER = Provider(
    id="openrouter",
    names="",
    key_variables=("OPENROUTER_API_KEY",),
    url_variable="OPENROUTER_BASE_URL",
    url="https://openrouter.ai/api/v1",
    api="aide_tree.llm.openai_api:OpenRouter",
    coding_model="openrouter:anthropic/claude-sonnet-5.6",
    cheap_model="",
)
OLLAMA = Provider(
    id="ollama",
    names="",
    key_variables=("OLLAMA_API_KEY",),
    url_variable="OLLAMA_HOST",
    url="http://127.0.0.1:11434/v1",
    api="aide_tree.llm.openai_api:OtherProvider",
    coding_model="",
    cheap_model="",
)
PROVIDERS = (
    OPENAI,
    ANTHROPIC,
    GEMINI,
    OPENROUTER,
    OLLAMA,
)  # In order of preference, when several keys are set.
Variables = dict[str, str]
_PORT = r":\d+(?:/|$)"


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
        return self.api == CHAT_API or self.api == OLLAMA.api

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


def read_variables() -> Variables:
    """Those of the environment, and then those that only `.env` has. An empty one counts as unset."""
    exported, filed = (
        {name: value.strip() for name, value in source.items() if value and value.strip()}
        for source in (os.environ, _read_dotenv())
    )
    # The file may have come with a cloned project, and the key been exported for another server.
    for provider in PROVIDERS:
        if provider.url_variable in filed.keys() - exported.keys():
            withheld = [name for name in provider.key_variables if exported.pop(name, None)]
            if withheld and not filed.keys() & provider.key_variables:
                log.warning(
                    "The exported %s is not sent to the %s in .env. Set both in one place.",
                    withheld[0],
                    provider.url_variable,
                )
    return exported | {name: value for name, value in filed.items() if name not in exported}


def find_endpoints(variables: Variables) -> dict[Provider, Endpoint]:
    endpoints = {}
    for provider in PROVIDERS:
        url = variables.get(provider.url_variable)
        url = _ollama_url(url) if url and provider is OLLAMA else url
        # Other servers follow Chat Completions more faithfully than Responses, if they have that at all.
        api = CHAT_API if url and provider is OPENAI else provider.api
        key = next((name for name in variables if name in provider.key_variables), provider.key_variables[0])
        endpoints[provider] = Endpoint(provider, api, url or provider.url, key, variables.get(key, ""))
    return endpoints


def eoh_endpoint(variables: Variables) -> Endpoint | None:
    """The server in the variables that Evolution of Heuristics uses, where a bare host means HTTPS."""
    if not (url := variables.get("EOH_API_ENDPOINT")):
        return None
    if "EOH_MODEL" not in variables:
        raise InputError("EOH_API_ENDPOINT is set, so name that server's model in EOH_MODEL.")
    url = (url if "://" in url else f"https://{url}").rstrip("/").removesuffix("/chat/completions")
    url += "/v1" * (url.count("/") == 2)
    provider = replace(OLLAMA, id="eoh", key_variables=("EOH_API_KEY",), url_variable="EOH_API_ENDPOINT")
    endpoint = Endpoint(provider, provider.api, url, "EOH_API_KEY", variables.get("EOH_API_KEY", ""))
    endpoint.check(variables["EOH_MODEL"])
    return endpoint


def _ollama_url(host: str) -> str:
    """Ollama's own variable may be just a host, or a host and a port."""
    if "://" not in host:
        host = (
            f"http://{'127.0.0.1' * host.startswith(':')}{host}{'' if re.search(_PORT, host) else ':11434'}"
        )
    return host.rstrip("/").removesuffix("/v1") + "/v1"


def _read_dotenv() -> dict[str, str | None]:
    try:
        data = Path(".env").read_bytes()
    except (FileNotFoundError, IsADirectoryError):  # A virtual environment may have that name.
        return {}
    except OSError as problem:
        raise InputError(f"Cannot read .env: {problem.strerror}.") from None
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return dotenv_values(stream=io.StringIO(data.decode(encoding, errors="replace")))
