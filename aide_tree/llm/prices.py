"""What a model costs. Listed prices come from the table that is bundled with genai-prices."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from aide_tree.errors import InputError
from aide_tree.llm.names import ModelName

_FREE = ("ollama", "replay")


@dataclass(frozen=True)
class Price:
    input: float  # US dollars for a million tokens.
    output: float
    is_users: bool = False  # Then it overrules any other.

    @classmethod
    def parse(cls, key: str, text: str) -> "Price":
        number = r"\$?(\d{1,9}(?:\.\d*)?|\.\d+)"
        if not (found := re.fullmatch(rf"{number}(?: ?/ ?{number})?", text.strip())):
            raise InputError(
                f"{key} must be dollars for a million tokens in and out, such as 2/10, not {text!r}."
            )
        return cls(float(found[1]), float(found[2] or found[1]), is_users=True)

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


def listed_price(name: ModelName) -> Price | None:
    rates = [listed_cost(name, {kind: 100_000}) for kind in ("input_tokens", "output_tokens")]
    return None if rates[0] is None or rates[1] is None else Price(10 * rates[0], 10 * rates[1])


def listed_cost(name: ModelName, counts: Mapping[str, int]) -> float | None:
    """For input_tokens (cached included), output_tokens, cache_read_tokens and cache_write_tokens."""
    if name.backend in _FREE:
        return 0.0
    import genai_prices

    places: list[tuple[str | None, str]] = [("openrouter", name.model)] * (name.backend == "openrouter")
    # Gateways charge what the maker does. What someone else's server charges for an open model is unknown.
    model = name.model.rpartition("/")[2] if name.backend in ("openrouter", "opencode") else name.model
    makers = {r"gpt-(?!oss)|o\d": "openai", "claude-": "anthropic", "gemini-": "google"}
    places += [(maker, model) for start, maker in makers.items() if re.match(start, model)]
    for provider, model in places:
        try:
            return float(
                genai_prices.calc_price(genai_prices.Usage(**counts), model, provider_id=provider).total_price
            )
        except (LookupError, ValueError):  # An unknown model, or counts that contradict each other.
            continue
    return None
