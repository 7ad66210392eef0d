"""Which model serves each role."""

import pkgutil
import re
from dataclasses import dataclass
from functools import cache

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.llm.backend import Backend
from aide_tree.llm.names import ModelName
from aide_tree.llm.providers import OPENAI, Endpoint, Provider, eoh_endpoint, find_endpoints, read_variables
from aide_tree.llm.sdk import SdkBackend

# The back ends that are not an SDK. Each is built from its name, the settings and the variables.
_PROGRAMS = {
    "codex": "aide_tree.llm.codex:Codex",
    "opencode": "aide_tree.llm.opencode:OpenCode",
    "replay": "aide_tree.llm.replay:Replay",
}
Endpoints = dict[Provider, Endpoint]


@dataclass(frozen=True)
class Backends:
    code: Backend
    feedback: Backend
    report: Backend


def choose_backends(config: Config, code: Backend | None = None) -> Backends | None:
    """None when no model is named and no key is set. A given `code` also serves every role not named."""
    variables = read_variables()
    endpoints = find_endpoints(variables)
    # For a heuristic, EOH_MODEL is a name that leads to EoH's own server and key, and to no other.
    eoh = eoh_endpoint(variables) if config.kind == "heuristic" else None

    @cache
    def backend(text: str, temp: float | None) -> Backend:
        name = ModelName.parse(text)
        if eoh and text == variables["EOH_MODEL"]:
            return SdkBackend(name, eoh, temp)
        if name.backend in _PROGRAMS:
            built: Backend = pkgutil.resolve_name(_PROGRAMS[name.backend])(name, config, variables)
            return built
        return SdkBackend(name, _route(name, endpoints), temp)

    feedback, report = config.agent.feedback, config.report
    feedback_name = feedback.model or variables.get("AIDE_AGENT_FEEDBACK_MODEL")
    if code is not None:
        others = (backend(role.model, role.temp) if role.model else code for role in (feedback, report))
        return Backends(code, *others)
    name = config.agent.code.model or variables.get("AIDE_AGENT_CODE_MODEL")
    name = name or (variables.get("EOH_MODEL") if config.kind == "heuristic" else None)
    name = name or _default_code_model(feedback_name or report.model, endpoints)
    if name is None or name == "none":
        return None
    code = backend(name, config.agent.code.temp)
    if ModelName.parse(name).backend == "replay":
        return Backends(code, code, code)
    cheap = (
        name if eoh and name == variables["EOH_MODEL"] else _cheap_beside(ModelName.parse(name), endpoints)
    )
    return Backends(
        code, backend(feedback_name or cheap, feedback.temp), backend(report.model or cheap, report.temp)
    )


def _cheap_beside(name: ModelName, endpoints: Endpoints) -> str:
    """Always with the same provider, so that a local run stays local."""
    endpoint = None if name.backend in _PROGRAMS else _route(name, endpoints)
    if endpoint is None or endpoint.compatible or not endpoint.provider.cheap_model:
        return str(name)
    return endpoint.provider.cheap_model


def _default_code_model(other_model: str | None, endpoints: Endpoints) -> str | None:
    if other_model:
        name = ModelName.parse(other_model)
        endpoint = None if name.backend in _PROGRAMS else _route(name, endpoints)
        return endpoint.provider.coding_model if endpoint and not endpoint.compatible else other_model
    usable = (provider for provider, endpoint in endpoints.items() if endpoint.key and provider.coding_model)
    return next((provider.coding_model for provider in usable), None)


def _route(name: ModelName, endpoints: Endpoints) -> Endpoint:
    owner = next((one for one in endpoints if one.id == name.backend), None)
    # A tag after a colon, as in gpt-oss:20b, marks a local model, whose prompts must not go to a vendor.
    if owner is None and ":" not in name.model:
        owner = next((one for one in endpoints if one.names and re.match(one.names, name.model)), None)
    if owner is None and not endpoints[OPENAI].compatible:
        raise InputError(
            f"No provider is known for the model {str(name)!r}. Put one before it, as in ollama:{name.model} "
            "or openrouter:MAKER/MODEL, or set OPENAI_BASE_URL to the server that has it."
        )
    endpoint = endpoints[owner or OPENAI]
    endpoint.check(str(name))
    return endpoint
