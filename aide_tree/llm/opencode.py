"""The back end over a running `opencode serve`, used as a plain model: one step, with no tool and no file."""

import asyncio
import json
import logging
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.llm.backend import ModelError, PromptTooLong, Request
from aide_tree.llm.failures import Failure
from aide_tree.llm.names import ModelName
from aide_tree.llm.prices import listed_cost
from aide_tree.llm.providers import OPENAI, Endpoint, Variables
from aide_tree.llm.sdk import LONGEST_WAIT, TIMEOUT, WAITS, spell_out
from aide_tree.tree import Reply, Usage

if TYPE_CHECKING:
    from httpx2 import AsyncClient

log = logging.getLogger("aide")

Json = dict[str, Any]
URL = "AIDE_OPENCODE_SERVER_URL"
AGENT = "aide-tree"
NO_TOOLS = [{"permission": "*", "pattern": "*", "action": "deny"}]


class OpenCode:
    def __init__(self, name: ModelName, config: Config, variables: Variables) -> None:
        self.name, self._name, self._url = str(name), name, variables.get(URL, "")
        self._user = variables.get("OPENCODE_SERVER_USERNAME", "opencode")
        self._password = variables.get("OPENCODE_SERVER_PASSWORD", "")
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", self._url):
            raise InputError(
                f"{name} needs a server: run `opencode serve --port 4096` and set {URL} to its plain "
                "address, http://127.0.0.1:4096."
            )
        if not shutil.which("git"):
            raise InputError(f"{name} needs Git: install it.")
        self._model: Json = {}  # As OpenCode lists it, from the first call on.
        self._key = ""  # Its provider's, only to keep it out of messages.
        self._tidying: set[asyncio.Task[None]] = set()

    async def complete(self, request: Request) -> Reply:
        request, stack = spell_out(request), AsyncExitStack()
        # Shielded, because what is half made cannot be removed.
        opening = asyncio.create_task(self._open_session(stack, request))
        try:
            client, session = await asyncio.shield(opening)
            async with asyncio.timeout(TIMEOUT):
                return await self._ask(client, session, request)
        except ModelError:
            raise
        except TimeoutError:
            raise ModelError(f"{self.name} gave no reply in {TIMEOUT:,} s.") from None
        except Exception as error:  # A lost connection, or a server that is not OpenCode.
            reason = (error if isinstance(error, Failure) else Failure.of(error)).quote(self._password)
            raise ModelError(f"Cannot use `opencode serve` at {self._url} (check {URL}): {reason}") from None
        finally:
            # In the background, so that a cancellation cannot lose a reply that is paid for.
            tidying = asyncio.create_task(_tidy(opening, stack))
            self._tidying.add(tidying)
            tidying.add_done_callback(self._tidying.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._tidying)

    async def _open_session(self, stack: AsyncExitStack, request: Request) -> tuple["AsyncClient", str]:
        if not self._model:
            async with AsyncExitStack() as look:
                listed = await _call(await self._open_project(look, request), "GET", "/config/providers")
            await asyncio.to_thread(listed_cost, self._name, {})  # Loads the price table off the loop.
            self._choose_model(listed["providers"])
        client = await self._open_project(stack, request)
        # Without a title, OpenCode pays a model to write one.
        session = (await _call(client, "POST", "/session", {"title": AGENT, "permission": NO_TOOLS}))["id"]
        stack.push_async_callback(_try, client, "DELETE", f"/session/{session}")
        stack.push_async_callback(_try, client, "POST", f"/session/{session}/abort")
        return client, session

    async def _open_project(self, stack: AsyncExitStack, request: Request) -> "AsyncClient":
        folder = Path(tempfile.mkdtemp(prefix="aide-opencode-")).resolve()
        stack.push_async_callback(asyncio.to_thread, shutil.rmtree, folder, ignore_errors=True)
        await asyncio.to_thread(_clone_project, folder)
        # In a file, since OpenCode would expand any {file:...} or {env:...} that stood in the settings.
        (folder / "system.txt").write_text(request.system.strip() or "Answer the user.", encoding="utf-8")
        (folder / "opencode.json").write_text(json.dumps(self._settings(request)), encoding="utf-8")
        client = await stack.enter_async_context(await asyncio.to_thread(self._client, folder))
        stack.push_async_callback(_try, client, "POST", "/instance/dispose")
        if AGENT not in (await _call(client, "GET", "/config")).get("agent", {}):
            raise ModelError(
                f"OpenCode at {self._url} does not read our settings. Run it on this machine, as this user, "
                "without OPENCODE_DISABLE_PROJECT_CONFIG."
            )
        return client

    def _client(self, folder: Path) -> "AsyncClient":
        import httpx2

        return httpx2.AsyncClient(
            base_url=self._url,
            auth=(self._user, self._password),
            params={"directory": str(folder)},
            timeout=120,
            trust_env=False,  # The server is local, so a proxy has no business with its password.
        )

    def _settings(self, request: Request) -> Json:
        settings: Json = {
            # This takes the place of OpenCode's own prompt, which is about tools and asks for short answers.
            "agent": {AGENT: {"prompt": "{file:./system.txt}", "permission": {"*": "deny"}}},
            "compaction": {"auto": False},  # It would pay for a summary of our prompt, and answer that.
            "share": "disabled",
            "snapshot": False,
        }
        if (model := self._model) and request.max_tokens:
            cap = min(request.max_tokens, model["limit"]["output"] or request.max_tokens)
            capped = {model["id"]: {"limit": {**model["limit"], "output": cap}}}
            settings["provider"] = {model["providerID"]: {"models": capped}}
        return settings

    def _choose_model(self, providers: list[Json]) -> None:
        """OpenCode answers an unknown model with a bare HTTP 500, and ignores an unknown effort."""
        wanted, effort = self._name.model, self._name.effort
        known = {f"{one['id']}/{model}": one for one in providers for model in one["models"]}
        found = [wanted] if wanted in known else [full for full in known if full.partition("/")[2] == wanted]
        if not found:
            raise ModelError(f"OpenCode has no model {wanted!r}. `opencode models` lists those it has.")
        if len(found) > 1:
            raise ModelError(f"{self.name} is ambiguous. Name one of {', '.join(sorted(found))}.")
        provider = known[found[0]]
        model = provider["models"][found[0].partition("/")[2]]
        if effort and effort not in (efforts := model.get("variants") or {}):
            others = f"Name one of {', '.join(efforts)}, or leave it out." if efforts else "Leave it out."
            raise ModelError(f"OpenCode has no effort {effort!r} for {found[0]}. {others}")
        self._model, self._key = model, provider["options"].get("apiKey") or provider.get("key", "")

    async def _ask(self, client: "AsyncClient", session: str, request: Request) -> Reply:
        message = {
            "agent": AGENT,
            "model": {"providerID": self._model["providerID"], "modelID": self._model["id"]},
            "parts": [{"type": "text", "text": request.user}],
            **({"variant": self._name.effort} if self._name.effort else {}),
        }
        async with client.sse("/event", max_event_size=None) as stream:
            events = (json.loads(event.data) async for event in stream)
            await anext(events)  # Its greeting: from here on, no event is missed.
            await _call(client, "POST", f"/session/{session}/prompt_async", message)
            return await self._first_step(events)

    async def _first_step(self, events: AsyncIterator[Json]) -> Reply:
        """OpenCode asks again without end if a model keeps calling tools, so we wait for no second step."""
        texts: dict[str, Json] = {}
        retries, unreadable = 0, ""
        async for event in events:
            match event["type"], event["properties"]:
                case "message.part.updated", {"part": {"type": "text"} as part}:
                    texts[part["id"]] = part
                case "session.status", {"status": {"type": "retry"} as status}:
                    texts.clear()
                    retries += 1
                    self._allow_retry(retries, status["message"], max(0, status["next"] / 1000 - time.time()))
                case "session.error", {"error": error}:
                    raise self._error(error["name"], error["data"])
                case "message.updated", {"info": {"role": "assistant", "time": {"completed": _}} as info}:
                    own = (part["text"] for part in texts.values() if part["messageID"] == info["id"])
                    reply = self._reply(info, "".join(own))
                    if reply.text or reply.usage.input_tokens or info.get("finish") != "unknown":
                        return reply
                    if info["id"] != unreadable:  # The event comes twice. OpenCode asks again by itself.
                        retries, unreadable = retries + 1, info["id"]
                        self._allow_retry(retries, "no readable reply", 0)
        raise Failure(None, "it stopped before the reply")

    def _allow_retry(self, retries: int, words: str, wait: float) -> None:
        reason = Failure(None, words).quote(self._key)
        if error := self._final_error(Failure(429, words)):  # OpenCode does not give the real status.
            raise error
        if retries > len(WAITS):
            raise ModelError(f"{self.name} failed {retries} times in a row: {reason}")
        if wait > LONGEST_WAIT:
            raise ModelError(f"{self.name} asks for a wait of {wait:,.0f} s: {reason}")
        log.warning("%s: retry %d in %.0f s after %s", self.name, retries, wait, reason)

    def _error(self, kind: str, data: Json) -> ModelError:
        words = {"message": data.get("message") or kind, "body": data.get("responseBody")}
        failure = Failure(401 if kind == "ProviderAuthError" else data.get("statusCode"), words)
        if kind == "ContextOverflowError":
            return PromptTooLong(f"The prompt is too long for {self.name}: {failure.quote(self._key)}")
        return self._final_error(failure) or ModelError(f"{self.name} failed: {failure.quote(self._key)}")

    def _final_error(self, failure: Failure) -> ModelError | None:
        provider = replace(OPENAI, url_variable="its provider in OpenCode")
        return failure.final_error(self.name, Endpoint(provider, "", "", "`opencode auth list`", self._key))

    def _reply(self, info: Json, text: str) -> Reply:
        tokens, cache = info["tokens"], info["tokens"]["cache"]
        read, written = (
            tokens["input"] + cache["read"] + cache["write"],
            tokens["output"] + tokens["reasoning"],
        )
        counts = {"input_tokens": read, "output_tokens": written}
        counts |= {f"cache_{kind}_tokens": cache[kind] for kind in ("read", "write")}
        # OpenCode also says 0 when it has no price.
        cost = info["cost"] or (listed_cost(self._name, counts) if read else None)
        truncated, refused = info.get("finish") == "length", info.get("finish") == "content-filter"
        text = "" if refused else text.encode(errors="replace").decode()
        return Reply(text, Usage(1, read, cache["read"], written, cost), truncated, refused, final=truncated)


def _clone_project(folder: Path) -> None:
    """A clone with no file in it: OpenCode would obey a project's settings, and run its plugins."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*words: str | Path) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(["git", *words], env=env, stdin=subprocess.DEVNULL, capture_output=True)

    project = git("rev-parse", "--absolute-git-dir").stdout.removesuffix(b"\n")
    # The filter also keeps the time flat, however much data is committed.
    shallow = ("--no-local", "--depth=1", "--no-checkout", "--filter=blob:none", "--template=")
    upload = "--upload-pack=git -c uploadpack.allowFilter=true upload-pack"
    if project and git("clone", *shallow, upload, os.fsdecode(project), folder).returncode == 0:
        return
    # OpenCode looks for settings in every folder above, up to the first that is a repository.
    if (done := git("init", "--template=", folder)).returncode:
        reason = Failure(None, done.stderr.decode(errors="replace")).quote("")
        raise ModelError(f"Git cannot make a project for OpenCode: {reason}")


async def _call(client: "AsyncClient", method: str, path: str, body: Json | None = None) -> Any:
    response = await client.request(method, path, json=body)
    if response.status_code == 401:
        raise ModelError(
            "OpenCode refuses the login: check OPENCODE_SERVER_PASSWORD and OPENCODE_SERVER_USERNAME."
        )
    if not response.is_success:
        raise Failure(response.status_code, response.text)
    return response.json() if response.content else None


async def _try(client: "AsyncClient", method: str, path: str) -> None:
    with suppress(Exception):  # A server that is gone must not keep the other steps from tidying up.
        await client.request(method, path, timeout=15)


async def _tidy(opening: asyncio.Task[Any], stack: AsyncExitStack) -> None:
    async with stack:
        await asyncio.gather(opening, return_exceptions=True)
