"""Cost limits and replay, through whole runs against the loopback server."""

import itertools
import json
import threading
from contextlib import ExitStack

import pytest
from model_server import KEYS, ModelServer, Raw
from support import aide, kaggle_folder, nodes, reply, script

from aide_tree import Experiment, InputError

CALL = 0.003  # 1,000 tokens in and 200 out, at 1/10.
QUICK = {"agent.k_fold_validation": 1, "agent.portfolio": False, "agent.code.model": "coder", "quiet": True}


@pytest.fixture
def serve(monkeypatch):
    def serve(respond=None, latency=0):
        scales = itertools.count(900, 10)
        respond = respond or (lambda seen: reply(script(f"{next(scales)} * test['size']")))
        server = servers.enter_context(ModelServer(respond, latency))
        for name, value in server.env("openai").items():
            monkeypatch.setenv(name, value)
        return server

    kaggle_folder()
    with ExitStack() as servers:
        yield serve


def run(**settings):
    experiment = Experiment("data", "Predict the price", "RMSE", **QUICK | settings)
    experiment.run()
    return experiment.journal


def test_a_cost_limit_ends_the_run_and_a_higher_one_continues_it(serve):
    server = serve(latency=0.05)
    journal = run(**{"agent.cost_limit": 0.09, "agent.code.price": "1/10"})
    assert journal.ending.stop.reason == "cost_limit"
    assert len(journal.tree.nodes) > 20  # With only a cost limit, there is none on steps.
    assert journal.usage.cost == pytest.approx(CALL * len(server.requests))
    assert 0.07 < journal.usage.cost <= 0.09
    assert [node.usage.cost for node in nodes(journal)] == pytest.approx([CALL] * len(journal.tree.nodes))
    more = Experiment.resume(journal.folder, quiet=True, agent={"cost_limit": 0.1})
    more.run()
    assert journal.usage.cost < more.journal.usage.cost <= 0.1


def test_the_limit_holds_when_every_reply_in_flight_is_as_long_as_it_may_be(serve):
    first = threading.Semaphore()

    def longest(seen):
        tokens = 100 if first.acquire(blocking=False) else seen.body["max_completion_tokens"]
        usage = {"prompt_tokens": len(seen.prompt) // 3, "completion_tokens": tokens}
        return Raw(json.dumps({"choices": [{"message": {"content": reply(script())}}], "usage": usage}))

    serve(longest, latency=0.2)
    assert 0.6 < run(**{"agent.cost_limit": 1, "agent.code.price": "1/10"}).usage.cost <= 1


def test_an_unknown_price_is_asked_for_before_anything_is_sent(serve):
    server = serve()
    with pytest.raises(InputError, match=r"needs the price of coder\. Set agent\.code\.price"):
        run(**{"agent.cost_limit": 1})
    with pytest.raises(InputError, match="such as 2/10, not 'cheap'"):
        run(**{"agent.code.price": "cheap"})
    assert not server.requests
    journal = run(**{"agent.steps": 1})
    with pytest.raises(InputError, match="earlier calls is unknown"):
        Experiment.resume(journal.folder, agent={"cost_limit": 1, "code": {"price": 1}}).run()


def test_a_listed_model_needs_no_price_and_a_free_one_still_stops(serve):
    serve()
    listed = run(**{"agent.code.model": "gpt-6.2-sol:low", "agent.cost_limit": 0.04})
    assert listed.ending.stop.reason == "cost_limit" and 0 < listed.usage.cost <= 0.04
    free = run(**{"agent.cost_limit": 1, "agent.code.price": 0})
    assert (len(free.tree.nodes), free.usage.cost) == (20, 0)


def test_a_price_does_not_pass_to_another_model_on_a_resume(serve):
    serve()
    free = run(**{"agent.cost_limit": 1, "agent.code.price": 0, "agent.steps": 1})
    with pytest.raises(InputError, match="needs the price of dear"):
        Experiment.resume(free.folder, agent={"code": {"model": "dear"}}).run(steps=1)


def test_a_server_that_counts_no_tokens_cannot_spend_without_end(serve):
    serve(lambda seen: Raw(json.dumps({"choices": [{"message": {"content": reply(script())}}]})))
    journal = run(**{"agent.cost_limit": 0.03, "agent.code.price": "1/10"})
    assert journal.ending.stop.reason == "cost_limit" and 0 < journal.usage.cost <= 0.03


def test_every_request_is_kept_without_the_key(serve):
    server = serve()
    text = (run(**{"agent.steps": 3, "agent.search.code_ahead": 0}).folder / "journal.jsonl").read_text()
    system, kept = "", []
    for request in (
        record["request"] for record in map(json.loads, text.splitlines()) if "request" in record
    ):
        system = request["system"] or system
        kept.append(f"{system}\n\n{request['user']}")
    assert kept == [seen.prompt for seen in server.requests]
    assert KEYS["openai"] not in text


def test_replay_repeats_a_run_with_its_fillers_and_calls_nobody(serve):
    marked = "SCALE = {}  # tune: 800..1200\n" + script("SCALE * test['size']").replace("{", "{{").replace(
        "}", "}}"
    )
    answers = itertools.cycle(
        ["No code.", reply("1 / 0\n"), *(reply(marked.format(900 + n)) for n in range(9))]
    )
    server = serve(lambda seen: next(answers), latency=0.3)
    first = run(**{"agent.portfolio": True, "agent.steps": 7})
    calls = len(server.requests)
    done = aide(f"agent.code.model=replay:{first.folder}", "exp_name=again")
    assert (done.returncode, len(server.requests)) == (0, calls), done.stderr
    old, new = (json.loads(aide("show", name, "--json").stdout) for name in (first.folder, "logs/1-again"))
    same = ("id", "parents", "operator", "status", "score", "sha")
    assert [[node[key] for key in same] for node in new["nodes"]] == [
        [node[key] for key in same] for node in old["nodes"]
    ]
    assert {"portfolio", "draft"} <= {node["operator"] for node in new["nodes"]}
    assert (new["stop_reason"], new["best"]) == ("replayed", old["best"])
