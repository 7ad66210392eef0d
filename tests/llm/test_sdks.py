"""What the back ends over an SDK promise beyond the contract that all keep."""

import asyncio
import json
import logging
import re
import time
from contextlib import ExitStack
from dataclasses import replace
from email.utils import formatdate

import pytest
from model_server import KEYS, Failure, HangUp, ModelServer, Raw, Refusal, in_turn

from aide_tree.llm import ModelError, PromptTooLong, Request, failures
from aide_tree.llm.names import ModelName
from aide_tree.llm.providers import ANTHROPIC, GEMINI, OPENAI, OPENROUTER, find_endpoints, read_variables
from aide_tree.llm.sdk import SdkBackend

APIS = {
    "responses": ("openai", OPENAI),
    "chat": ("openai", OPENAI),
    "anthropic": ("anthropic", ANTHROPIC),
    "gemini": ("gemini", GEMINI),
    "openrouter": ("openrouter", OPENROUTER),
}
SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": ["number", "null"]}},
    "required": ["score"],
    "additionalProperties": False,
}
PLAIN = Request("You write scripts.", "Write one.")
SHAPED = replace(PLAIN, schema=SCHEMA)


def only(*apis):
    return pytest.mark.parametrize("api", apis)


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def serve(api, monkeypatch):
    """Gives a back end with two quick retries, and the requests that its server sees."""
    vendor, provider = APIS[api]

    def serve(*answers, respond=None, temp=None, name=provider.coding_model, latency=0):
        server = servers.enter_context(ModelServer(respond or in_turn(*answers), latency))
        for variable, value in server.env(vendor).items():
            monkeypatch.setenv(variable, value)
        endpoint = find_endpoints(read_variables())[provider]
        if api == "responses":
            endpoint = replace(endpoint, api=OPENAI.api)
        return SdkBackend(ModelName.parse(name), endpoint, temp, waits=(0.001, 0.001)), server.requests

    with ExitStack() as servers:
        yield serve


def ask(backend, *requests):
    async def all_in_turn():
        try:
            return [await backend.complete(request) for request in requests or [PLAIN]][-1]
        finally:
            await backend.close()

    return asyncio.run(all_in_turn())


def warnings(caplog):
    return [
        message for name, level, message in caplog.record_tuples if (name, level) == ("aide", logging.WARNING)
    ]


def test_reply_and_usage(serve, api):
    backend, seen = serve("Voilà ✓")
    reply = ask(backend)
    assert (reply.text, reply.truncated) == ("Voilà ✓", False)
    assert [(one.api, one.model, one.prompt, one.schema) for one in seen] == [
        (
            api.replace("openrouter", "chat"),
            backend.name.removeprefix("openrouter:"),
            "You write scripts.\n\nWrite one.",
            None,
        )
    ]
    assert KEYS[APIS[api][0]] in str(seen[0].headers)
    assert "temperature" not in json.dumps(seen[0].body)
    usage = reply.usage
    assert (usage.calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1, 1000, 400, 200)
    assert 0 < usage.cost < 0.1


def test_unknown_price_is_none(serve):
    assert ask(serve("ok", name="house-model")[0]).usage.cost is None


@pytest.mark.parametrize("answer", [None, "", Refusal()])
def test_null_content_and_refusal_are_empty_text_that_is_paid_for(serve, answer):
    backend, seen = serve(answer)
    reply = ask(backend)
    assert (reply.text, reply.truncated, reply.usage.input_tokens, len(seen)) == ("", False, 1000, 1)
    assert reply.refused == (answer == Refusal())


def test_empty_system_text_and_lone_surrogates(serve):
    backend, seen = serve("a\ud83db")
    assert ask(backend, Request("", "caf\udce9.csv")).text == "a?b"
    assert seen[0].prompt == "caf?.csv"
    assert "system" not in json.dumps(seen[0].body)


@pytest.mark.parametrize(
    "trouble",
    [
        Failure(429, "Rate limit reached."),
        Failure(429, "You exceeded your current quota, please check your plan and billing details."),
        Failure(500),
        Failure(529, "Overloaded"),
        Raw("<html>Bad gateway</html>", 502),
        HangUp(),
        *map(Raw, ["", "{}", "[]", "null", "7", '{"choices": [', "<html>Sign in</html>"]),
        Raw('{"choices": [], "output": null, "content": null, "candidates": []}'),
        Raw('{"choices": [{}], "output": [3], "content": [3], "candidates": 3}'),
        Raw('{"error": {"message": "Upstream failed", "code": "server_error"}}'),
    ],
    ids=str,
)
def test_passing_trouble_is_retried_aloud(serve, caplog, trouble):
    backend, seen = serve(trouble, "ok")
    assert (ask(backend).text, len(seen)) == ("ok", 2)
    (warning,) = warnings(caplog)
    assert "retry 1 of 2" in warning


def test_retries_are_bounded(serve, caplog):
    backend, seen = serve(Failure(503, "Down for repairs"))
    with pytest.raises(ModelError, match="failed 3 times in a row: HTTP 503 Down for repairs"):
        ask(backend)
    assert (len(seen), len(warnings(caplog))) == (3, 2)


def test_retry_after_is_obeyed(serve):
    times, answers = [], in_turn(Failure(429, headers={"Retry-After": "0.4"}), "ok")
    backend, _ = serve(respond=lambda seen: times.append(time.monotonic()) or answers(seen))
    assert ask(backend).text == "ok"
    assert times[1] - times[0] >= 0.4


def test_forms_of_retry_after():
    def wait(header="", body=None):
        return failures.Failure(429, body, {"retry-after": header}).retry_after

    assert wait("7") == 7
    assert wait(formatdate(time.time() + 3600, usegmt=True)) == pytest.approx(3600, abs=60)
    assert wait(body={"error": {"details": [{"retryDelay": "12.5s"}]}}) == 12.5
    assert wait("soon") == wait("nan") == wait("-3") == wait() == 0


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        (Failure(401, "Incorrect API key provided: dummy-****-key"), r"check \w+_API_KEY\.$"),
        (Failure(400, "API key not valid. Please pass a valid API key."), r"check \w+_API_KEY"),
        (Failure(403, "Not available in your region."), "rejected: HTTP 403 Not available"),
        (Failure(404, "No such model."), "was not found"),
        (Failure(429, "You exceeded your current quota.", "insufficient_quota"), "used up"),
        (Failure(429, "Quota exceeded: GenerateRequestsPerDayPerProjectPerModel"), "used up"),
        (Failure(400, "Your credit balance is too low."), "used up"),
        (Failure(402, "Payment required."), "used up"),
        (Failure(429, headers={"Retry-After": 86400}), "wait of 86,400 s"),
    ],
    ids=lambda value: getattr(value, "message", ""),
)
def test_lasting_trouble_stops_at_once_with_the_reason(serve, failure, reason):
    backend, seen = serve(failure)
    with pytest.raises(ModelError, match=reason) as raised:
        ask(backend, SHAPED)
    assert (type(raised.value), len(seen)) == (ModelError, 1)


@pytest.mark.parametrize("status", [400, 401, 500])
def test_messages_are_one_plain_line_without_the_key(serve, api, caplog, status):
    key = KEYS[APIS[api][0]]
    backend, _ = serve(Failure(status, f"You sent\n{key}\x1b[2J" + f" and {key}" * 1000))
    with pytest.raises(ModelError) as raised:
        ask(backend)
    for message in [str(raised.value), *warnings(caplog)]:
        assert "dummy" not in message and message.isprintable() and len(message) < 400
    assert raised.value.__cause__ is None and raised.value.__suppress_context__


@pytest.mark.parametrize(
    "failure",
    [
        Failure(400, "Your input is over the limit.", "context_length_exceeded"),
        Failure(400, "prompt is too long: 250000 tokens > 200000 maximum"),
        Failure(400, "The input token count (2000000) exceeds the maximum number of tokens allowed."),
        Failure(400, "the request exceeds the available context size"),
        Failure(429, "Request too large for this model on tokens per min"),
        Raw("<html>nginx</html>", 413),
    ],
    ids=str,
)
def test_prompt_too_long(serve, failure):
    backend, seen = serve(failure)
    with pytest.raises(PromptTooLong):
        ask(backend, SHAPED)
    assert len(seen) == 1


def test_schema_is_sent(serve):
    backend, seen = serve('{"score": 1}')
    assert ask(backend, SHAPED).text == '{"score": 1}'
    assert seen[0].schema == SCHEMA


@pytest.mark.parametrize(
    "rejection", [Failure(400, "Unknown field."), Failure(500, "Cannot compile the grammar.")]
)
def test_rejected_schema_falls_back_to_the_prompt_for_good(serve, rejection):
    backend, seen = serve(respond=lambda seen: rejection if seen.schema else "plain")
    assert ask(backend, SHAPED, SHAPED).text == "plain"
    assert [one.schema for one in seen] == [SCHEMA, None, None]
    assert json.dumps(SCHEMA) in seen[2].prompt


def test_schema_is_kept_when_something_else_was_wrong(serve):
    backend, seen = serve(Failure(400, "Flagged."), Failure(400, "Flagged."), "ok")
    with pytest.raises(ModelError, match="Flagged"):
        ask(backend, SHAPED)
    ask(backend, SHAPED)
    assert [one.schema for one in seen] == [SCHEMA, None, SCHEMA]


def test_temperature_is_sent_where_the_sdk_has_it(serve, api):
    backend, seen = serve("ok", temp=0.0)
    ask(backend)
    settings = seen[0].body.get("generationConfig", seen[0].body)
    assert settings.get("temperature") == (None if api == "anthropic" else 0)


@only("responses", "chat", "gemini")
def test_rejected_temperature_is_dropped_for_good(serve, caplog):
    backend, seen = serve(Failure(400, "Unsupported parameter: 'temperature'."), "ok", temp=0.5)
    ask(backend, SHAPED, SHAPED)
    assert [("temperature" in json.dumps(one.body), one.schema) for one in seen] == [
        (sent, SCHEMA) for sent in (True, False, False)
    ]
    assert len(warnings(caplog)) == 1


def test_effort_is_sent_until_it_is_rejected(serve, api, caplog):
    backend, seen = serve(Failure(400, "This model has no reasoning effort."), "ok", name="m:high")
    ask(backend, PLAIN, PLAIN)
    place = {
        "responses": '"reasoning": {"effort": "high"}',
        "chat": '"reasoning_effort": "high"',
        "anthropic": '"output_config": {"effort": "high"}',
        "gemini": '"HIGH"',
        "openrouter": '"reasoning": {"effort": "high"}',
    }[api]
    assert [(one.model, place in json.dumps(one.body)) for one in seen] == [("m", sent) for sent in (1, 0, 0)]
    assert len(warnings(caplog)) == 1


def test_a_cap_on_the_reply_is_sent_and_lowered_to_what_the_model_allows(serve):
    def cap(seen):
        return int(re.search(r'okens": (\d+)', json.dumps(seen.body))[1])

    too_many = Failure(400, "max_tokens is over this model's 8192.")
    backend, seen = serve(respond=lambda seen: too_many if cap(seen) > 8192 else "ok")
    ask(backend, *(replace(PLAIN, max_tokens=tokens) for tokens in (20_000, 20_000, 500)))
    assert [cap(one) for one in seen] == [20_000, 16_000, 8000, 8000, 500]


@only("openrouter")
def test_a_stated_bill_is_the_cost(serve):
    reply = {"choices": [{"message": {"content": "ok"}}], "usage": {"prompt_tokens": 9, "cost": 0.25}}
    assert ask(serve(Raw(json.dumps(reply)))[0]).usage.cost == 0.25


@only("anthropic")
def test_system_text_is_marked_cacheable(serve):
    backend, seen = serve("ok")
    ask(backend)
    assert seen[0].body["system"][0]["cache_control"] == {"type": "ephemeral"}


@only("responses")
def test_openai_is_asked_not_to_store_replies(serve):
    backend, seen = serve("ok")
    ask(backend)
    assert seen[0].body["store"] is False


@only("gemini")
def test_blocked_prompt_is_empty_text(serve):
    assert ask(serve(Raw('{"promptFeedback": {"blockReason": "SAFETY"}}'))[0]).text == ""


@only("chat")
@pytest.mark.parametrize("usage", [None, "lots", {"prompt_tokens": "many", "completion_tokens": -1}])
@pytest.mark.parametrize("content", ["ok", [{"type": "thinking"}, {"type": "text", "text": "ok"}]])
def test_loose_compatible_servers(serve, usage, content):
    reply = ask(serve(Raw(json.dumps({"choices": [{"message": {"content": content}}], "usage": usage})))[0])
    assert (reply.text, reply.usage.input_tokens, reply.usage.cost) == ("ok", 0, None)


def test_address_that_the_sdk_cannot_use(serve):
    backend, _ = serve("ok")
    broken = SdkBackend(
        ModelName.parse(backend.name), replace(backend.endpoint, url="http://127.0.0.1:port"), waits=()
    )
    with pytest.raises(ModelError, match="port"):
        ask(broken)


def test_one_cancelled_caller_leaves_the_others_alone(serve):
    backend, _ = serve(respond=lambda seen: seen.prompt)

    async def main():
        first, *others = [asyncio.create_task(backend.complete(Request("", word))) for word in "abc"]
        await asyncio.sleep(0)  # All three now wait for the SDK to load.
        first.cancel()
        replies = await asyncio.gather(*others)
        await backend.close()
        return first.cancelled(), [reply.text for reply in replies]

    assert asyncio.run(main()) == (True, ["b", "c"])


@pytest.mark.parametrize("latency", [3600, 0], ids=["in flight", "between retries"])
def test_cancelling_does_not_wait_for_the_server(serve, caplog, latency):
    backend, seen = serve(Failure(429, headers={"Retry-After": 290}), latency=latency)

    async def main():
        call = asyncio.create_task(backend.complete(PLAIN))
        while not (seen if latency else warnings(caplog)) and not call.done():
            await asyncio.sleep(0.01)
        call.cancel()
        await asyncio.wait([call], timeout=60)
        await backend.close()
        return call.cancelled()

    assert asyncio.run(main())
