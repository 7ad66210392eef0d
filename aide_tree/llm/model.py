"""A back end whose replies are kept in the journal, so that none is paid for twice."""

import asyncio
import logging
from collections import defaultdict
from typing import Any

from aide_tree.llm.backend import Backend, ModelError, Request
from aide_tree.llm.replies import read_json
from aide_tree.tree import Journal, Reply

log = logging.getLogger("aide")


class Model:
    def __init__(self, backend: Backend, journal: Journal) -> None:
        self.name = backend.name
        self._backend = backend
        self._journal = journal
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def ask(self, request: Request, topic: str, turn: int = 0) -> Reply:
        """Reply number `turn` on `topic`, from the journal if it is there."""
        async with self._turns[topic]:  # It may be on its way already.
            kept = self._journal.replies.get(topic, [])
            if turn < len(kept):
                return kept[turn]
            reply = await self._backend.complete(request)
            self._journal.add_reply(
                topic, reply
            )  # An await before this could be cancelled and lose the reply.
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
