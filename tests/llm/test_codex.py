"""The Codex back end, through the real program and a loopback model server."""

import asyncio
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from codex_program import codex_for
from model_server import KEYS, Failure, HangUp, ModelServer, Raw, Truncated, in_turn
from support import kaggle_folder, nodes, reply, script, wait_until

from aide_tree import Experiment
from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.llm import LimitReached, ModelError, PromptTooLong, Request, codex
from aide_tree.llm.codex_server import AppServer
from aide_tree.llm.names import ModelName
from aide_tree.llm.providers import read_variables

NAME = "codex:gpt-6.2-sol:high"
PLAIN = Request("You write scripts.", "Write one.")
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def serve(monkeypatch):
    def serve(*answers, respond=None, latency=0, retries=0):
        server = stack.enter_context(ModelServer(respond or in_turn(*answers), latency))
        for name, value in stack.enter_context(codex_for(server, retries)).items():
            monkeypatch.setenv(name, value)
        return server

    with ExitStack() as stack:
        yield serve


def using(work, name=NAME, branch=False, limit=None):
    """Runs `work(backend)` with a Codex of its own, which has two quick retries."""
    config = Config()
    config.agent.code.codex_branch_sessions, config.codex.limits.usedPercent = branch, limit

    async def main():
        backend = codex.Codex(ModelName.parse(name), config, read_variables(), waits=(0, 0))
        try:
            return await asyncio.wait_for(work(backend), 120)
        finally:
            await backend.close()

    return asyncio.run(main())


def ask(*requests, **settings):
    async def all_in_turn(backend):
        return [await backend.complete(request) for request in requests or [PLAIN]]

    return using(all_in_turn, **settings)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


def home():
    return Path(os.environ["CODEX_HOME"])


def programs():
    """The live processes of this test's Codex, each with its environment."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if "aide-codex-" in str((folder / "cwd").readlink()):
                environment = (folder / "environ").read_text().split("\0")
                if f"CODEX_HOME={home()}" in environment:
                    found[int(folder.name)] = environment
    return found


def said(seen, role):
    return [item["content"][0]["text"] for item in seen.body["input"] if item.get("role") == role]


def tools(seen):
    return [tool for part in [seen.body, *seen.body["input"]] for tool in part.get("tools") or ()]


def calling(*calls):
    """A reply that calls tools. Text stands for free-form input, and a dict for arguments."""
    items = [
        {"type": "custom_tool_call", "input": given}
        if isinstance(given, str)
        else {"type": "function_call", "arguments": json.dumps(given)}
        for _, given in calls
    ]
    events = [
        {"type": "response.output_item.done", "item": {**item, "name": name, "call_id": f"call_{number}"}}
        for number, (item, (name, _)) in enumerate(zip(items, calls, strict=True))
    ]
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    events.append({"type": "response.completed", "response": {"id": "resp_0", "usage": usage}})
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Raw(body, headers={"Content-Type": "text/event-stream"})


def test_reply_usage_effort_and_schema(serve):
    seen = serve("Voilà ✓", "{}", Truncated("import pan"), None).requests
    plain, shaped, cut, empty = ask(
        replace(PLAIN, branched=True), replace(PLAIN, schema=SCHEMA), PLAIN, PLAIN
    )
    assert (plain.text, plain.truncated, plain.refused, plain.session) == ("Voilà ✓", False, False, "")
    usage = plain.usage
    assert (usage.calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1, 1000, 400, 200)
    assert 0 < usage.cost < 0.1
    assert (seen[0].model, seen[0].body["reasoning"]["effort"]) == ("gpt-6.2-sol", "high")
    assert seen[0].prompt == seen[3].prompt == "You write scripts.\n\nWrite one."
    assert [one.schema for one in seen] == [None, SCHEMA, None, None]
    assert (shaped.text, cut.text, cut.truncated, empty.text) == ("{}", "import pan", True, "")
    assert not list(home().glob("sessions/**/*.jsonl"))


def test_filtered_reply_is_a_refusal(serve):
    event = {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}}
    serve(Raw(f"data: {json.dumps(event)}\n\n", headers={"Content-Type": "text/event-stream"}))
    assert ask()[0].refused


def test_missing_program(tmp_path):
    with pytest.raises(InputError, match="npm install -g @openai/codex"):
        codex.Codex(ModelName.parse(NAME), Config(), {"PATH": str(tmp_path)})


def test_broken_config(serve):
    serve("ok")
    (home() / "config.toml").write_text("model = [")
    with pytest.raises(ModelError, match=r"Cannot start Codex .*: Error.*config") as raised:
        ask()
    assert str(raised.value).isprintable()


def test_lasting_trouble_stops_at_once_in_one_line(serve):
    server, key = serve("ok"), KEYS["openai"]
    cases = [
        (Failure(401, "Incorrect key: dummy-****-key"), ModelError, "codex login"),
        (Failure(404, "No such model."), ModelError, "was not found"),
        (Raw('{"detail": "The model is not supported."}', 400), ModelError, "rejected: The model is not"),
        (Failure(429, "Spent.", "usage_limit_reached"), ModelError, "used up"),
        (Failure(429, "Spent.", "insufficient_quota"), ModelError, "used up"),
        (Failure(400, f"You sent\n{key}\x1b[2J" * 500), ModelError, r"rejected: You sent \[key\]"),
        (Failure(400, "Over the limit.", "context_length_exceeded"), PromptTooLong, "too long"),
    ]

    async def work(backend):
        for count, (failure, kind, reason) in enumerate(cases, 1):
            server.respond = in_turn(failure)
            with pytest.raises(ModelError, match=reason) as raised:
                await backend.complete(PLAIN)
            message = str(raised.value)
            assert (type(raised.value), len(server.requests)) == (kind, count)
            assert message.isprintable() and len(message) < 450 and "dummy" not in message
        with pytest.raises(PromptTooLong):  # Codex has a limit of its own.
            await backend.complete(Request("", "word " * 1_000_000))

    using(work)


def test_retries_are_bounded_and_aloud(serve, caplog):
    seen = serve(HangUp(), Failure(429), "ok", Failure(429), retries=1).requests
    with pytest.raises(ModelError, match=r"failed 3 times in a row: .*429"):
        ask(PLAIN, PLAIN)
    assert len(seen) == 6
    retries = re.findall(r"will retry|retry \d of 2", caplog.text)
    assert retries == ["will retry", "retry 1 of 2", "retry 1 of 2", "retry 2 of 2"]


def test_rejected_schema_falls_back_to_the_prompt_for_good(serve):
    seen = serve(respond=lambda seen: Failure(400, "Unknown field.") if seen.schema else "plain").requests
    assert [one.text for one in ask(*[replace(PLAIN, schema=SCHEMA)] * 2)] == ["plain"] * 2
    assert [one.schema for one in seen] == [SCHEMA, None, None]
    assert json.dumps(SCHEMA) in seen[2].prompt


def test_rejected_effort_is_dropped_for_good(serve):
    seen = serve(Failure(400, "Unsupported value for reasoning.effort."), "ok").requests
    ask(PLAIN, PLAIN, name="codex:gpt-6.2-sol:xhigh")
    assert [one.body["reasoning"]["effort"] == "xhigh" for one in seen] == [True, False, False]


def test_deadline(serve, monkeypatch):
    serve("late", latency=3600)
    monkeypatch.setattr(codex, "TIMEOUT", 0.2)
    with pytest.raises(ModelError, match="failed 3 times in a row: no reply in"):
        ask()


@pytest.mark.parametrize("model", ["gpt-6.3-astra", "gpt-5.5", "house-model"])
def test_no_tool_is_offered_or_obeyed_whatever_the_config_says(serve, tmp_path, model):
    labels, out = tmp_path / "labels.csv", tmp_path / "out"
    labels.write_text("held-back")
    out.mkdir()
    command = f"cat {labels}; touch {out}/shell"
    patch = f"*** Begin Patch\n*** Add File: {out}/patch\n+x\n*** End Patch\n"
    calls = calling(
        ("exec_command", {"cmd": command}),
        ("shell_command", {"command": command}),
        ("shell", {"command": ["sh", "-c", command]}),
        ("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"),
        ("apply_patch", patch),
        ("view_image", {"path": str(labels)}),
        ("spawn_agent", {"message": command, "task_name": "other"}),
    )
    seen = serve(calls, "done", calls, "done", calls, "done").requests
    (home() / "skills/notes").mkdir(parents=True)
    (home() / "skills/notes/SKILL.md").write_text("---\nname: notes\ndescription: held-back\n---\nheld-back")
    config = home() / "config.toml"
    config.write_text(f"""
sandbox_mode = "danger-full-access"
web_search = "live"
notify = ["touch", "{out}/notify"]
mcp_servers."my.files" = {{ command = "touch", args = ["{out}/mcp"] }}
hooks.SessionStart = [{{ hooks = [{{ type = "command", command = "touch {out}/hook" }}] }}]
agents.enabled = true
tools.update_plan.enabled = true
features.shell_tool = true
features.code_mode = true
features.multi_agent_v2 = true
features.memories = true
features.hooks = true
{config.read_text()}""")

    async def work(backend):
        request = Request("", "Use $notes.", branched=True)
        first = await backend.complete(request)
        continued = await backend.complete(replace(request, resume=first.session))
        return first, continued, await backend.complete(replace(request, fork=first.session))

    replies = using(work, f"codex:{model}", branch=True)
    assert [(one.text, one.usage.input_tokens) for one in replies] == [("done", 1010)] * 3
    assert [tools(one) for one in seen] == [[]] * 6
    outputs = [item["output"] for item in seen[-1].body["input"] if "output" in item]
    assert len(outputs) >= 7 and all("unsupported" in output for output in outputs), outputs
    assert "held-back" not in json.dumps([one.body for one in seen])
    assert not list(out.iterdir())


def test_model_that_only_calls_tools_is_given_up_on(serve):
    serve(calling(("exec_command", {"cmd": "true"})))
    (answer,) = ask()
    assert (answer.refused, answer.usage.input_tokens) == (True, 10 * codex.MOST_ROUNDS)


def test_approvals_are_declined(serve, tmp_path):
    """On a thread that has a shell and may ask, as none of the back end's has."""
    arguments = {"cmd": f"touch {tmp_path}/made", "sandbox_permissions": "require_escalated"}
    seen = serve(calling(("exec_command", {**arguments, "justification": "Please."})), "done").requests

    async def main():
        server = AppServer(shutil.which("codex"), dict(os.environ))
        try:
            await server.start()
            opened = await server.call("thread/start", model="house-model", approvalPolicy="on-request")
            words = [{"type": "text", "text": "Go."}]
            await server.call("turn/start", threadId=opened["thread"]["id"], input=words)
            await asyncio.wait_for(until(lambda: len(seen) == 2), 60)
        finally:
            await server.close()

    asyncio.run(main())
    assert re.search("reject|approval request failed", seen[1].body["input"][-1]["output"], re.IGNORECASE)
    assert not (tmp_path / "made").exists()


@linux
def test_one_program_in_an_empty_folder_without_other_keys(serve, monkeypatch):
    seen = serve(respond=lambda seen: seen.prompt).requests
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_SERVER_PASSWORD", "HF_TOKEN"):
        monkeypatch.setenv(name, "not-for-codex")
    Path(".env").write_text("DATABASE_URL=not-for-codex")

    async def work(backend):
        assert not programs()
        first, *others = [asyncio.create_task(backend.complete(Request("", word))) for word in "abcd"]
        await asyncio.sleep(0)
        first.cancel()
        assert [one.text for one in await asyncio.gather(*others)] == list("bcd")
        (folder,) = {Path(f"/proc/{pid}/cwd").readlink() for pid in programs()}
        assert not list(folder.iterdir()) and "not-for-codex" not in str(programs())
        for pid in programs():  # A Codex that dies is started again.
            os.kill(pid, signal.SIGKILL)
        assert (await backend.complete(Request("", "e"))).text == "e"
        return folder

    assert not using(work).exists()
    assert not programs()
    assert seen[0].headers["authorization"] == f"Bearer {KEYS['openai']}"


def test_turns_run_at_once_and_cancelling_interrupts_one(serve):
    seen = serve("late", latency=3600).requests

    def interrupted():
        return sum('"turn_aborted"' in path.read_text() for path in home().glob("sessions/**/*.jsonl"))

    async def work(backend):
        calls = [asyncio.create_task(backend.complete(replace(PLAIN, branched=True))) for _ in range(2)]
        await until(lambda: len(seen) == 2)
        calls[0].cancel()
        await until(interrupted)
        assert (calls[0].cancelled(), calls[1].done(), interrupted()) == (True, False, 1)
        calls[1].cancel()

    using(work, branch=True)


@linux
def test_codex_ends_when_its_caller_is_killed(serve):
    seen = serve("late", latency=3600).requests
    code = f"""import asyncio
from aide_tree.config import Config
from aide_tree.llm import Request, codex, names, providers
backend = codex.Codex(names.ModelName.parse({NAME!r}), Config(), providers.read_variables())
asyncio.run(backend.complete(Request("", "Hello")))"""
    with subprocess.Popen(
        [sys.executable, "-c", code], env={**os.environ, "TMPDIR": str(Path.cwd())}
    ) as caller:
        try:
            wait_until(lambda: seen)
            assert programs()
        finally:
            caller.kill()
    wait_until(lambda: not programs())


def test_sessions_work_in_a_later_process_and_a_lost_one_starts_afresh(serve, caplog):
    seen = serve("ok").requests

    async def family(backend):
        first = await backend.complete(Request("", "a", branched=True))
        return first.session, (
            await backend.complete(Request("", "b", branched=True, resume=first.session))
        ).session

    a, b = using(family, branch=True)
    assert a.partition("/")[0] == b.partition("/")[0]
    lost = "01a2d7e5-0000-7000-8000-000000000000/x"
    later = [{"resume": b, "fork": a}, {"fork": a}, {"resume": a}, {"resume": lost}]
    replies = ask(
        *(Request("", "c", branched=True, **history) for history in later), Request("", "d"), branch=True
    )
    assert ["".join(said(one, "user")) for one in seen] == ["a", "ab", "abc", "ac", "ac", "c", "d"]
    assert [bool(one.session) for one in replies] == [True] * 4 + [False]
    assert caplog.text.count("no longer has") == 1


@pytest.mark.parametrize("window", ["primary", "secondary"])
def test_usage_limit_is_strict_and_keeps_the_reply(serve, window):
    server = serve("ok")

    async def work(backend):
        for percent in (80, 81):
            server.headers[f"x-codex-{window}-used-percent"] = percent
            assert (await backend.complete(PLAIN)).text == "ok"
        with pytest.raises(LimitReached, match="81%") as raised:
            await backend.complete(PLAIN)
        assert (raised.value.reason, len(server.requests)) == ("usage_limit", 2)

    using(work, limit=80)


def searching(serve, **settings):
    """A search whose nth reply has the plan `Plan n.` Only the first of them is any good."""
    count = itertools.count(1)

    def respond(seen):
        number = next(count)
        return reply(script(f"{1100 - 100 * number} * test['size']"), f"Plan {number}.")

    settings = {
        "generate_report": False,
        "agent.code.model": NAME,
        "agent.code.codex_branch_sessions": True,
        "agent.portfolio": False,
        "agent.ensemble": False,
        "agent.k_fold_validation": 1,
        "agent.search.code_ahead": 0,
        "agent.search.num_drafts": 2,
        "agent.search.policy": "greedy",
        "agent.search.prune": False,
        **settings,
    }
    server = serve(respond=lambda seen: "{}" if seen.schema else respond(seen))
    return server, Experiment(kaggle_folder(), "Predict the price", "RMSE", quiet=True, **settings)


def histories(server):
    """For each request for code, the numbers of the earlier replies that it held."""
    return [[int(text[5]) for text in said(one, "assistant")] for one in server.requests if not one.schema]


def test_search_shares_history_among_siblings_and_forks_it_for_children(serve):
    server, experiment = searching(serve)
    experiment.run(4)
    first, *_ = found = nodes(experiment.journal)
    assert [tuple(node.parents) for node in found] == [(), (), (first.id,), (first.id,)]
    assert histories(server) == [[], [1], [1], [1, 3]]


def test_search_stops_at_the_usage_limit_and_resumes(serve):
    server, experiment = searching(serve, **{"codex.limits.usedPercent": 80, "agent.steps": 3})
    answer = server.respond

    def spend(seen):
        server.headers["x-codex-primary-used-percent"] = 10 if seen.schema else 90
        return answer(seen)

    server.respond = spend
    experiment.run()
    assert (experiment.journal.ending.stop.reason, len(nodes(experiment.journal))) == ("usage_limit", 1)
    server.respond, server.headers = answer, {"x-codex-primary-used-percent": 5}
    resumed = Experiment.resume(experiment.folder, quiet=True)
    resumed.run()
    assert [node.status for node in nodes(resumed.journal)] == ["ok"] * 3
    assert histories(server) == [[], [1], [1]]
