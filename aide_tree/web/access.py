"""Which model a run may use, and with what key."""

import os
from dataclasses import dataclass, field

from aide_tree.errors import InputError
from aide_tree.llm.providers import PROVIDERS, Provider

_NONE = "none"
_MODEL_VARIABLES = {"AIDE_AGENT_CODE_MODEL", "AIDE_AGENT_FEEDBACK_MODEL"}
_KEY_VARIABLES = {name for provider in PROVIDERS for name in provider.key_variables}


@dataclass(frozen=True)
class Access:
    """No model at all, a key pasted for a provider, or else what this machine has set up."""

    keyless: bool = False
    provider: Provider | None = None
    key: str = field(default="", repr=False)
    model: str = ""

    def environment(self) -> dict[str, str]:
        if self.provider and not self.key:
            raise InputError("Paste the key, or choose No key.")
        hidden = _KEY_VARIABLES | _MODEL_VARIABLES if self.keyless or self.provider else set()
        pasted = {self.provider.key_variables[0]: self.key} if self.provider else {}
        return {name: value for name, value in os.environ.items() if name not in hidden} | pasted

    def settings(self, model_so_far: str | None = None) -> dict[str, str]:
        if self.keyless:
            return {"agent.code.model": _NONE, "agent.portfolio": "true"}
        # Unnamed, the model would follow a key in .env rather than the pasted one.
        default = self.provider.coding_model if self.provider else ""
        kept = None if model_so_far == _NONE else model_so_far
        return {"agent.code.model": self.model or kept or default}
