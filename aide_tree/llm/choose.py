"""Which model serves each role."""

import re
from dataclasses import dataclass

from aide_tree.config import Config, ModelConfig
from aide_tree.errors import InputError
from aide_tree.llm.backend import Backend
from aide_tree.llm.providers import OPENAI, Endpoint, Provider, find_endpoints
from aide_tree.llm.sdk import SdkBackend


@dataclass(frozen=True)
class Backends:
    code: Backend
    feedback: Backend
    report: Backend


def choose_backends(config: Config, code: Backend | None = None) -> Backends | None:
    """None when no model is named and no key is set. A given `code` also serves every role not named."""
    endpoints = find_endpoints()
    others = (config.agent.feedback, config.report)

    def backend(name: str, role: ModelConfig) -> Backend:
        return SdkBackend(name, _route(name, endpoints), role.temp)

    if code is not None:
        return Backends(code, *(backend(role.model, role) if role.model else code for role in others))
    name = config.agent.code.model or _default_code_model(others[0].model or others[1].model, endpoints)
    if name is None:
        return None
    endpoint = _route(name, endpoints)
    cheap = name if endpoint.compatible else endpoint.provider.cheap_model
    return Backends(
        backend(name, config.agent.code), *(backend(role.model or cheap, role) for role in others)
    )


def _default_code_model(other_model: str | None, endpoints: dict[Provider, Endpoint]) -> str | None:
    if other_model:
        # Staying with the provider that the user named keeps a local run local.
        endpoint = _route(other_model, endpoints)
        return endpoint.provider.coding_model if endpoint.key else other_model
    return next((provider.coding_model for provider, endpoint in endpoints.items() if endpoint.key), None)


def _route(name: str, endpoints: dict[Provider, Endpoint]) -> Endpoint:
    owner = next((provider for provider in endpoints if re.match(provider.names, name)), None)
    if owner is None and not endpoints[OPENAI].compatible:
        raise InputError(
            f"No provider is known for the model {name!r}: set OPENAI_BASE_URL to the server that has it, "
            "or name a gpt-*, claude-* or gemini-* model."
        )
    endpoint = endpoints[owner or OPENAI]
    endpoint.check(name)
    return endpoint
