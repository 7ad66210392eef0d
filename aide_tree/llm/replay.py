"""A back end that gives the replies of an earlier run, and reaches no network."""

from dataclasses import replace
from pathlib import Path

from aide_tree.config import Config
from aide_tree.llm.backend import ModelError, Request
from aide_tree.llm.names import ModelName
from aide_tree.llm.providers import Variables
from aide_tree.tree import Journal, Reply


class Replay:
    def __init__(self, name: ModelName, config: Config, variables: Variables) -> None:
        self.source = Journal.read(Path(name.model).expanduser().absolute())
        self.name = f"replay:{self.source.folder}"

    async def complete(self, request: Request) -> Reply:
        replies = self.source.replies.get(request.topic, [])
        if request.topic.startswith("report/") and self.source.ending:  # Its topic holds a count of nodes.
            return Reply(self.source.ending.narrative, replace(Reply("").usage, cost=0.0))
        if request.turn >= len(replies):
            raise ModelError(f"{self.source.folder} has no reply for {request.topic!r}. Name another model.")
        return replace(replies[request.turn], usage=replace(replies[request.turn].usage, cost=0.0))

    async def close(self) -> None:
        pass
