"""A back end whose calls are priced and kept in the journal, so that none is paid for twice."""

import asyncio
import logging
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from aide_tree.llm.backend import Backend, ModelError, Request
from aide_tree.llm.prices import Price
from aide_tree.llm.replies import read_json
from aide_tree.llm.wallet import Wallet
from aide_tree.tree import Journal, Reply

log = logging.getLogger("aide")

CHARACTERS_PER_TOKEN = 3


class Model:
    def __init__(
        self, backend: Backend, journal: Journal, price: Price | None = None, wallet: Wallet | None = None
    ) -> None:
        """`price` is for the `wallet`, and for the replies whose cost the back end does not know."""
        self.name = backend.name
        self._backend, self._journal, self._price, self._wallet = backend, journal, price, wallet
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def ask(self, request: Request, topic: str, turn: int = 0) -> Reply:
        """Reply number `turn` on `topic`, from the journal if it is there."""
        async with self._turns[topic]:  # It may be on its way already.
            kept = self._journal.replies.get(topic, [])
            if turn < len(kept):
                return kept[turn]
            request, price, wallet = replace(request, topic=topic, turn=turn), self._price, self._wallet
            async with wallet.hold(request, price) if wallet and price else nullcontext(request) as request:
                reply = self._priced(request, await self._backend.complete(request))
                # An await before this could be cancelled and lose the reply.
                self._journal.add_reply(topic, reply, self.name, request.system, request.user)
                if wallet and price:
                    wallet.note(price, reply.usage.cost or 0)
            return reply

    async def ask_json(self, request: Request, topic: str) -> dict[str, Any] | None:
        """For questions that a run can do without: None when there is no usable answer."""
        try:
            answer = read_json((await self.ask(request, topic)).text)
        except ModelError as error:
            log.warning("%s", error)
            return None
        if answer is None:
            log.warning("%s did not answer in JSON.", self.name)
        return answer

    def session_after(self, topic: str) -> str:
        """Where the conversation stood after the last reply on `topic`, if the back end keeps one."""
        replies = self._journal.replies.get(topic)
        return replies[-1].session if replies else ""

    def _priced(self, request: Request, reply: Reply) -> Reply:
        usage, price = reply.usage, self._price
        if price is None or (usage.cost is not None and not price.is_users):
            return reply
        cost = price.of(  # Some servers count no tokens.
            usage.input_tokens or len(request.system + request.user) / CHARACTERS_PER_TOKEN,
            usage.output_tokens or len(reply.text) / CHARACTERS_PER_TOKEN,
        )
        return replace(reply, usage=replace(usage, cost=cost))
