"""Keeping to a cost limit: each call holds the most that it can cost until its bill is known."""

import asyncio
import dataclasses
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aide_tree.llm.backend import LimitReached, Request
from aide_tree.llm.prices import Price
from aide_tree.tree import Journal

SHORTEST_REPLY, LONGEST_REPLY = 1000, 32_000  # Tokens, reasoning included.
BYTES_PER_TOKEN = 2  # Prose and code have over 3, which leaves room for the surcharge on caching.


class Wallet:
    def __init__(self, limit: float, journal: Journal) -> None:
        self._limit, self._journal = limit, journal
        self._held: list[float] = []
        self._dearest: defaultdict[Price, float] = defaultdict(float)
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def hold(self, request: Request, price: Price) -> AsyncIterator[Request]:
        """The request, capped at what is held. Its reply must be journalled within the block."""
        prompt = price.of(
            len(f"{request.system}{request.user}{request.schema}".encode(errors="replace")) / BYTES_PER_TOKEN,
            0,
        )
        full = prompt + price.of(0, LONGEST_REPLY)
        # Calls in flight hold far more than they will cost, so waiting for them beats a tight cap.
        while self._held and self._free < (
            prompt + 4 * self._dearest[price] if self._dearest[price] else full
        ):
            self._settled.clear()
            await self._settled.wait()
        # A reply that is cut off is paid for and useless, and some back ends cannot cap theirs.
        least = max(prompt + price.of(0, SHORTEST_REPLY), 1.5 * self._dearest[price])
        if least and self._free < least:
            raise LimitReached(
                "cost_limit",
                f"Another call could pass the cost limit of ${self._limit:g}. "
                "To go on, resume with a higher agent.cost_limit.",
            )
        amount = min(self._free, max(full, least))
        tokens = int((amount - prompt) / price.of(0, 1)) if amount < full and price.output else LONGEST_REPLY
        self._held.append(amount)
        try:
            yield dataclasses.replace(request, max_tokens=tokens if price.output else None)
        finally:
            self._held.remove(amount)
            self._settled.set()

    def note(self, price: Price, cost: float) -> None:
        self._dearest[price] = max(self._dearest[price], cost)

    @property
    def _free(self) -> float:
        return self._limit - self._journal.spent - sum(self._held)
