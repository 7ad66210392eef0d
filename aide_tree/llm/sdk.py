"""The back end over a vendor's SDK: all that is the same whichever SDK it is."""

import asyncio
import json
import logging
import pkgutil
import random
from dataclasses import dataclass, replace
from typing import Any, Protocol

from aide_tree.llm.backend import ModelError, Request
from aide_tree.llm.failures import Failure
from aide_tree.llm.providers import Endpoint
from aide_tree.tree import Reply, Usage

log = logging.getLogger("aide")

TIMEOUT = 1200  # Seconds for one reply. Reasoning models and models on a CPU take many minutes.
WAITS = (1, 2, 4, 8, 16, 30)  # Seconds before each retry: enough in all to outlast a per-minute limit.
LONGEST_WAIT = 300  # A server that asks for more is better met by stopping, and resuming later.


@dataclass(frozen=True)
class Answer:
    """What an SDK returned. The counts are the server's word, so they may be missing or not numbers."""

    text: str
    truncated: bool
    input_tokens: Any  # With those read from the cache and those written to it.
    output_tokens: Any  # With reasoning.
    cache_read_tokens: Any = None
    cache_write_tokens: Any = None


class Api(Protocol):
    """One SDK's client, built from a key and a URL, with its own retries off."""

    async def send(self, model: str, request: Request, temp: float | None) -> Answer:
        """Raises Failure for an HTTP error, and anything at all for a lost connection or a malformed body."""

    async def close(self) -> None: ...


class SdkBackend:
    def __init__(
        self, name: str, endpoint: Endpoint, temp: float | None = None, waits: tuple[float, ...] = WAITS
    ) -> None:
        self.name = name
        self.endpoint = endpoint
        self._temp = temp
        self._waits = waits
        self._takes_schema = True
        self._loading: asyncio.Task[Api] | None = None

    async def complete(self, request: Request) -> Reply:
        self._loading = self._loading or asyncio.create_task(asyncio.to_thread(self._load))
        api = await asyncio.shield(self._loading)  # Shared, so one caller's cancellation must not end it.
        request = _spell_out(request)
        retries = 0
        while True:
            try:
                answer = await self._send(api, request)
            except Failure as failure:
                await asyncio.sleep(self._wait_after(failure, retries))
                retries += 1
            else:
                return Reply(_encodable(answer.text), self._usage(answer), answer.truncated)

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        if loading and not loading.cancel() and not loading.cancelled() and not loading.exception():
            await loading.result().close()

    def _load(self) -> Api:
        self._cost({})  # Loads the price table now, so that pricing a reply never blocks the loop.
        try:
            api: Api = pkgutil.resolve_name(self.endpoint.api)(self.endpoint.key, self.endpoint.url)
        except Exception as error:  # Such as a bad port in the URL, or a bad proxy variable.
            raise ModelError(
                f"Cannot set up {self.name}: {Failure.of(error).quote(self.endpoint.key)}"
            ) from None
        return api

    async def _send(self, api: Api, request: Request) -> Answer:
        """One attempt, leaving out what this server turns out not to accept."""
        temp, schema = self._temp, request.schema if self._takes_schema else None
        try:
            return await api.send(self.name, replace(request, schema=schema), temp)
        except Failure as failure:
            if temp is not None and failure.rejects_temperature:
                log.warning("%s takes no temperature, so it is left out.", self.name)
                self._temp = None
                return await self._send(api, request)
            if schema is not None and failure.may_reject_schema:
                answer = await self._send(api, replace(request, schema=None))
                self._takes_schema = False  # Only now is it known that the schema was the trouble.
                return answer
            raise
        except Exception as error:
            raise Failure.of(error) from None

    def _wait_after(self, failure: Failure, retries: int) -> float:
        """Seconds until the next attempt. Raises ModelError if there should be none."""
        if error := failure.final_error(self.name, self.endpoint):
            raise error from None
        reason = failure.quote(self.endpoint.key)
        if retries == len(self._waits):
            raise ModelError(f"{self.name} failed {retries + 1} times in a row: {reason}") from None
        if failure.retry_after > LONGEST_WAIT:
            raise ModelError(
                f"{self.name} asks for a wait of {failure.retry_after:,.0f} s: {reason}"
            ) from None
        # The jitter keeps concurrent requests from all coming back at once.
        wait = max(failure.retry_after, self._waits[retries] * random.uniform(1, 1.25))
        log.warning(
            "%s: retry %d of %d in %.0f s after %s", self.name, retries + 1, len(self._waits), wait, reason
        )
        return wait

    def _usage(self, answer: Answer) -> Usage:
        counts = {name: count for name, count in vars(answer).items() if type(count) is int and count >= 0}
        return Usage(
            calls=1,
            input_tokens=counts.get("input_tokens", 0),
            cached_tokens=counts.get("cache_read_tokens", 0),
            output_tokens=counts.get("output_tokens", 0),
            cost=self._cost(counts) if counts.get("input_tokens") else None,
        )

    def _cost(self, counts: dict[str, int]) -> float | None:
        import genai_prices

        try:
            usage = genai_prices.Usage(**counts)
            return float(
                genai_prices.calc_price(usage, self.name, provider_id=self.endpoint.provider.id).total_price
            )
        except (LookupError, ValueError):  # An unknown model, or counts that contradict each other.
            return None


def _spell_out(request: Request) -> Request:
    # Some servers reject a schema and others silently ignore it, so the prompt states it too.
    shape = f"\n\nAnswer with one JSON object that fits this schema:\n{json.dumps(request.schema)}"
    user = request.user + (shape if request.schema else "")
    return replace(request, system=_encodable(request.system), user=_encodable(user))


def _encodable(text: str) -> str:
    """Without lone surrogates, which odd file names and JSON escapes bring and UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
