"""Asking for the first drafts before the task is ready to run them."""

import asyncio
import dataclasses
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aide_tree.config import Config
from aide_tree.operators import Operator
from aide_tree.search.policy import Policy, Turn
from aide_tree.tree import Move, Tree


@asynccontextmanager
async def head_start(
    config: Config, policy: Policy, operators: Sequence[Operator]
) -> AsyncIterator[list[Move]]:
    """Moves whose requests are on their way. A search that finds them pending gets the same replies."""
    tree, by_name = Tree(maximize=False), {operator.name: operator for operator in operators}
    at_once = max(1, config.agent.search.code_ahead)
    for number in range(1, min(at_once, config.agent.step_limit or at_once) + 1):
        move = policy.choose(
            tree, Turn(frozenset(by_name), 0, number - 1, random.Random(f"{config.seed} {number}"))
        )
        if not isinstance(move, Move) or move.operator not in by_name:
            break
        tree.begin(dataclasses.replace(move, id=str(number), by_model=True))
    moves = list(tree.moves.values())
    asking = [asyncio.create_task(by_name[move.operator].propose(move, tree)) for move in moves]
    try:
        yield moves
    finally:
        for request in asking:
            request.cancel()
        await asyncio.gather(*asking, return_exceptions=True)  # The search met any error for itself.
