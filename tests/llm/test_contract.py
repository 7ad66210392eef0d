"""One contract, kept by every back end, checked through the real SDKs and programs."""

import asyncio
import json
import logging
from contextlib import nullcontext
from dataclasses import replace

import pytest
from codex_program import codex_for
from model_server import KEYS, Failure, ModelServer, Truncated, in_turn
from opencode_program import opencode_for

from aide_tree.config import load
from aide_tree.llm import ModelError, PromptTooLong, Request, choose_backends
from aide_tree.llm.providers import OPENAI

# By name: the model, and what leads it to the server.
BACKENDS = {
    "responses": ("gpt-6.2-sol", lambda server: nullcontext(server.env("openai"))),
    "chat": ("gpt-6.2-sol", lambda server: nullcontext(server.env("openai"))),
    "anthropic": ("claude-sonnet-5-6", lambda server: nullcontext(server.env("anthropic"))),
    "gemini": ("gemini-4-hydrogen", lambda server: nullcontext(server.env("gemini"))),
    "openrouter": ("openrouter:openai/gpt-6.2-sol", lambda server: nullcontext(server.env("openrouter"))),
    "ollama": ("ollama:qwen2.5:7b", lambda server: nullcontext(server.env("ollama"))),
    "codex": ("codex:gpt-6.2-sol", lambda server: codex_for(server, retries=1)),
    "opencode": ("opencode:mock/m", opencode_for),
}
PLAIN = Request("You write scripts.", "Write one.")


@pytest.fixture(scope="module", params=BACKENDS)
def reached(request):
    name, lead = BACKENDS[request.param]
    with ModelServer(None) as server, lead(server) as variables:
        yield request.param, name, server, variables


@pytest.fixture
def ask(reached, monkeypatch):
    """Sends the requests at once, and returns the replies. `ask.seen` is what the server got."""
    kind, name, server, variables = reached
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    backend = choose_backends(load({"agent.code.model": name})).code
    if kind == "responses":
        backend.endpoint = replace(backend.endpoint, api=OPENAI.api)

    async def together(requests):
        try:
            return await asyncio.gather(*map(backend.complete, requests))
        finally:
            await backend.close()

    def ask(respond, *requests):
        server.respond, server.requests = respond, []
        ask.seen = server.requests
        return asyncio.run(together(requests or [PLAIN]))

    return ask


def test_a_reply_comes_with_its_usage_and_no_tool_is_offered(ask, reached):
    (reply,), (seen,) = ask(in_turn("Voilà ✓")), ask.seen
    assert (reply.text, reply.truncated, reply.refused) == ("Voilà ✓", False, False)
    assert PLAIN.system in seen.prompt and PLAIN.user in seen.prompt and not seen.body.get("tools")
    usage = reply.usage
    assert (usage.calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1, 1000, 400, 200)
    assert usage.cost == 0 if reached[0] == "ollama" else 0 < usage.cost < 0.1


def test_requests_at_once_each_get_their_own_reply(ask):
    words = ["aardvark", "buffalo", "chinchilla"]
    replies = ask(
        lambda seen: next(word for word in words if word in seen.prompt),
        *(replace(PLAIN, user=word) for word in words),
    )
    assert [reply.text for reply in replies] == words


def test_a_reply_that_is_cut_off_says_so_and_is_not_asked_for_again(ask):
    assert ask(in_turn(Truncated("import pan")))[0].truncated
    assert len(ask.seen) == 1


def test_a_schema_reaches_the_model(ask):
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    assert ask(in_turn("{}"), replace(PLAIN, schema=schema))[0].text == "{}"
    assert json.dumps(schema) in ask.seen[0].prompt


def test_passing_trouble_is_retried_aloud(ask, caplog):
    assert ask(in_turn(Failure(503, headers={"retry-after-ms": 1}), "ok"))[0].text == "ok"
    assert any("retry" in one.message for one in caplog.records if one.levelno == logging.WARNING)


@pytest.mark.parametrize(
    ("failure", "kind", "reason"),
    [
        (Failure(401, f"Incorrect API key: {KEYS['openai']}"), ModelError, "valid key"),
        (Failure(402, "Payment required."), ModelError, "used up"),
        (Failure(404, "No such model."), ModelError, "not found"),
        (Failure(400, "Your input is over the limit.", "context_length_exceeded"), PromptTooLong, "too long"),
    ],
    ids=["key", "quota", "model", "length"],
)
def test_lasting_trouble_is_named_in_one_line_without_the_key(ask, failure, kind, reason):
    with pytest.raises(ModelError, match=reason) as raised:
        ask(in_turn(failure))
    assert type(raised.value) is kind and str(raised.value).isprintable() and "dummy" not in str(raised.value)
