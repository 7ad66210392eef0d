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
from aide_tree.llm.names import ModelName
from aide_tree.llm.prices import listed_cost
from aide_tree.llm.providers import Endpoint
from aide_tree.llm.wallet import LONGEST_REPLY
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
    refused: bool
    input_tokens: Any  # With those read from the cache and those written to it.
    output_tokens: Any  # With reasoning.
    cache_read_tokens: Any = None
    cache_write_tokens: Any = None
    dollars: Any = None  # From a server that states its bill.


@dataclass(frozen=True)
class Options:
    """What a model may reject. None leaves it out."""

    temp: float | None
    effort: str | None
    max_tokens: int  # For an API that needs a cap even when the request has none.


class Api(Protocol):
    """One SDK's client, built from a key and a URL, with its own retries off."""

    async def send(self, model: str, request: Request, options: Options) -> Answer:
        """Raises Failure for an HTTP error, and anything at all for a lost connection or a malformed body."""

    async def close(self) -> None: ...


class SdkBackend:
    def __init__(
        self, name: ModelName, endpoint: Endpoint, temp: float | None = None, waits: tuple[float, ...] = WAITS
    ) -> None:
        self.name, self._model = str(name), name
        self.endpoint = endpoint
        self._options = Options(temp, name.effort, LONGEST_REPLY)
        self._waits = waits
        self._takes_schema = True
        self._loading: asyncio.Task[Api] | None = None

    async def complete(self, request: Request) -> Reply:
        self._loading = self._loading or asyncio.create_task(asyncio.to_thread(self._load))
        api = await asyncio.shield(self._loading)  # Shared, so one caller's cancellation must not end it.
        request = spell_out(request)
        retries = 0
        while True:
            try:
                answer = await self._send(api, request)
            except Failure as failure:
                await asyncio.sleep(self._wait_after(failure, retries))
                retries += 1
            else:
                text = "" if answer.refused else _encodable(answer.text)
                return Reply(text, self._usage(answer), answer.truncated, answer.refused)

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        if loading and not loading.cancel() and not loading.cancelled() and not loading.exception():
            await loading.result().close()

    def _load(self) -> Api:
        listed_cost(
            self._model, {}
        )  # Loads the price table now, so that pricing a reply never blocks the loop.
        try:
            api: Api = pkgutil.resolve_name(self.endpoint.api)(self.endpoint.key, self.endpoint.url)
        except Exception as error:  # Such as a bad port in the URL, or a bad proxy variable.
            raise ModelError(
                f"Cannot set up {self.name}: {Failure.of(error).quote(self.endpoint.key)}"
            ) from None
        return api

    async def _send(self, api: Api, request: Request) -> Answer:
        """One attempt, leaving out what this server turns out not to accept."""
        options, schema = self._options, request.schema if self._takes_schema else None
        try:
            cap = min(request.max_tokens or LONGEST_REPLY, options.max_tokens)
            return await api.send(
                self._model.model,
                replace(request, schema=schema, max_tokens=request.max_tokens and cap),
                replace(options, max_tokens=cap),
            )
        except Failure as failure:
            if fewer := self._without_rejected(options, failure):
                self._options = fewer
                return await self._send(api, request)
            if schema is not None and failure.may_reject_schema:
                answer = await self._send(api, replace(request, schema=None))
                self._takes_schema = False  # Only now is it known that the schema was the trouble.
                return answer
            raise
        except Exception as error:
            raise Failure.of(error) from None

    def _without_rejected(self, options: Options, failure: Failure) -> Options | None:
        if options.temp is not None and failure.rejects("temperature"):
            log.warning("%s takes no temperature, so it is left out.", self.name)
            return replace(options, temp=None)
        if options.effort and failure.rejects("effort|reasoning|thinking"):
            log.warning(
                "%s does not take this effort, so it is left out: %s",
                self.name,
                failure.quote(self.endpoint.key),
            )
            return replace(options, effort=None)
        if options.max_tokens > 2000 and failure.rejects("max_?(?:completion_|output_?)?tokens"):
            return replace(options, max_tokens=options.max_tokens // 2)
        return None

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
        counts = {
            name: count
            for name, count in vars(answer).items()
            if "_tokens" in name and type(count) is int and count >= 0
        }
        cost = listed_cost(self._model, counts) if counts.get("input_tokens") else None
        return Usage(
            calls=1,
            input_tokens=counts.get("input_tokens", 0),
            cached_tokens=counts.get("cache_read_tokens", 0),
            output_tokens=counts.get("output_tokens", 0),
            cost=answer.dollars
            if type(answer.dollars) in (int, float) and 0 <= answer.dollars < 1e6
            else cost,
        )


def spell_out(request: Request) -> Request:
    # Some servers reject a schema and others silently ignore it, so the prompt states it too.
    shape = f"\n\nAnswer with one JSON object that fits this schema:\n{json.dumps(request.schema)}"
    user = request.user + (shape if request.schema else "")
    return replace(request, system=_encodable(request.system), user=_encodable(user))


def _encodable(text: str) -> str:
    """Without lone surrogates, which odd file names and JSON escapes bring and UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
