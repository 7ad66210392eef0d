import asyncio

import pytest
from model_server import Failure, ModelServer, Truncated, in_turn

from aide_tree.config import load
from aide_tree.llm import Model, Request, choose_backends
from aide_tree.tree import Journal, TaskInfo

REQUEST = Request("System", "User", {"type": "object"})


@pytest.fixture
def run(monkeypatch):
    """Runs `job(model)` against a server with these answers. Gives its result and the number of calls."""

    def run(job, journal, *answers):
        async def main():
            backend = choose_backends(load()).code
            try:
                return await job(Model(backend, journal))
            finally:
                await backend.close()

        with ModelServer(in_turn(*answers)) as server:
            for name, value in server.env("openai").items():
                monkeypatch.setenv(name, value)
            return asyncio.run(main()), len(server.requests)

    return run


def test_resumed_run_pays_only_for_new_replies(run, tmp_path):
    def asking(*turns):
        async def job(model):
            return [(await model.ask(REQUEST, topic, turn)).text for topic, turn in turns]

        return job

    journal = Journal()
    journal.start(TaskInfo("goal", "rmse", maximize=False), {})
    journal.keep_in(tmp_path)
    assert run(asking(("a", 0), ("a", 1)), journal, "one", "two") == (["one", "two"], 2)

    resumed = Journal.read(tmp_path)
    again = asking(("a", 0), ("a", 1), ("a", 2), ("b", 0))
    assert run(again, resumed, "three", "four") == (["one", "two", "three", "four"], 2)
    assert resumed.usage.calls == 4


def test_json_answer(run):
    assert run(lambda model: model.ask_json(REQUEST, "task"), Journal(), 'So: {"a": 1}') == ({"a": 1}, 1)


@pytest.mark.parametrize(
    "answer",
    ["It looks fine.", "42", None, Truncated('{"a": {"b": 1}, "c'), Failure(401), Failure(413)],
    ids=str,
)
def test_unusable_json_answer_is_none_and_logged(run, caplog, answer):
    assert run(lambda model: model.ask_json(REQUEST, "task"), Journal(), answer) == (None, 1)
    assert [record.levelname for record in caplog.records if record.name == "aide"] == ["WARNING"]
