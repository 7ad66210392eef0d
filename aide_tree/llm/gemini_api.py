"""Gemini's generateContent API."""

from google import genai
from google.genai import errors, types

from aide_tree.llm.backend import Request
from aide_tree.llm.failures import Failure
from aide_tree.llm.sdk import TIMEOUT, Answer, Options


class GenerateContent:
    def __init__(self, key: str, url: str) -> None:
        options = types.HttpOptions(base_url=url, timeout=TIMEOUT * 1000)
        self._client = genai.Client(api_key=key, vertexai=False, http_options=options)

    async def send(self, model: str, request: Request, options: Options) -> Answer:
        effort = {"none": "minimal", "max": "xhigh", "ultra": "xhigh"}.get(
            options.effort or "", options.effort
        )
        config = types.GenerateContentConfig(
            system_instruction=request.system or None,
            temperature=options.temp,
            max_output_tokens=request.max_tokens,
            thinking_config=types.ThinkingConfig(thinking_level=types.ThinkingLevel(effort))
            if effort
            else None,
            response_mime_type="application/json" if request.schema else None,
            response_json_schema=request.schema,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        try:
            response = await self._client.aio.models.generate_content(
                model=model, contents=request.user, config=config
            )
        except errors.APIError as error:
            raise Failure(error.code, error.details, error.response.headers) from None
        if not response.candidates and not response.prompt_feedback:  # A blocked prompt has only the second.
            raise ValueError("no candidates")
        finish = response.candidates[0].finish_reason if response.candidates else None
        truncated = finish == types.FinishReason.MAX_TOKENS
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        return Answer(
            text=response.text or "",
            refused=not response.candidates or not (truncated or finish in (None, types.FinishReason.STOP)),
            truncated=truncated,
            input_tokens=usage.prompt_token_count,
            output_tokens=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
            cache_read_tokens=usage.cached_content_token_count,
        )

    async def close(self) -> None:
        await self._client.aio.aclose()
        self._client.close()
