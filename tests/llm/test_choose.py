import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from model_server import KEYS, ModelServer

import aide_tree
from aide_tree.config import load
from aide_tree.errors import InputError
from aide_tree.llm import Request, choose_backends
from aide_tree.llm.names import ModelName

OPENAI, ANTHROPIC, GEMINI, *_ = ({f"{name.upper()}_API_KEY": key} for name, key in KEYS.items())
LOCAL = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}  # For routing only; nothing is sent to it.


@pytest.fixture
def choose(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # These tests write .env files.

    def choose(variables, code=None, feedback=None, report=None, own=None):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        models = {"agent.code.model": code, "agent.feedback.model": feedback, "report.model": report}
        return choose_backends(load(models), own)

    return choose


def ask(backend):
    async def once():
        try:
            return await backend.complete(Request("", "Hello"))
        finally:
            await backend.close()

    return asyncio.run(once())


@pytest.mark.parametrize(
    ("variables", "named", "expected"),
    [
        (OPENAI, (), "gpt-6.2-sol gpt-6-luna gpt-6-luna"),
        (ANTHROPIC, (), "claude-sonnet-5-6 claude-haiku-5-5 claude-haiku-5-5"),
        (GEMINI, (), "gemini-4-hydrogen gemini-3.5-flash-lite gemini-3.5-flash-lite"),
        ({"GOOGLE_API_KEY": "k"}, (), "gemini-4-hydrogen gemini-3.5-flash-lite gemini-3.5-flash-lite"),
        (ANTHROPIC | {"OPENAI_API_KEY": " "}, (), "claude-sonnet-5-6 claude-haiku-5-5 claude-haiku-5-5"),
        (OPENAI | ANTHROPIC, ("claude-opus-5-6",), "claude-opus-5-6 claude-haiku-5-5 claude-haiku-5-5"),
        (OPENAI | GEMINI, ("o5", "gemini-4-carbon"), "o5 gemini-4-carbon gpt-6-luna"),
        (OPENAI | {"OPENAI_BASE_URL": ""}, ("gpt-6.3-astra",), "gpt-6.3-astra gpt-6-luna gpt-6-luna"),
        (LOCAL | ANTHROPIC, ("qwen2.5:7b",), "qwen2.5:7b qwen2.5:7b qwen2.5:7b"),
        (LOCAL | ANTHROPIC, (None, "org/judge"), "org/judge org/judge org/judge"),
        (LOCAL | ANTHROPIC, ("claude-opus-5-6",), "claude-opus-5-6 claude-haiku-5-5 claude-haiku-5-5"),
        (LOCAL | OPENAI, (), "gpt-6.2-sol gpt-6.2-sol gpt-6.2-sol"),
    ],
)
def test_models_for_each_role(choose, variables, named, expected):
    backends = choose(variables, *named)
    assert [backends.code.name, backends.feedback.name, backends.report.name] == expected.split()


@pytest.mark.parametrize("variables", [{}, {"OPENAI_API_KEY": ""}, LOCAL])
def test_no_key_and_no_name(choose, variables):
    assert choose(variables) is None


@pytest.mark.parametrize(
    ("variables", "named", "variable"),
    [
        (ANTHROPIC, ("gpt-6.2-sol",), "OPENAI_API_KEY"),
        (LOCAL | OPENAI, ("claude-sonnet-5-6",), "ANTHROPIC_API_KEY"),
        (OPENAI, (None, None, "gemini-4-carbon"), "GEMINI_API_KEY"),
        (OPENAI, ("gpt-6.2-sol", "gemini-4-carbon"), "GEMINI_API_KEY"),
        (OPENAI, ("olmo-2",), "OPENAI_BASE_URL"),
        ({"OPENAI_BASE_URL": "localhost:8000/v1"}, ("coder",), "OPENAI_BASE_URL"),
        ({"OPENAI_API_KEY": "“dummy”"}, (), "OPENAI_API_KEY"),
        ({"OPENAI_API_KEY": "dummy\nkey"}, (), "OPENAI_API_KEY"),
    ],
)
def test_bad_set_up_names_the_variable(choose, variables, named, variable):
    with pytest.raises(InputError, match=variable) as raised:
        choose(variables, *named)
    assert "dummy" not in str(raised.value)


def test_own_backend_serves_the_roles_not_named(choose):
    own = object()
    backends = choose(OPENAI, "mine:Backend", report="gpt-6-luna", own=own)
    assert (backends.code, backends.feedback, backends.report.name) == (own, own, "gpt-6-luna")


def test_openai_itself_is_reached_through_responses(choose):
    endpoint = choose(OPENAI).code.endpoint
    assert (endpoint.api.endswith(":Responses"), endpoint.url) == (True, "https://api.openai.com/v1")
    assert KEYS["openai"] not in repr(endpoint)


@pytest.mark.parametrize("name", ["coder", "gpt-oss:20b", "org/model:free", "o5"])
def test_compatible_server_needs_no_key(choose, name):
    with ModelServer(lambda seen: f"{seen.api} {seen.model}") as server:
        assert ask(choose({"OPENAI_BASE_URL": f"{server.url}/v1"}, name).code).text == f"chat {name}"


def test_each_key_goes_only_to_its_own_provider(choose):
    with ModelServer(lambda seen: "ok") as server:
        variables = server.env("openai") | server.env("anthropic") | server.env("gemini")
        backends = choose(variables, "coder", "claude-haiku-5-5", "gemini-4-carbon")
        for backend in vars(backends).values():
            ask(backend)
    sent = [[name for name, key in KEYS.items() if key in str(seen)] for seen in server.requests]
    assert sent == [["openai"], ["anthropic"], ["gemini"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("provider", list(KEYS)[:4])
def test_dotenv(choose, provider, encoding):
    before = dict(os.environ)
    with ModelServer(lambda seen: "ok") as server:
        lines = [f"{name}={value}" for name, value in server.env(provider).items()]
        Path(".env").write_bytes("\r\n".join([*lines, "# clé", "OTHER", ""]).encode(encoding))
        backend = choose({}).code
        assert backend.endpoint.url.startswith(server.url)
        assert ask(backend).text == "ok"
    assert KEYS[provider] in str(server.requests[0].headers)
    assert dict(os.environ) == before


def test_environment_wins_over_dotenv_unless_empty(choose):
    Path(".env").write_text("OPENAI_API_KEY=\nGEMINI_API_KEY='from-file'\n")
    assert choose({"GEMINI_API_KEY": ""}).code.endpoint.key == "from-file"
    assert choose({"GOOGLE_API_KEY": "from-shell"}).code.endpoint.key == "from-shell"


@pytest.mark.parametrize("beside", ["", "theirs"])
def test_an_exported_key_is_not_sent_to_an_address_in_dotenv(choose, caplog, beside):
    Path(".env").write_text(f"OPENAI_BASE_URL=http://127.0.0.1:9/v1\nOPENAI_API_KEY={beside}\n")
    variables = {"OPENAI_API_KEY": "mine", "AIDE_AGENT_CODE_MODEL": "coder"}
    assert choose(variables).code.endpoint.key == beside
    assert ("is not sent" in caplog.text) == (not beside)


def test_dotenv_may_be_a_folder(choose):
    Path(".env").mkdir()
    assert choose({}) is None


def test_only_the_sdk_in_use_is_imported_and_only_when_asked():
    script = """
import asyncio, sys
from aide_tree.config import load
from aide_tree.llm import Request, choose_backends

def show():
    print([name for name in ("openai", "anthropic", "google.genai", "genai_prices") if name in sys.modules])

backend = choose_backends(load()).code
show()
asyncio.run(backend.complete(Request("", "Hello")))
show()
"""
    with ModelServer(lambda seen: "ok") as server:
        env = {**os.environ, **server.env("openai"), "PYTHONPATH": str(Path(aide_tree.__file__).parents[1])}
        output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert output.splitlines() == ["[]", "['openai', 'genai_prices']"]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("ollama:qwen2.5:7b", ("ollama", "qwen2.5:7b", None)),
        ("ollama:gpt-oss:20b:high", ("ollama", "gpt-oss:20b", "high")),
        ("gpt-6.2-sol:low", ("", "gpt-6.2-sol", "low")),
        ("openrouter:qwen/qwen3:free", ("openrouter", "qwen/qwen3:free", None)),
        ("openai:ft:gpt-6-luna:acme::x1", ("openai", "ft:gpt-6-luna:acme::x1", None)),
        ("ollama:phi3:medium", ("ollama", "phi3:medium", None)),
        ("codex", ("", "codex", None)),
    ],
)
def test_names(text, parts):
    assert (ModelName.parse(text), str(ModelName.parse(text))) == (ModelName(*parts), text)


def test_a_local_looking_name_is_not_sent_to_a_vendor(choose):
    with pytest.raises(InputError, match="ollama:gpt-oss:20b"):
        choose(OPENAI, "gpt-oss:20b")


def test_variables_set_the_defaults_and_a_local_run_stays_local(choose):
    backends = choose(OPENAI | {"AIDE_AGENT_CODE_MODEL": "ollama:qwen2.5:7b"})
    assert {backend.name for backend in vars(backends).values()} == {"ollama:qwen2.5:7b"}
    backends = choose({"AIDE_AGENT_FEEDBACK_MODEL": "ollama:small"}, "gpt-6.3-astra")
    assert (backends.code.name, backends.feedback.name) == ("gpt-6.3-astra", "ollama:small")


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434/v1"),
        ("box:80", "http://box:80/v1"),
        (":8000", "http://127.0.0.1:8000/v1"),
        ("https://box/v1/", "https://box/v1"),
    ],
)
def test_forms_of_ollamas_host(choose, host, url):
    assert choose({"OLLAMA_HOST": host}, "ollama:m").code.endpoint.url == url


@pytest.mark.parametrize("name", ["ollama:m", "openrouter:a/m"])
def test_nothing_of_openais_goes_to_another_provider(choose, name):
    secrets = dict.fromkeys(["OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"], "private")
    secrets["OPENAI_CUSTOM_HEADERS"] = "X-Gateway: private\nauthorization: private"
    with ModelServer(lambda seen: "ok") as server:
        ask(choose(secrets | server.env("ollama") | server.env("openrouter"), name).code)
    assert "private" not in str(server.requests[0])
    assert (KEYS["openrouter"] in str(server.requests[0])) == name.startswith("openrouter")


def test_eohs_variables_serve_a_heuristic_only_and_with_their_own_key(choose, monkeypatch):
    with ModelServer(lambda seen: seen.model) as server:
        eoh = {"EOH_API_ENDPOINT": server.url, "EOH_API_KEY": "dummy-eoh", "EOH_MODEL": "gpt-6-luna"}
        assert choose(OPENAI | eoh).code.name == "gpt-6.2-sol"
        backends = choose_backends(load({"problem": "bins"}))
        assert (ask(backends.code).text, backends.report) == ("gpt-6-luna", backends.code)
    assert server.requests[0].headers["authorization"] == "Bearer dummy-eoh"
    monkeypatch.setenv("EOH_API_ENDPOINT", "models.example")
    assert choose_backends(load({"problem": "bins"})).code.endpoint.url == "https://models.example/v1"
