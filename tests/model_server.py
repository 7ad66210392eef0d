"""A loopback server that speaks the OpenAI, Anthropic and Gemini APIs, for the real SDKs to call.

    with ModelServer(lambda seen: "Hello") as server:
        os.environ.update(server.env("anthropic"))

`respond(seen)` returns text, None for null content, or a Truncated, Refusal, Failure, Raw or HangUp.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEYS = {name: f"dummy-{name}-key" for name in ("openai", "anthropic", "gemini", "openrouter", "ollama")}
# Every reply reports these counts. Input includes cached, and output includes thinking.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, THINKING_TOKENS = 1000, 400, 200, 50


@dataclass(frozen=True)
class Seen:
    api: str  # "chat", "responses", "anthropic" or "gemini".
    model: str
    prompt: str  # System and user text.
    schema: dict | None
    headers: dict  # Names in lower case.
    body: dict


@dataclass(frozen=True)
class Truncated:
    text: str


@dataclass(frozen=True)
class Refusal:
    text: str = "I cannot help with that."


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "Something went wrong."
    code: str | None = None  # Such as "insufficient_quota".
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """A body that is sent as it is."""

    body: str
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class HangUp:
    """Closes the connection without an answer."""


def in_turn(*answers):
    """A `respond` that gives these answers in order, then repeats the last."""
    waiting = iter(answers)
    return lambda seen: next(waiting, answers[-1])


class ModelServer:
    def __init__(self, respond, latency=0):
        self.respond, self.latency = respond, latency
        self.requests = []
        self.headers = {}  # Sent with every ordinary reply.
        self._closing = threading.Event()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.answer = self._answer
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def env(self, provider):
        """The variables that point one SDK at this server. OpenAI's lead to Chat Completions."""
        url = {
            "openai": {"OPENAI_BASE_URL": f"{self.url}/v1"},
            "anthropic": {"ANTHROPIC_BASE_URL": self.url},
            "gemini": {"GOOGLE_GEMINI_BASE_URL": self.url},
            "openrouter": {"OPENROUTER_BASE_URL": f"{self.url}/v1"},
            "ollama": {"OLLAMA_HOST": self.url.removeprefix("http://")},
        }[provider]
        return {f"{provider.upper()}_API_KEY": KEYS[provider], **url}

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def _answer(self, path, headers, body):
        seen = _read(path, headers, body)
        if seen is None:
            return Raw(json.dumps({"error": {"message": f"Nothing at {path}"}}), 404)
        self.requests.append(seen)
        if self._closing.wait(self.latency):
            return HangUp()
        answer = self.respond(seen)
        if isinstance(answer, Raw | HangUp):
            return answer
        if isinstance(answer, Failure):
            return Raw(json.dumps(_error(seen, answer)), answer.status, answer.headers)
        text = answer.text if isinstance(answer, Truncated | Refusal) else answer
        reply = _WRITERS[seen.api](seen.model, text, type(answer))
        if body.get("stream"):
            events = "".join(f"data: {event}\n\n" for event in _STREAMS[seen.api](reply))
            return Raw(events, headers={"Content-Type": "text/event-stream", **self.headers})
        return Raw(json.dumps(reply), headers=self.headers)


class _Http(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # The client was cancelled or killed.

    def do_POST(self):
        if len(sent := self.rfile.read(length := int(self.headers["Content-Length"]))) < length:
            raise ConnectionError
        body = json.loads(sent)
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(self.path.partition("?")[0], headers, body)
        if isinstance(answer, HangUp):
            self.close_connection = True
            return
        data = answer.body.encode()
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **answer.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _read(path, headers, body):
    model = body.get("model")
    if path == "/v1/chat/completions":
        api, parts = "chat", body["messages"]
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    elif path == "/v1/responses":
        api, parts = "responses", [body.get("instructions"), body["input"]]
        schema = body.get("text", {}).get("format", {}).get("schema")
    elif path == "/v1/messages":
        api, parts = "anthropic", [body.get("system"), body["messages"]]
        schema = body.get("output_config", {}).get("format", {}).get("schema")
    elif path.endswith(":generateContent"):
        api, parts = "gemini", [body.get("systemInstruction"), body["contents"]]
        schema = body.get("generationConfig", {}).get("responseJsonSchema")
        model = path.rpartition("/")[2].removesuffix(":generateContent")
    else:
        return None
    return Seen(api, model, _text_in(parts), schema, headers, body)


def _text_in(part):
    if isinstance(part, dict):
        return _text_in([part.get(name) for name in ("content", "parts", "text")])
    if isinstance(part, list):
        return "\n\n".join(filter(None, map(_text_in, part)))
    return part


def _error(seen, failure):
    if seen.api == "anthropic":
        return {"type": "error", "error": {"type": failure.code or "api_error", "message": failure.message}}
    if seen.api == "gemini":
        return {"error": {"code": failure.status, "message": failure.message, "status": failure.code}}
    return {"error": {"message": failure.message, "type": failure.code, "param": None, "code": failure.code}}


def _chat(model, text, kind):
    message = {"role": "assistant", "content": None, "refusal" if kind is Refusal else "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if kind is Truncated else "stop"}
        ],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _responses(model, text, kind):
    part = {"type": "output_text", "text": text, "annotations": []}
    if kind is Refusal:
        part = {"type": "refusal", "refusal": text}
    message = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "incomplete" if kind is Truncated else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if kind is Truncated else None,
        "output": [{"type": "reasoning", "id": "rs_1", "summary": []}, message],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": THINKING_TOKENS},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _anthropic(model, text, kind):
    thinking = {"type": "thinking", "thinking": "Let me think.", "signature": "s"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [] if text is None else [thinking, {"type": "text", "text": text}],
        "stop_reason": {Truncated: "max_tokens", Refusal: "refusal"}.get(kind, "end_turn"),
        "usage": {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": 0,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def _gemini(model, text, kind):
    candidate = {"finishReason": {Truncated: "MAX_TOKENS", Refusal: "SAFETY"}.get(kind, "STOP")}
    if text is not None:
        candidate["content"] = {
            "role": "model",
            "parts": [{"text": "Let me think.", "thought": True}, {"text": text}],
        }
    return {
        "candidates": [candidate],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS - THINKING_TOKENS,
            "thoughtsTokenCount": THINKING_TOKENS,
        },
    }


def _chat_stream(reply):
    choice = reply["choices"][0]
    delta = {"index": 0, "delta": choice["message"], "finish_reason": choice["finish_reason"]}
    return [json.dumps({**reply, "object": "chat.completion.chunk", "choices": [delta]}), "[DONE]"]


def _responses_stream(reply):
    events = [
        {"type": "response.created", "response": {"id": reply["id"]}},
        *({"type": "response.output_item.done", "item": item} for item in reply["output"]),
        {"type": f"response.{reply['status']}", "response": reply},
    ]
    return map(json.dumps, events)


_STREAMS = {"chat": _chat_stream, "responses": _responses_stream}
_WRITERS = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
