"""The back end over the Codex program, with the user's own login."""

import asyncio
import json
import logging
import os
import re
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.llm.backend import LimitReached, ModelError, Request
from aide_tree.llm.codex_server import AppServer, CodexFailure, Message
from aide_tree.llm.failures import Failure
from aide_tree.llm.names import ModelName
from aide_tree.llm.prices import listed_cost
from aide_tree.llm.providers import OPENAI, Endpoint, Variables
from aide_tree.llm.sdk import TIMEOUT, spell_out
from aide_tree.tree import Reply, Usage

log = logging.getLogger("aide")

WAITS = (5, 20, 40)  # Fewer than an SDK gets, because Codex has mostly retried already.
START_TIMEOUT = 120
MOST_ROUNDS = 4  # Codex asks again for as long as a model calls tools that are not there.
OPEN_THREADS = 8
_SECRET = "KEY|TOKEN|SECRET|PASSWORD"
_COUNTS = {
    "inputTokens": "input_tokens",
    "cachedInputTokens": "cache_read_tokens",
    "outputTokens": "output_tokens",
}
_STATUSES = {  # Codex's names for failures, as the HTTP statuses that mean the same.
    "unauthorized": 401,
    "modelNotFound": 404,
    "contextWindowExceeded": 413,
    "usageLimitExceeded|SpendLimitExceeded|sessionBudgetExceeded": 402,
    "badRequest|inferenceHookDenied": 400,
}


class Codex:
    def __init__(
        self, name: ModelName, config: Config, variables: Variables, waits: tuple[float, ...] = WAITS
    ) -> None:
        self.name, self._model, self._config, self._waits = str(name), name, config, waits
        if not (program := shutil.which("codex", path=variables.get("PATH"))):
            raise InputError(
                f"{name} needs the program codex on PATH. Run `npm install -g @openai/codex`, "
                "then `codex login`."
            )
        self._program, self._environment = str(Path(program).absolute()), _environment(variables)
        self._starting: asyncio.Task[AppServer] | None = None
        self._open: dict[str, AppServer] = {}  # The sessions that end a thread which is loaded and idle.
        self._used_percent = 0
        self._effort, self._takes_schema = name.effort, True

    async def complete(self, request: Request) -> Reply:
        limit = self._config.codex.limits.usedPercent
        if limit is not None and self._used_percent > limit:
            raise LimitReached(
                "usage_limit",
                f"Codex has used {self._used_percent}% of its allowance, and codex.limits.usedPercent is "
                f"{limit}. To go on, resume later or with a higher limit.",
            )
        request, retries = spell_out(request), 0
        schema = request.schema if self._takes_schema else None
        while True:
            server, effort = await self._server(), self._effort
            try:
                async with asyncio.timeout(TIMEOUT):
                    reply = await self._ask(server, replace(request, schema=schema))
            except (Failure, TimeoutError) as error:
                failure = error if isinstance(error, Failure) else Failure(None, f"no reply in {TIMEOUT} s")
                if effort and failure.rejects("effort"):
                    log.warning("%s does not take this effort, so Codex's default is used.", self.name)
                    self._effort = None
                elif schema and failure.may_reject_schema:
                    schema = None
                else:
                    await asyncio.sleep(self._wait_after(failure, retries))
                    retries += 1
            else:
                if request.schema and not schema:
                    self._takes_schema = False
                self._used_percent = server.used_percent
                return reply

    async def close(self) -> None:
        if starting := self._starting:
            self._starting = None
            starting.cancel()
            await asyncio.wait([starting])
            if not starting.cancelled() and not starting.exception():
                await starting.result().close()

    async def _server(self) -> AppServer:
        """Shared by all calls, so one caller's cancellation must not end its start."""
        starting = self._starting = self._starting or asyncio.create_task(self._start())
        server = await asyncio.shield(starting)
        if server.gone and starting is self._starting:
            self._starting = asyncio.create_task(self._start())
            await server.close()
        return await asyncio.shield(self._starting) if server.gone else server

    async def _start(self) -> AppServer:
        server = AppServer(self._program, self._environment)
        try:
            async with asyncio.timeout(START_TIMEOUT):
                await asyncio.to_thread(listed_cost, self._model, {})  # Loads the price table.
                await server.start()
        except BaseException as error:
            await server.close()
            if not isinstance(error, Exception):
                raise
            reason = (error if isinstance(error, Failure) else Failure(None, repr(error))).quote("")
            raise ModelError(f"Cannot start Codex (check its version and config.toml): {reason}") from None
        return server

    async def _ask(self, server: AppServer, request: Request) -> Reply:
        stored = request.branched and self._config.agent.code.codex_branch_sessions
        thread = await self._thread(server, request, stored)
        try:
            reply = await self._turn(server, thread, request)
        except BaseException:
            server.tell("thread/unsubscribe", threadId=thread)
            raise
        if not stored or reply.truncated or reply.refused:
            server.tell("thread/unsubscribe", threadId=thread)
            return replace(reply, session="")
        self._open[reply.session] = server
        if len(self._open) > OPEN_THREADS:
            oldest = next(iter(self._open))
            self._open.pop(oldest).tell("thread/unsubscribe", threadId=oldest.partition("/")[0])
        return reply

    async def _thread(self, server: AppServer, request: Request, stored: bool) -> str:
        thread, _, turn = (request.resume or request.fork if stored else "").partition("/")
        if stored and self._open.pop(request.resume, None) is server:
            return thread
        settings = await server.locked_down()
        settings |= {"model": self._model.model, "baseInstructions": request.system}
        opened = None
        if thread:
            # A fork also continues a thread that another process holds, or that has a failed turn on its end.
            try:
                opened = await server.call(
                    "thread/fork", threadId=thread, lastTurnId=turn, excludeTurns=True, **settings
                )
            except CodexFailure:
                log.warning("Codex no longer has the thread %.40r, so a new one is started.", thread)
        opened = opened or await server.call("thread/start", ephemeral=not stored, **settings)
        return str(opened["thread"]["id"])

    async def _turn(self, server: AppServer, thread: str, request: Request) -> Reply:
        events = server.events[thread] = asyncio.Queue()
        turn, text, rounds, counts, error, ended = "", "", 0, Counter[str](), None, False
        try:
            started = await server.call(
                "turn/start",
                threadId=thread,
                input=[{"type": "text", "text": request.user}],
                effort=self._effort,
                outputSchema=request.schema,
                environments=[],  # No machine to read, write or run anything on.
            )
            turn = started["turn"]["id"]
            while not ended and rounds < MOST_ROUNDS:
                if (event := await events.get()) is None:
                    raise server.gone or AssertionError
                method, news = event["method"], event["params"]
                if news.get("turnId", turn) != turn:
                    continue
                if method == "item/completed" and news["item"]["type"] == "agentMessage":
                    text = news["item"]["text"]
                elif method == "thread/tokenUsage/updated":
                    counts.update({ours: news["tokenUsage"]["last"][its] for its, ours in _COUNTS.items()})
                    rounds += 1
                elif method == "error" and news["willRetry"]:
                    failure = self._failure(news["error"])
                    reason = failure.final_error(self.name, _LOGIN) or failure.quote("")
                    log.warning("%s: Codex will retry after this: %s", self.name, reason)
                elif ended := method == "turn/completed":
                    error = news["turn"]["error"]
        finally:
            del server.events[thread]
            if not ended:  # With no turn id yet, this interrupts whatever the thread is starting.
                server.tell("turn/interrupt", threadId=thread, turnId=turn)
        why = _cut_short(error) if error else ""
        if error and not why:
            raise self._failure(error)
        cost = listed_cost(self._model, counts) if counts["input_tokens"] else None
        usage = Usage(1, counts["input_tokens"], counts["cache_read_tokens"], counts["output_tokens"], cost)
        refused = why == "refused" or not ended
        return Reply("" if refused else text, usage, why == "truncated", refused, f"{thread}/{turn}")

    def _wait_after(self, failure: Failure, retries: int) -> float:
        """Seconds until the next attempt. Raises ModelError if there should be none."""
        if error := failure.final_error(self.name, _LOGIN):
            raise error from None
        reason, most = failure.quote(""), len(self._waits)
        if retries == most:
            raise ModelError(f"{self.name} failed {retries + 1} times in a row: {reason}") from None
        wait = self._waits[retries]
        log.warning("%s: retry %d of %d in %.0f s after %s", self.name, retries + 1, most, wait, reason)
        return wait

    def _failure(self, error: Message) -> Failure:
        kind, words = str(error.get("codexErrorInfo")), error.get("additionalDetails") or error["message"]
        for name, value in self._environment.items():
            if re.search(_SECRET, name) and len(value) > 7:
                words = words.replace(value, "[key]")
        with suppress(ValueError):  # Of an HTTP 400, Codex passes on the body alone.
            return CodexFailure(400, json.loads(words))
        known = (status for names, status in _STATUSES.items() if re.search(names, kind))
        found = re.search(r"\b[45]\d\d\b", kind)
        return CodexFailure(next(known, int(found[0]) if found else None), words)


_LOGIN = Endpoint(
    replace(OPENAI, url_variable="Codex's config.toml"), "", "", "the login with `codex login status`", ""
)


def _environment(variables: Variables) -> Variables:
    """Without secrets, but for Codex's own and those that its config names as a provider's key."""
    home = Path(variables.get("CODEX_HOME", "~/.codex")).expanduser().absolute()
    named = []
    with suppress(OSError):
        named = re.findall(r"""["'](\w+)["']""", (home / "config.toml").read_text(errors="replace"))
    environment = {
        name: value
        for name, value in variables.items()
        if name in named
        or name.startswith("CODEX_")
        or ((name in os.environ or name == "PATH") and not re.search(f"{_SECRET}|^OPENAI_", name.upper()))
    }
    return environment | ({"CODEX_HOME": str(home)} if "CODEX_HOME" in variables else {})


def _cut_short(error: Message) -> str:
    words = f"{error['message']} {error.get('additionalDetails')}"
    if "reason: max_output_tokens" in words:
        return "truncated"
    is_policy = re.search("(cyber|bio|misalignment)Policy", str(error.get("codexErrorInfo")))
    return "refused" if is_policy or "reason: content_filter" in words else ""
