"""Setting runs side by side: who is ranked with whom, the table, and the page in a real browser."""

import csv
import io
import itertools
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import need

from aide_tree.grid import compare
from aide_tree.tree import Score
from aide_tree.views import write_views
from aide_tree.views.comparison_page import band, curve


@pytest.fixture
def add(new_run):
    """Stores a run with these scores in logs/, where None is a buggy node."""
    numbers = itertools.count()

    def add(policy, seed, *values, sealed=None, reason="steps", settings=(), name="run", **task):
        run = new_run(f"logs/{next(numbers)}-{name}", **{"fingerprint": f"folds {seed}", **task})
        config = {"data_dir": "/houses", "seed": seed, "agent.code.model": "m", "agent.search.policy": policy}
        run.journal.start(run.journal.task, config | dict(settings))
        for at, value in enumerate(values, 1):
            run.add(value, finished=10.0 * at)
        write_views(run.end(reason, sealed=sealed and Score(sealed)).kept(), report=False)
        return run.journal

    return add


def boards():
    return compare("logs", "out", quiet=True).boards


def table():
    return compare("logs", quiet=True).to_dataframe()


def test_a_row_has_the_figures_of_its_run(add):
    add("greedy", 4, 0.5, None, 0.3, None, 0.4, sealed=0.35)
    row = table().iloc[0]
    assert row[:4].tolist() == ["houses", "m", "greedy", 4]
    assert row[["final", "sealed", "bug_rate", "steps", "wasted_steps"]].tolist() == [0.3, 0.35, 0.4, 5, 2]
    assert (row.cost, row.wasted_cost) == pytest.approx((0.0625, 0.025))


@pytest.mark.parametrize(
    "other",
    [
        {"fingerprint": "other folds"},
        {"unverified": "The sandbox was off."},
        {"metric": "mae"},
        {"seed": 1, "metric": "mae"},
        {"seed": 1, "settings": {"data_dir": "/elsewhere/houses"}},
        {"seed": 1, "settings": {"task.target": "rent"}},
        {"seed": 1, "settings": {"agent.k_fold_validation": 2}},
    ],
)
def test_runs_that_were_scored_differently_stay_apart(add, other):
    add("a", 0, 0.5)
    add("b", other.pop("seed", 0), 0.1, **other)
    assert table()[["group", "rank"]].values.tolist() == [[1, 1], [2, 1]]


def test_runs_without_a_fingerprint_stay_apart(add):
    for policy in "ab":
        add(policy, 0, 0.5, fingerprint="")
    assert len(boards()) == 2


def test_a_copy_of_the_data_is_the_same_task(add):
    for seed in (1, 0):
        add("a", seed, 0.5, maximize=True)
        add("b", seed, 0.6, maximize=True, settings={"data_dir": "/copy"})
    [board] = boards()
    assert [(one.policy, len(one.runs)) for one in board.contenders] == [("b", 2), ("a", 2)]


def test_contenders_are_ordered_over_the_seeds_that_all_have(add):
    add("a", 0, 0.5), add("b", 0, 0.6), add("b", 1, 0.01), add("a", 1, 0.001, reason="interrupted")
    [board] = boards()
    assert (board.seeds, [one.policy for one in board.contenders]) == ([0], ["a", "b"])
    assert table()["rank"].fillna(0).tolist() == [1, 0, 2, 1]
    add("c", 2, 0.1)
    assert boards()[0].verdict.startswith("Not ranked")


def test_other_settings_make_another_contender_and_a_repeat_is_no_seed(add):
    add("a", 0, 0.5, settings={"exp_name": "x", "agent.time_limit": 99, "agent.steps": 20})
    add("a", 1, 0.5, settings={"agent.steps": 50})
    add("a", 0, 0.4, settings={"agent.steps": 20})
    [board] = boards()
    assert sorted(len(one.runs) for one in board.contenders) == [1, 1]
    assert "agent.steps=50" in {one.variant for one in board.contenders}
    assert table().query("problem != ''").final.tolist() == [0.5]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ([0.1, 0.31, 0.5], [0.2, 0.4, 0.61], "Winner: m / a"),
        ([0.1, 0.31], [0.2, 0.4], "No winner: it takes 3 seeds"),
        ([0.1, 0.45, 0.5], [0.2, 0.4, 0.61], "No winner: m / a is not clearly ahead"),
        ([0.1, 0.1, 0.1], [0.2, 0.2, 0.2], "No winner: m / a is not clearly ahead"),
        ([0.1, 0.31, 0.5, None], [0.2, 0.4, 0.61, 0.3], "No winner: m / a leads"),
    ],
)
def test_a_winner_needs_the_support_of_the_seeds(add, first, second, verdict):
    for seed, (a, b) in enumerate(zip(first, second, strict=True)):
        add("b", seed, b), add("a", seed, a)
    assert boards()[0].verdict.startswith(verdict)


def test_sealed_rows_decide_when_every_run_has_them(add):
    add("overfit", 0, 0.1, sealed=0.9), add("sound", 0, 0.2, sealed=0.3)
    assert table()["rank"].tolist() == [2, 1]
    add("unsealed", 0, 0.3)
    assert table()["rank"].tolist() == [1, 2, 3]


def test_a_band_starts_when_every_seed_has_a_score(add):
    one, other = add("a", 0, 4, 5, 2), add("a", 1, None, 6, 7, 1, 3)
    assert curve(one, "Seconds") == [(10, 4), (30, 2), (30, 2)]
    assert curve(one, "Dollars")[1] == pytest.approx((0.0375, 2))
    assert band([curve(one, "Step"), curve(other, "Step")]) == [
        (2, 4, 5, 6),
        (3, 2, 4, 6),
        (4, 1, 1.5, 2),
        (5, 1, 1.5, 2),
    ]


def test_names_are_whole_on_a_narrow_terminal(add, capsys, monkeypatch):
    model = "openrouter:some-maker/a-very-long-model-name-instruct"
    add("adaptive", 12345, 0.5, settings={"agent.code.model": model})
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    compare("logs")
    lines = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).splitlines()
    assert ["houses", model, "adaptive", "12345"] in [line.split() for line in lines]
    assert max(map(len, lines)) <= 80 and any("0.50000" in line for line in lines)


def test_text_stays_text_in_the_terminal_and_the_table(add, nasty, capsys):
    add(nasty, 0, -0.5, metric=nasty, settings={"agent.code.model": "@model"})
    compare("logs", "out")
    out = capsys.readouterr().out
    assert "[red]x[/blink] :smile:" in out and "\x1b" not in out
    [row] = csv.DictReader(io.StringIO(Path("out/comparison.tsv").read_text()), delimiter="\t")
    assert (row["policy"][:5], row["model"], row["final"]) == ("'=1+1", "'@model", "-0.5")


@pytest.fixture
def visit():
    """Opens the page, and fails the test on any console message, error, dialog or other request."""
    need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, trouble = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda sent: re.match(r"file:.*\.html$", sent.url) or trouble.append(sent))

        def visit(path):
            page.goto(Path(path).absolute().as_uri())
            return page

        yield visit
    assert trouble == []


def test_the_page_draws_bands_and_links_to_trees_after_a_move(add, visit, nasty):
    for seed in range(3):
        add("a", seed, 900, 0.5, 0.4 - seed / 50, *[0.6] * 9, name="#1 100%?")
        add("b", seed, None, 0.6, 0.5 + seed / 50)
    add(nasty, 0, 0.5, metric=nasty, unverified=nasty, validation=nasty, settings={"goal": nasty})
    add(nasty, 0, 0.5, metric=nasty, unverified=nasty, reason=nasty)
    boards()
    Path("moved").mkdir()
    for name in ("logs", "out"):
        Path(name).rename(f"moved/{name}")
    page = visit("moved/out/comparison.html")
    first, second = page.locator("section").all()
    assert first.locator(".chart .name").all_text_contents() == ["Step", "Seconds", "Dollars"]
    assert "3 seeds (0, 1, 2)" in first.text_content() and "nverified" not in first.text_content()
    assert "<img src=x onerror=alert(1)>" in second.locator(".doubt").text_content()
    assert page.locator("img").count() == 0

    better, worse = (first.locator(f'g[data-contender="{at}"]').first for at in (0, 1))
    assert better.locator(".marker").bounding_box()["y"] > worse.locator(".marker").bounding_box()["y"] + 50
    first.locator(".standings tr").nth(1).hover()
    assert "faded" in worse.get_attribute("class") and "faded" not in better.get_attribute("class")

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.click("#theme")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    first.get_by_text("Tree").first.click()
    page.wait_for_url("**/moved/logs/0-*/tree_plot.html")
    assert "each house" in page.title()
