"""The name of a model: `[<backend>:]<model>[:<effort>]`, where the model may hold colons of its own."""

from dataclasses import dataclass

from aide_tree.errors import InputError

BACKENDS = ("openai", "anthropic", "gemini", "openrouter", "ollama", "codex", "opencode", "replay")
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")


@dataclass(frozen=True)
class ModelName:
    backend: str  # Empty for a plain name.
    model: str
    effort: str | None = None

    @classmethod
    def parse(cls, text: str) -> "ModelName":
        backend, colon, model = text.strip().partition(":")
        if not colon or backend not in BACKENDS:
            backend, model = "", text.strip()
        start, colon, effort = model.rpartition(":")
        is_tag = backend == "ollama" and effort == "medium" and ":" not in start  # As in phi3:medium.
        name = (
            cls(backend, start, effort) if colon and effort in EFFORTS and not is_tag else cls(backend, model)
        )
        if not name.model:
            raise InputError(
                f"{text!r} names no model. Write it as <backend>:<model>, such as ollama:qwen2.5:7b."
            )
        return name

    def __str__(self) -> str:
        return ":".join(filter(None, (self.backend, self.model, self.effort)))
