"""`codex app-server` as a child process whose threads have no tools. It speaks JSON, one message a line."""

import asyncio
import itertools
import json
import os
import signal
import tempfile
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Any

from aide_tree.llm.failures import Failure

Message = dict[str, Any]

# Codex's catalogue gives each model tools that no setting takes away, so it is handed a copy without them.
_BARE_MODEL: Message = {
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "tool_mode": None,
    "multi_agent_version": None,
    "supports_search_tool": False,
    "experimental_supported_tools": [],
}
_OFF_AT_START = [f"-cfeatures.{name}=false" for name in ("plugins", "remote_plugin", "apps", "hooks")]
# These concern the login and the connection. Every other feature is turned off, those of later versions too.
_KEPT_FEATURES = (
    "secret_auth_storage",
    "use_agent_identity",
    "respect_system_proxy",
    "system_proxy_fallback",
    "enable_request_compression",
)


class CodexFailure(Failure):
    """Its status only stands for a kind of failure, so it is not quoted."""

    def quote(self, key: str) -> str:
        return Failure(None, self.body).quote(key)


class AppServer:
    def __init__(self, program: str, environment: dict[str, str]) -> None:
        self.used_percent = 0  # Of the account's allowance, as last reported.
        self.events: dict[str, asyncio.Queue[Message | None]] = {}  # By thread. None when Codex has gone.
        self.gone: Failure | None = None
        self._program, self._environment = program, environment
        self._replies: dict[int, asyncio.Future[Message | None]] = {}
        self._ids = itertools.count()
        self._process: Process | None = None
        self._reading: asyncio.Task[None] | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="aide-codex-")
        self._empty = Path(self._folder.name, "empty")

    async def start(self) -> None:
        self._empty.mkdir()
        lister = await self._run("debug", "models")
        listing, complaint = await lister.communicate()
        if lister.returncode:
            raise CodexFailure(400, _last_words(complaint))
        catalogue = self._empty.with_name("models.json")
        models = [model | _BARE_MODEL for model in json.loads(listing)["models"]]
        await asyncio.to_thread(catalogue.write_text, json.dumps({"models": models}))
        unload = "-cthread_unload_delay_secs=1"  # Or finished threads pile up in its memory.
        process = await self._run("app-server", f"-cmodel_catalog_json={catalogue}", unload)
        self._reading = asyncio.create_task(self._read(process))
        client = {"name": "aide_tree", "version": "1"}
        await self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self._send({"method": "initialized"})

    async def locked_down(self) -> Message:
        """What to start or fork a thread with. Made afresh, because Codex rereads its config each time."""
        users, features, skills = await asyncio.gather(
            self.call("config/read", cwd=str(self._empty)),
            self.call("experimentalFeature/list", limit=10_000),
            self.call("skills/list", cwds=[str(self._empty)], forceReload=True),
        )
        off = {"enabled": False}
        config = {
            "features": {
                one["name"]: False
                for one in features["data"]
                if one["stage"] != "removed" and one["name"] not in _KEPT_FEATURES
            },
            "mcp_servers": dict.fromkeys(users["config"].get("mcp_servers") or (), off),
            "skills": {  # Or a prompt that holds `$name` would pull in that skill's file.
                "include_instructions": False,
                "config": [{"path": one["path"], **off} for one in skills["data"][0]["skills"]],
            },
            "tools": {"experimental_request_user_input": off, "update_plan": off},
            "agents": off,
            "web_search": "disabled",
            "notify": [],
            "project_doc_max_bytes": 0,
            "include_permissions_instructions": False,
            "include_environment_context": False,
        }
        return {"config": config, "cwd": str(self._empty), "sandbox": "read-only", "approvalPolicy": "never"}

    async def call(self, method: str, **params: Any) -> Message:
        reply = None
        if not self.gone:
            waiting = asyncio.get_running_loop().create_future()
            self._replies[self.tell(method, **params)] = waiting
            reply = await waiting
        if reply is None:
            raise self.gone or AssertionError
        if "error" in reply:
            words = reply["error"]["message"]
            raise CodexFailure(413 if "exceeds the maximum length" in words else 400, words)
        result: Message = reply["result"]
        return result

    def tell(self, method: str, **params: Any) -> int:
        """A call whose reply is of no interest."""
        number = next(self._ids)
        self._send({"id": number, "method": method, "params": params})
        return number

    async def close(self) -> None:
        if (process := self._process) and process.stdin:
            process.stdin.close()
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), 5)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
            await (self._reading or process.wait())
        self._folder.cleanup()

    async def _run(self, *words: str) -> Process:
        # Codex ends when its input closes, which it does however this process dies.
        self._process = await asyncio.create_subprocess_exec(
            *(self._program, *words, *_OFF_AT_START),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=self._empty,
            env=self._environment,
            start_new_session=True,  # Ctrl+C is for the run, which may want the reply on its way.
            limit=2**28,
        )
        return self._process

    def _send(self, message: Message) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _read(self, process: Process) -> None:
        assert process.stdout and process.stderr
        complaint = asyncio.create_task(_tail(process.stderr))
        words = ""
        try:
            async for line in process.stdout:
                with suppress(json.JSONDecodeError):  # A wrapper script may print lines of its own.
                    self._receive(json.loads(line))
            words = _last_words(await complaint)
        finally:
            self.gone = Failure(None, f"Codex ended. {words}")
            for waiting in self._replies.values():
                if not waiting.done():
                    waiting.set_result(None)
            for queue in self.events.values():
                queue.put_nowait(None)

    def _receive(self, message: Message) -> None:
        method, params = message.get("method"), message.get("params") or {}
        if method is None:
            if (waiting := self._replies.pop(message["id"], None)) and not waiting.done():
                waiting.set_result(message)
        elif "id" in message:  # It asks for an approval, or for something else that it shall not have.
            self._send({"id": message["id"], "error": {"code": -32601, "message": "Declined."}})
        elif method == "account/rateLimits/updated":
            if windows := list(filter(None, map(params["rateLimits"].get, ("primary", "secondary")))):
                self.used_percent = max(window["usedPercent"] for window in windows)
        elif queue := self.events.get(params.get("threadId", "")):
            queue.put_nowait(message)


async def _tail(stream: asyncio.StreamReader) -> bytes:
    tail = b""
    while more := await stream.read(65536):
        tail = (tail + more)[-2000:]
    return tail


def _last_words(output: bytes) -> str:
    text = output.decode(errors="replace")
    return text[text.find("Error") :] if "Error" in text else text[-300:]
