"""The models of a run, by role, with their prices and one wallet between them."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from aide_tree.config import DEFAULT_STEPS, Config
from aide_tree.errors import InputError
from aide_tree.llm.choose import Backends
from aide_tree.llm.model import Model
from aide_tree.llm.names import ModelName
from aide_tree.llm.prices import Price, listed_price
from aide_tree.llm.wallet import Wallet
from aide_tree.tree import Journal


class Models(NamedTuple):
    code: Model | None = None
    feedback: Model | None = None
    report: Model | None = None


@asynccontextmanager
async def open_models(backends: Backends | None, config: Config, journal: Journal) -> AsyncIterator[Models]:
    agent = config.agent
    prices = _prices(backends, config) if backends else []
    if (
        agent.step_limit is None
        and not agent.time_limit
        and not (prices and prices[0] and prices[0].of(1, 1))
    ):
        agent.steps = DEFAULT_STEPS  # Nothing costs money, so the cost limit would never end the run.
    if backends is None:
        yield Models()
        return
    if agent.cost_limit and journal.usage.cost is None:
        raise InputError("agent.cost_limit cannot hold, as the price of this run's earlier calls is unknown.")
    wallet = Wallet(agent.cost_limit, journal) if agent.cost_limit else None
    roles = backends.code, backends.feedback, backends.report
    async with AsyncExitStack() as stack:
        for backend in {id(backend): backend for backend in roles}.values():
            stack.push_async_callback(backend.close)
        yield Models(*(Model(one, journal, price, wallet) for one, price in zip(roles, prices, strict=True)))


def _prices(backends: Backends, config: Config) -> list[Price | None]:
    roles = {
        "agent.code.price": (backends.code.name, config.agent.code.price),
        "agent.feedback.price": (backends.feedback.name, config.agent.feedback.price),
        "report.price": (backends.report.name, config.report.price),
    }
    known = {name: Price.parse(key, text) for key, (name, text) in roles.items() if text}
    for key, (name, _) in roles.items():
        if (
            config.agent.cost_limit
            and name not in known
            and (config.generate_report or key != "report.price")
        ):
            if (price := listed_price(ModelName.parse(name))) is None:
                raise InputError(
                    f"agent.cost_limit needs the price of {name}. Set {key} to the dollars for a million "
                    "tokens in and out, such as 2/10, or to 0 if it is free."
                )
            known[name] = price
    return [known.get(name) for name, _ in roles.values()]
