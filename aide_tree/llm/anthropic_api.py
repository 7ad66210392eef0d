"""Anthropic's Messages API."""

from typing import Any

import anthropic
from anthropic.types import TextBlockParam

from aide_tree.llm.backend import Request
from aide_tree.llm.failures import Failure
from aide_tree.llm.sdk import TIMEOUT, Answer, Options


class Messages:
    def __init__(self, key: str, url: str) -> None:
        timeout = anthropic.Timeout(TIMEOUT, connect=10)
        client = anthropic.AsyncAnthropic(api_key=key, base_url=url, max_retries=0, timeout=timeout)
        self._messages, self.close = client.messages, client.close

    async def send(self, model: str, request: Request, options: Options) -> Answer:
        """The SDK has no temperature, so none is sent."""
        system = TextBlockParam(type="text", text=request.system, cache_control={"type": "ephemeral"})
        output: Any = {"effort": options.effort} if options.effort else {}
        output |= {"format": {"type": "json_schema", "schema": request.schema}} if request.schema else {}
        try:
            message = await self._messages.create(
                model=model,
                max_tokens=options.max_tokens,
                system=[system] if request.system else anthropic.omit,
                messages=[{"role": "user", "content": request.user}],
                output_config=output or anthropic.omit,
            )
        except anthropic.APIStatusError as error:
            raise Failure(error.status_code, error.body, error.response.headers) from None
        text = "".join(block.text for block in message.content if block.type == "text")
        fresh, read, written = (
            getattr(message.usage, f"{kind}input_tokens", None) or 0
            for kind in ("", "cache_read_", "cache_creation_")
        )
        return Answer(
            text=text,
            refused=message.stop_reason == "refusal",
            truncated=message.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            input_tokens=fresh + read + written,
            output_tokens=getattr(message.usage, "output_tokens", None),
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
