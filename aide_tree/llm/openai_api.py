"""OpenAI's own service through Responses, and compatible servers through Chat Completions."""

from typing import Any

import openai

from aide_tree.llm.backend import Request
from aide_tree.llm.failures import Failure
from aide_tree.llm.sdk import TIMEOUT, Answer


def _client(key: str, url: str) -> openai.AsyncOpenAI:
    # The SDK insists on a key, even for a server that wants none.
    timeout = openai.Timeout(TIMEOUT, connect=10)
    return openai.AsyncOpenAI(api_key=key or "none", base_url=url, max_retries=0, timeout=timeout)


def _format(request: Request) -> Any:
    return {"name": "answer", "schema": request.schema, "strict": True}


class Responses:
    def __init__(self, key: str, url: str) -> None:
        client = _client(key, url)
        self._responses, self.close = client.responses, client.close

    async def send(self, model: str, request: Request, temp: float | None) -> Answer:
        shape: Any = {"format": {"type": "json_schema", **_format(request)}}
        try:
            response = await self._responses.create(
                model=model,
                instructions=request.system or openai.omit,
                input=request.user,
                text=shape if request.schema else openai.omit,
                temperature=openai.omit if temp is None else temp,
                store=False,
            )
        except openai.APIStatusError as error:
            raise Failure(error.status_code, error.body, error.response.headers) from None
        if response.error:
            raise Failure(500, response.error.to_dict())
        reason = getattr(response.incomplete_details, "reason", None)
        details = getattr(response.usage, "input_tokens_details", None)
        return Answer(
            text="" if reason == "content_filter" else response.output_text,
            truncated=reason == "max_output_tokens",
            input_tokens=getattr(response.usage, "input_tokens", None),
            output_tokens=getattr(response.usage, "output_tokens", None),
            cache_read_tokens=getattr(details, "cached_tokens", None),
            cache_write_tokens=getattr(details, "cache_write_tokens", None),
        )


class ChatCompletions:
    def __init__(self, key: str, url: str) -> None:
        client = _client(key, url)
        self._completions, self.close = client.chat.completions, client.close

    async def send(self, model: str, request: Request, temp: float | None) -> Answer:
        system: list[Any] = [{"role": "system", "content": request.system}] if request.system else []
        shape: Any = {"type": "json_schema", "json_schema": _format(request)}
        try:
            response = await self._completions.create(
                model=model,
                messages=[*system, {"role": "user", "content": request.user}],
                response_format=shape if request.schema else openai.omit,
                temperature=openai.omit if temp is None else temp,
            )
        except openai.APIStatusError as error:
            raise Failure(error.status_code, error.body, error.response.headers) from None
        if problem := getattr(response, "error", None):  # Gateways report upstream errors with status 200.
            raise Failure(500, problem)
        choice = response.choices[0]
        content: Any = choice.message.content or ""
        if not isinstance(content, str):  # Some servers send a list of parts.
            content = "".join(part["text"] for part in content if part["type"] == "text")
        details = getattr(response.usage, "prompt_tokens_details", None)
        return Answer(
            text="" if choice.finish_reason == "content_filter" else content,
            truncated=choice.finish_reason == "length",
            input_tokens=getattr(response.usage, "prompt_tokens", None),
            output_tokens=getattr(response.usage, "completion_tokens", None),
            cache_read_tokens=getattr(details, "cached_tokens", None),
            cache_write_tokens=getattr(details, "cache_write_tokens", None),
        )
