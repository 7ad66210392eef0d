"""OpenAI's own service through Responses, and compatible servers through Chat Completions."""

import hashlib
import os
from typing import Any

import openai

from aide_tree.llm.backend import Request
from aide_tree.llm.failures import Failure
from aide_tree.llm.sdk import TIMEOUT, Answer, Options


def _client(key: str, url: str, headers: Any = None) -> openai.AsyncOpenAI:
    # The SDK insists on a key, even for a server that wants none.
    timeout = openai.Timeout(TIMEOUT, connect=10)
    return openai.AsyncOpenAI(
        api_key=key or "none", base_url=url, max_retries=0, timeout=timeout, default_headers=headers
    )


def _format(request: Request) -> Any:
    return {"name": "answer", "schema": request.schema, "strict": True}


class Responses:
    def __init__(self, key: str, url: str) -> None:
        client = _client(key, url)
        self._responses, self.close = client.responses, client.close

    async def send(self, model: str, request: Request, options: Options) -> Answer:
        reasoning: Any = {"effort": options.effort}
        shape: Any = {"format": {"type": "json_schema", **_format(request)}}
        try:
            response = await self._responses.create(
                model=model,
                instructions=request.system or openai.omit,
                input=request.user,
                text=shape if request.schema else openai.omit,
                temperature=openai.omit if options.temp is None else options.temp,
                reasoning=reasoning if options.effort else openai.omit,
                max_output_tokens=request.max_tokens or openai.omit,
                prompt_cache_key=hashlib.sha256(request.system.encode()).hexdigest()[:32],
                store=False,
            )
        except openai.APIStatusError as error:
            raise Failure(error.status_code, error.body, error.response.headers) from None
        if response.error:
            raise Failure(500, response.error.to_dict())
        reason = getattr(response.incomplete_details, "reason", None)
        details = getattr(response.usage, "input_tokens_details", None)
        parts = [part.type for item in response.output if item.type == "message" for part in item.content]
        return Answer(
            text=response.output_text,
            refused=reason == "content_filter" or "refusal" in parts,
            truncated=reason == "max_output_tokens",
            input_tokens=getattr(response.usage, "input_tokens", None),
            output_tokens=getattr(response.usage, "output_tokens", None),
            cache_read_tokens=getattr(details, "cached_tokens", None),
            cache_write_tokens=getattr(details, "cache_write_tokens", None),
        )


class ChatCompletions:
    def __init__(self, key: str, url: str, headers: Any = None) -> None:
        client = _client(key, url, headers)
        self._completions, self.close = client.chat.completions, client.close

    async def send(self, model: str, request: Request, options: Options) -> Answer:
        system: list[Any] = [{"role": "system", "content": self._system(model, request.system)}]
        shape: Any = {"type": "json_schema", "json_schema": _format(request)}
        try:
            response = await self._completions.create(
                model=model,
                messages=[*system * bool(request.system), {"role": "user", "content": request.user}],
                response_format=shape if request.schema else openai.omit,
                temperature=openai.omit if options.temp is None else options.temp,
                max_completion_tokens=request.max_tokens or openai.omit,
                extra_body=self._effort(options.effort) if options.effort else None,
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
            text=content,
            refused=choice.finish_reason == "content_filter" or bool(choice.message.refusal),
            dollars=getattr(response.usage, "cost", None),
            truncated=choice.finish_reason == "length",
            input_tokens=getattr(response.usage, "prompt_tokens", None),
            output_tokens=getattr(response.usage, "completion_tokens", None),
            cache_read_tokens=getattr(details, "cached_tokens", None),
            cache_write_tokens=getattr(details, "cache_write_tokens", None),
        )

    def _system(self, model: str, text: str) -> object:
        return text

    def _effort(self, effort: str) -> object:
        return {"reasoning_effort": effort}


class OtherProvider(ChatCompletions):
    """Without the headers that the SDK takes from OpenAI's variables, which may hold credentials."""

    def __init__(self, key: str, url: str) -> None:
        own = [line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        omitted = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *own]), openai.omit)
        super().__init__(key, url, omitted | {"Authorization": f"Bearer {key or 'none'}"})


class OpenRouter(OtherProvider):
    def _system(self, model: str, text: str) -> object:
        marked = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        return marked if model.startswith("anthropic/") else text  # The others cache unasked.

    def _effort(self, effort: str) -> object:
        return {"reasoning": {"effort": effort}}
