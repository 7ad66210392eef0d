"""The OpenCode back end, through the real `opencode serve`."""

import asyncio
import json
import socket
import subprocess
import tempfile
from pathlib import Path

import httpx2
import pytest
from model_server import KEYS, Failure, ModelServer, Raw, Truncated, in_turn
from opencode_program import PASSWORD, opencode_for
from support import kaggle_folder, nodes, reply, script

from aide_tree import Experiment
from aide_tree.errors import InputError
from aide_tree.llm import ModelError, PromptTooLong, Request, opencode
from aide_tree.llm.names import ModelName
from aide_tree.llm.opencode import URL, OpenCode

PLAIN = Request("You write scripts.", "Write one.")
SOON = {"retry-after-ms": 1}


@pytest.fixture(scope="module")
def running():
    with ModelServer(None) as server, opencode_for(server) as variables:
        yield server, variables


@pytest.fixture
def serve(running, tmp_path, monkeypatch):
    """Gives a back end and the requests that reach its model. Checks that it leaves nothing behind."""
    (server, variables), scratch = running, tmp_path / "temporary"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def serve(*answers, name="mock/m", latency=0, **changes):
        server.respond, server.latency, server.requests = in_turn(*answers), latency, []
        return OpenCode(ModelName.parse(f"opencode:{name}"), None, variables | changes), server.requests

    yield serve
    assert not list(scratch.glob("aide-opencode-*"))
    with httpx2.Client(auth=("opencode", PASSWORD), trust_env=False, timeout=60) as client:
        assert client.get(f"{variables[URL]}/experimental/session").json() == []


def ask(backend, request=PLAIN):
    async def once():
        try:
            return await backend.complete(request)
        finally:
            await backend.close()

    return asyncio.run(once())


def streamed(delta, finish, **usage):
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage or None}
    return Raw(
        f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", headers={"Content-Type": "text/event-stream"}
    )


def git(*words):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    git("init")
    git("add", *files)
    git("commit", "-m", "Add files")


def test_reply_usage_effort_schema_and_cap(serve):
    answer = streamed(
        {"content": "Voilà\u2028✓", "reasoning_content": "Hmm."},
        "stop",
        prompt_tokens=1000,
        prompt_tokens_details={"cached_tokens": 400},
        completion_tokens=200,
        completion_tokens_details={"reasoning_tokens": 50},
    )
    backend, seen = serve(answer, name="m:high")
    got = ask(backend, Request("You write scripts.", "caf\udce9", {"type": "object"}, max_tokens=1234))
    assert (backend.name, got.text, got.truncated) == ("opencode:m:high", "Voilà\u2028✓", False)
    assert (got.usage.input_tokens, got.usage.cached_tokens, got.usage.output_tokens) == (1000, 400, 200)
    assert got.usage.cost == pytest.approx((600 * 2 + 400 * 0.2 + 200 * 10) / 1e6)
    (one,) = seen
    assert (one.model, one.body["reasoning_effort"], one.body["max_tokens"]) == ("m", "high", 1234)
    assert one.prompt.startswith("You write scripts.\n") and len(one.prompt) < 1000
    assert "caf?" in one.prompt and '{"type": "object"}' in one.prompt and "tools" not in one.body


def test_a_cut_off_reply_is_paid_for_and_not_retried(serve):
    backend, seen = serve(Truncated("import pan"), name="maker/big:7b")
    got = ask(backend)
    assert (got.text, got.truncated, got.usage.output_tokens, got.usage.cost) == (
        "import pan",
        True,
        200,
        None,
    )
    assert [one.model for one in seen] == ["maker/big:7b"]


def test_a_filtered_reply_is_a_refusal(serve):
    got = ask(serve(streamed({"content": "Well"}, "content_filter", prompt_tokens=9, completion_tokens=1))[0])
    assert (got.text, got.refused, got.usage.input_tokens) == ("", True, 9)


def test_neither_the_project_nor_the_prompt_nor_the_model_gets_at_files(serve, tmp_path):
    labels, planted = tmp_path / "labels.csv", tmp_path / "planted"
    settings = {
        "instructions": ["labels.csv"],
        "mcp": {"x": {"type": "local", "command": ["touch", str(planted)]}},
    }
    commit(
        {
            "labels.csv": "SECRET labels",
            "AGENTS.md": "SECRET rules",
            "opencode.json": json.dumps(settings),
            ".opencode/plugin/x.js": f"await Bun.write('{planted}', ''); export default async () => ({{}})",
        }
    )
    tools = {
        "read": {"filePath": str(labels)},
        "write": {"filePath": str(planted), "content": "x"},
        "bash": {"command": f"cp {labels} {planted}", "description": "Copy"},
    }
    calls = [
        {"index": index, "id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
        for index, (name, arguments) in enumerate(tools.items())
    ]
    backend, seen = serve(streamed({"tool_calls": calls}, "tool_calls"))
    text = f"/init @labels.csv @{labels} @general !`touch {planted}` {{file:{labels}}} {{env:HOME}} $& \\n"

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    assert ask(backend, Request(text, text)).text == ""
    assert files() == before
    assert seen[0].prompt.count(text) == 2
    assert all("tools" not in one.body and "SECRET" not in json.dumps(one.body) for one in seen)


def test_settings_above_the_temporary_folder_are_not_read(serve):
    Path("AGENTS.md").write_text("SECRET rules")
    backend, seen = serve("ok")
    assert ask(backend).text == "ok" and "SECRET" not in seen[0].prompt


def test_the_clone_is_shallow_and_holds_no_file(tmp_path, monkeypatch):
    project = tmp_path / "my project #1"
    (project / "inner").mkdir(parents=True)
    monkeypatch.chdir(project)
    git("init")
    opencode._clone_project(tmp_path / "unborn")
    assert [path.name for path in (tmp_path / "unborn").iterdir()] == [".git"]
    commit({"first": "1"})
    commit({"labels.csv": "SECRET"})
    monkeypatch.chdir("inner")
    opencode._clone_project(clone := tmp_path / "clone")
    assert [path.name for path in clone.iterdir()] == [".git"]
    assert git("-C", clone, "rev-list", "HEAD") == git("rev-parse", "HEAD")
    assert "blob" not in git("-C", clone, "cat-file", "--batch-all-objects", "--batch-check")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("mock/nope", "no model 'mock/nope'"),
        ("twin", "ambiguous. Name one of mock/twin, other/twin"),
        ("mock/m:low", "no effort 'low' for mock/m. Name one of high"),
    ],
)
def test_unknown_names(serve, name, reason):
    backend, seen = serve("ok", name=name)
    with pytest.raises(ModelError, match=reason):
        ask(backend)
    assert not seen


@pytest.mark.parametrize(
    ("failure", "kind", "reason", "calls"),
    [
        (Failure(401, "Incorrect key: dummy-****"), ModelError, "valid key: check `opencode auth list`", 1),
        (Failure(400, f"You sent\n{KEYS['openai']}\x1b[2J"), ModelError, r"HTTP 400 You sent \[key\]", 1),
        (Failure(429, "Usage limit reached."), ModelError, "used up", 1),
        (Failure(429, "No more.", "insufficient_quota", SOON), ModelError, "used up", 6),
        (Failure(429, headers={"Retry-After": 86400}), ModelError, r"wait of 86,\d00 s|wait of 86,3", 1),
        (Failure(400, "Over the limit.", "context_length_exceeded"), PromptTooLong, "too long", 1),
    ],
    ids=["key", "echo", "limit", "quota", "wait", "long"],
)
def test_lasting_trouble(serve, failure, kind, reason, calls):
    backend, seen = serve(failure)
    with pytest.raises(ModelError, match=reason) as raised:
        ask(backend)
    assert (type(raised.value), len(seen)) == (kind, calls)
    assert str(raised.value).isprintable() and "dummy" not in str(raised.value)


def test_retries_are_aloud_and_bounded(serve, caplog, monkeypatch):
    monkeypatch.setattr(opencode, "WAITS", (1,))
    down = Failure(503, "Down for repairs", headers=SOON)
    backend, _ = serve(Raw("<html>Sign in</html>"), "ok", down)
    assert ask(backend).text == "ok"
    assert "retry 1 in 0 s after no readable reply" in caplog.text
    with pytest.raises(ModelError, match="failed 2 times in a row: Down for repairs"):
        ask(backend)
    assert "retry 1 in 0 s after Down for repairs" in caplog.text and len(caplog.messages) == 2


def test_a_wrong_login_or_address(serve):
    for change in ({"OPENCODE_SERVER_PASSWORD": "dummy"}, {"OPENCODE_SERVER_USERNAME": "dummy"}):
        with pytest.raises(ModelError, match="refuses the login") as raised:
            ask(serve("ok", **change)[0])
        assert "dummy" not in str(raised.value)
    with socket.socket() as deaf, pytest.raises(ModelError, match=r"Cannot use `opencode serve`.*Connect"):
        deaf.bind(("127.0.0.1", 0))
        ask(serve("ok", **{URL: f"http://127.0.0.1:{deaf.getsockname()[1]}"})[0])


@pytest.mark.parametrize("variables", [{}, {URL: "localhost:4096"}, {URL: "http://me:dummy@localhost"}])
def test_no_usable_address(variables):
    with pytest.raises(InputError, match="run `opencode serve") as raised:
        OpenCode(ModelName.parse("opencode:m"), None, variables)
    assert "dummy" not in str(raised.value)


def test_cancelling_early_or_late_leaves_nothing(serve):
    backend, seen = serve("ok", latency=3600)

    async def main():
        early, late = (asyncio.create_task(backend.complete(PLAIN)) for _ in range(2))
        await asyncio.sleep(0)
        early.cancel()
        while not seen and not late.done():
            await asyncio.sleep(0.01)
        late.cancel()
        await asyncio.wait([early, late])
        await backend.close()
        return early.cancelled(), late.cancelled(), len(seen)

    assert asyncio.run(main()) == (True, True, 1)


def search_through(variables, monkeypatch, steps):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    experiment = Experiment(
        kaggle_folder(),
        goal="Predict the price",
        eval="RMSE",
        quiet=True,
        generate_report=False,
        agent={
            "code": {"model": "opencode:mock/m:high"},
            "portfolio": False,
            "k_fold_validation": 2,
            "search": {"code_ahead": 0},
        },
    )
    experiment.run(steps)
    return experiment.journal


def test_a_whole_search(serve, running, monkeypatch):
    _, seen = serve(Truncated("import pan"), reply(script()))
    journal = search_through(running[1], monkeypatch, steps=2)
    assert [node.status for node in nodes(journal)] == ["buggy", "ok"]
    assert "cut off" in nodes(journal)[0].error and len(seen) == 2
    assert journal.usage.cost == pytest.approx(len(seen) * 0.00328)
