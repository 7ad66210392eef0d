"""`aide ui` as a real process, clicked through in a real browser."""

import os
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from model_server import KEYS, ModelServer
from playwright.sync_api import expect, sync_playwright
from support import AIDE, houses, kaggle_folder, need, reply, script, wait_until

from aide_tree.tree import Journal

expect.set_options(timeout=90_000)
QUICK = ["agent.k_fold_validation=2", "agent.steps=2", "agent.ensemble=false"]
MARKUP = "![x](http://127.0.0.1:9/x.png) <img src=x> **bold** :red[y] $z$"


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium") and find_spec("streamlit"), "Chromium and Streamlit")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def served(*settings, env=None):
    command, env = [*AIDE, "ui", "--port", "0", *settings], os.environ | (env or {})
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as ui:
        try:
            ui.address = ui.stdout.readline().split()[1]
            yield ui
        finally:
            ui.terminate()
        assert ui.stdout.read().splitlines()[1:] == []


@contextmanager
def visit(browser, ui):
    """Fails the test on any console error, exception in the app, or request to another server."""
    page, trouble, own = browser.new_page(viewport={"width": 1400, "height": 950}), [], urlsplit(ui.address)
    page.set_default_timeout(90_000)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda sent: own.netloc in sent.url or trouble.append(sent.url))
    page.goto(ui.address)
    yield page
    assert page.is_closed() or page.get_by_test_id("stException").count() == 0
    page.close()
    assert trouble == [], trouble


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def type_in(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).blur()


def pick(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()


def expect_state(page, state):
    expect(page.get_by_role("combobox", name="Runs")).to_have_value(f"{the_run().name} ({state})")


def expect_nodes(page, count):
    expect(page.frame_locator("iframe").locator("#figures")).to_contain_text(f"{count} working")


def the_run():
    wait_until(lambda: list(Path("logs").glob("0-*/journal.jsonl")))
    return next(Path("logs").glob("0-*"))


def test_a_whole_run_of_the_example_with_no_key_though_keys_are_set(browser):
    with ModelServer(lambda seen: "") as server:
        Path(".env").write_text("".join(f"{name}={value}\n" for name, value in server.env("gemini").items()))
        with served(*QUICK, env=server.env("openai")) as ui, visit(browser, ui) as page:
            pick(page, "Model", "No key")
            expect(page.get_by_text("nothing leaves this machine")).to_be_visible()
            page.get_by_role("button", name="Run", exact=True).dblclick(delay=50)
            expect(page.get_by_role("button", name="Stop")).to_be_enabled()
            page.reload()
            expect_state(page, "done")
            journal = Journal.read(the_run())
            assert (journal.task.metric, len(journal.tree.nodes), server.requests) == ("rmsle", 2, [])
            assert len(list(Path("logs").glob("*-*"))) == 1
            expect_nodes(page, 2)
            press(page, "Log", "tab")
            expect(page.get_by_text("No API key is in use")).to_be_visible()
            press(page, "Best code", "tab")
            expect(page.get_by_role("tabpanel", name="Best code")).to_contain_text("import pandas as pd")
            press(page, "Downloads", "tab")
            for name in ("best_solution.py", "submission.csv", "report.md", "tree_plot.html"):
                with page.expect_download() as download:
                    press(page, name)
                assert download.value.path().read_bytes() == (the_run() / name).read_bytes()


def test_an_upload_and_a_pasted_key_through_stop_and_resume(browser):
    replies, key = threading.Semaphore(2), "pasted-" + "dummy-7c1f"

    def respond(seen):
        replies.acquire(timeout=200)
        code = script(f"{990 + len(server.requests)} * test['size']", "import os; print(os.environ)")
        return reply(code, MARKUP)

    alone = [
        "agent.portfolio=false",
        "generate_report=false",
        "agent.search.code_ahead=0",
        "task.target=price",
    ]
    with ModelServer(respond) as server:
        env = server.env("anthropic") | server.env("openai")
        with served(*QUICK, *alone, "agent.steps=4", env=env) as ui, visit(browser, ui) as page:
            page.get_by_text("Upload", exact=True).click()
            tables = {"../../../train.csv": houses(), "..\\test.csv": houses(30, 1).drop(columns="price")}
            page.locator("input[type=file]").set_input_files(
                [
                    {"name": name, "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()}
                    for name, table in tables.items()
                ]
            )
            type_in(page, "Goal", f"Predict the price {MARKUP}")
            type_in(page, "Metric", "RMSE")
            pick(page, "Model", "Anthropic")
            type_in(page, "Anthropic key", key)
            press(page, "Run")

            tree = page.frame_locator("iframe")
            expect_nodes(page, 2)
            page.frames[1].evaluate("location.hash = 'node=1'")
            expect(tree.locator("#panel h2")).to_contain_text("Node 1")
            replies.release()
            expect_nodes(page, 3)
            expect(tree.locator("#panel h2")).to_contain_text("Node 1")  # Though node 3 is the best.
            children = psutil.Process(ui.pid).children()
            assert [key in str(child.cmdline()) for child in children] == [False]
            assert key not in page.url + str(psutil.Process(ui.pid).environ())

            press(page, "Stop")
            expect_state(page, "stopped")
            assert Journal.read(the_run()).ending.stop.reason == "interrupted"
            press(page, "Resume with a model")
            expect(tree.locator("#status")).to_contain_text("Live")
            replies.release(10)
            expect_state(page, "done")
            expect_nodes(page, 4)
            press(page, "Log", "tab")
            expect(page.get_by_role("tabpanel", name="Log")).to_contain_text(MARKUP)
    assert {(seen.api, key in str(seen.headers)) for seen in server.requests} == {("anthropic", True)}
    kept = Path(Journal.read(the_run()).config["data_dir"])
    assert (kept.parent.name, sorted(path.name for path in kept.iterdir())) == (
        ".ui",
        ["test.csv", "train.csv"],
    )
    assert [path for path in Path().rglob("*") if path.is_file() and key.encode() in path.read_bytes()] == []


def test_bad_input_is_one_line_of_text_and_closing_stops_a_run(browser):
    kaggle_folder()
    with ModelServer(lambda seen: "", latency=200) as server:
        settings = [*QUICK, "data_dir=data", "goal=Predict the price", "eval=RMSE", "log_dir=logs"]
        with served(*settings, env=server.env("openai")) as ui, visit(browser, ui) as page:
            type_in(page, "Path on this machine", MARKUP)
            press(page, "Run")
            expect(page.get_by_text(f"there is no file or folder '{MARKUP}'")).to_be_visible()
            type_in(page, "Path on this machine", "data")
            type_in(page, "Model name", "claude-x")
            press(page, "Run")
            expect(page.get_by_text("'claude-x' needs a key: set ANTHROPIC_API_KEY")).to_be_visible()
            type_in(page, "Model name", "")
            press(page, "Run")
            expect_state(page, "live")
            wait_until(lambda: server.requests)
            page.close()
            ui.send_signal(signal.SIGHUP)
            assert ui.wait() == 130
    assert server.requests[0].headers["authorization"] == f"Bearer {KEYS['openai']}"
    assert Journal.read(the_run()).ending.stop.reason == "interrupted"

    name = the_run().rename("logs/0-![x](x.png) *a* #?").name
    with served() as ui, visit(browser, ui) as page:
        pick(page, "Runs", f"{name} (stopped)")
        expect(page.get_by_text("The run was interrupted.")).to_be_visible()
        expect(page.frame_locator("iframe").locator("h1")).to_contain_text("Predict the price")


def test_only_its_user_gets_in_whatever_streamlit_is_told(browser):
    Path(".streamlit").mkdir()
    Path(".streamlit/config.toml").write_text(
        '[server]\naddress = "0.0.0.0"\nenableCORS = false\n[browser]\ngatherUsageStats = true\n'
        '[client]\ntoolbarMode = "developer"\n[theme]\nfont = "X:http://127.0.0.1:9/font.css"\n'
    )
    with served(env={"STREAMLIT_SERVER_BASE_URL_PATH": "elsewhere"}) as ui:
        own = urlsplit(ui.address)
        with visit(browser, ui) as page:
            expect(page.get_by_role("button", name="Run", exact=True)).to_be_visible()
            assert page.get_by_text("Deploy").count() == 0
            assert "token" not in page.url
        sockets = psutil.Process(ui.pid).net_connections()
        assert {one.laddr for one in sockets} == {("127.0.0.1", own.port)}

        def statuses(**headers):
            upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
            upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="
            for path, more in (("/", {}), ("/_stcore/stream", upgrade)):
                connection = HTTPConnection(own.netloc)
                connection.request("GET", path, headers=headers | more)
                yield connection.getresponse().status
                connection.close()

        cookie, rebound = f"aide-{own.port}={own.query.partition('=')[2]}", f"other.test:{own.port}"
        assert list(statuses(Cookie=cookie, Origin=f"http://{own.netloc}")) == [200, 101]
        for headers in (
            {},
            {"Cookie": cookie + "x"},
            {"Cookie": cookie, "Origin": "http://other.test"},
            {"Cookie": cookie, "Origin": "http://127.0.0.1:9"},
            {"Cookie": cookie, "Origin": "null"},
            {"Cookie": cookie, "Origin": f"http://{rebound}", "Host": rebound},
        ):
            assert list(statuses(**headers)) == [403, 403], headers
