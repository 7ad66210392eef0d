"""tree_plot.html in a real browser."""

import itertools
import shutil

import pytest
from support import need

from aide_tree.tree import Score
from aide_tree.views import write_views


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a run's page, and fails the test on any console message, error, dialog or other request."""
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda sent: sent.url.endswith("/tree_plot.html") or trouble.append(sent))

    def visit(run):
        write_views(run.kept(), report=True)
        page.goto((run.folder / "tree_plot.html").as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []


def shape(page, id):
    return page.locator(f'.node[data-id="{id}"] .shape')


def style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


@pytest.fixture
def small(new_run):
    run = new_run()
    run.add(0.5)
    run.add(None, error="no such column", output="Traceback")
    run.add(0.3, "1", plan="add features")
    run.add(None, "1", status="pruned", error="behind")
    run.add(0.4, "3", "1")
    return run.end_with_ensemble()


def test_the_best_node_is_shown_first(visit, small):
    page = visit(small)
    header, panel = page.text_content("header"), page.text_content("#panel")
    for part in ("each house", "5 folds", "0.30000", "95% interval", "0.11000", "0.12500", "$0.0625"):
        assert part in header
    for part in ("Node 3", "add features", "0.2 better", "beyond noise", "fold 5", "75%", "3,900 tokens"):
        assert part in panel
    assert page.text_content(".code") == small.journal.tree.best.code
    assert page.locator(".code .keyword").first.text_content() == "import"
    assert "unverified" not in header + panel


def test_status_has_a_shape_and_score_a_colour(visit, small):
    page = visit(small)
    assert len({shape(page, id).get_attribute("d") for id in "124"}) == 3
    assert len({style(shape(page, id), "fill") for id in "135"}) == 3
    edges = {kind: page.get_attribute(f"#tree .edge.{kind}", "d") for kind in ("first", "second", "winning")}
    assert {kind: path.count("M") for kind, path in edges.items()} == {"first": 3, "second": 1, "winning": 1}


def test_mouse_and_keyboard_select_nodes(visit, small):
    page = visit(small)
    page.click('.node[data-id="2"] .id')
    page.click("#panel >> text=Output")
    assert (page.text_content(".error"), page.text_content(".output")) == ("no such column", "Traceback")
    page.focus("#tree")
    for key, id in [("ArrowLeft", 1), ("ArrowDown", 3), ("ArrowRight", 4), ("ArrowUp", 1), ("b", 3)]:
        page.keyboard.press(key)
        assert page.text_content("h2") == f"Node {id}"


def test_pan_zoom_fit_and_theme(visit, small):
    page = visit(small)
    label = page.locator('.node[data-id="1"] .id')
    start = label.bounding_box()
    x, y = start["x"] + start["width"] / 2, start["y"] + start["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 50, y + 20, steps=3)
    page.mouse.up()
    assert label.bounding_box()["x"] == pytest.approx(start["x"] + 50, abs=1)
    assert page.text_content("h2") == "Node 3"  # A drag is not a click.
    page.dispatch_event("#tree", "wheel", {"deltaY": -200})
    assert label.bounding_box()["width"] > 1.3 * start["width"]
    page.click("#fit")
    assert label.bounding_box() == pytest.approx(start, abs=1)
    light = style(page.locator("body"), "backgroundColor")
    page.click("#theme")
    dark = style(page.locator("body"), "backgroundColor")
    page.emulate_media(color_scheme="dark")
    page.reload()
    assert style(page.locator("body"), "backgroundColor") == dark != light


def test_no_two_of_500_nodes_overlap(visit, new_run):
    places = visit(new_run().grow(500)).eval_on_selector_all(
        ".node", "nodes => nodes.map(node => node.transform.baseVal[0].matrix).map(m => [m.f, m.e])"
    )
    assert len(places) == 500
    assert all(a[0] != b[0] or b[1] - a[1] > 60 for a, b in itertools.pairwise(sorted(places)))


def test_a_chain_10000_deep(visit, new_run):
    page = visit(new_run().chain(10_000))
    page.keyboard.press("ArrowUp")
    assert page.text_content("h2") == "Node 9999"
    assert 0 < shape(page, 9999).bounding_box()["y"] < 800


def test_html_is_shown_as_text(visit, nasty_run):
    page = visit(nasty_run)
    tag = "</script><img src=x onerror=alert(1)><!--"
    for selector in ("h1", ".about", ".doubt", ".notes", "#panel .prose", ".parts", ".code"):
        assert tag in page.text_content(selector)
    page.click("#panel >> text=Output")
    assert tag in page.text_content(".output")
    assert page.locator("img").count() == 0
    assert "unverified" in page.text_content("#panel .figures")


@pytest.mark.parametrize("scores", [[], [None, None], [0.0, 0.0, 0.0], [1.7e308, -1.7e308, 5e-324]])
def test_odd_scores_or_none(visit, new_run, scores):
    run = new_run()
    for value in scores:
        run.add(value, score=None if value is None else Score(value, [value] * 3))
    page = visit(run)
    assert page.locator(".node").count() == len(scores)
    assert "NaN" not in page.inner_html("main")
    assert ("No node has finished" in page.text_content("#panel")) == (not scores)
