"""tree_plot.html in a real browser."""

import asyncio
import html
import itertools
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import need

from aide_tree.tree import Gain, Move, Score, Usage
from aide_tree.views import Folder, write_views
from aide_tree.views.page import NEWS
from aide_tree.views.page import page as page_text


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, tmp_path):
    """Fails the test on any console message, error, dialog or request for more than the run's own files."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.trouble, page.asked = [], []
    page.set_default_timeout(15_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: page.trouble.append(str(what)))
    page.on("request", lambda sent: page.asked.append(sent.url))
    yield page
    page.close()
    assert page.trouble == []
    assert all(url.startswith(tmp_path.as_uri()) for url in page.asked)


@pytest.fixture
def visit(page):
    def visit(run, link=""):
        write_views(run.kept(), report=False)
        page.goto((run.folder / "tree_plot.html").as_uri() + link)
        return page

    return visit


def drawn(page, view="tree"):
    """Where on the screen each node is, once the canvas has been painted."""
    return page.evaluate(
        """async (view) => {
          await new Promise((painted) => requestAnimationFrame(() => requestAnimationFrame(painted)));
          const { canvas, spots } = aide[view].sheet, { left, top } = canvas.getBoundingClientRect();
          return Object.fromEntries(spots.map(({ node, x, y }) => [node.id, [left + x, top + y]]));
        }""",
        view,
    )


def picture(page, id, view="chart", reach=6):
    """The pixels around a node."""
    x, y = drawn(page, view)[id]
    return page.screenshot(clip={"x": x - reach, "y": y - reach, "width": 2 * reach, "height": 2 * reach})


def chosen(page):
    return page.text_content("h2").removeprefix("Node ")


def listed(page):
    drawn(page)
    return page.eval_on_selector_all("#table [data-id]", "rows => rows.map(row => row.dataset.id).join('')")


def lines(page, kind=".line"):
    return page.locator(f"#listing {kind}").all_text_contents()


def background(page):
    return page.evaluate("getComputedStyle(document.body).backgroundColor")


FIRST = "".join(f"step_{n} = {n}\n" for n in range(30))
TRACEBACK = 'Traceback (most recent call last):\n  File "solution.py", line 1\nKeyError: 1'


@pytest.fixture
def small(new_run):
    run = new_run(baseline={"the mean": 0.55}, notes=["Rows were shuffled."])
    run.add(0.5, files={"solution.py": FIRST, "gone.txt": "old\n", "kept.txt": "kept\n"}, finished=1)
    run.add(None, error="no such column", output=f"Loading\n{TRACEBACK}\nafter", finished=2)
    files = {
        "solution.py": FIRST.replace("= 20", "= 0.25"),
        "kept.txt": "kept\n",
        "lib/new.py": "import os\n",
    }
    run.add(0.3, "1", plan="add features", files=files, finished=3)
    run.add(None, "1", status="pruned", error="behind", finished=4)
    run.add(0.4, "3", "1", finished=100)
    return run.end_with_ensemble()


@pytest.fixture
def small_page(visit, small):
    return visit(small)


def test_the_run_and_its_best_node_are_shown_first(small_page, small):
    header, panel = small_page.inner_text("header"), small_page.text_content("#about")
    for part in (
        "each house",
        "5 folds",
        "0.30000",
        "95% interval",
        "0.55000",
        "0.11000",
        "0.12500",
        "$0.0625",
    ):
        assert part in header
    for part in ("Node 3", "add features", "0.2 better", "beyond noise", "fold 5", "75%", "3,000 tokens in"):
        assert part in panel
    assert "$0.0125" in panel and small.journal.tree.best.sha[:12] in panel
    assert "3 working, 1 buggy, 1 pruned" in header and "unverified" not in header + panel
    assert small_page.locator(".code .keyword").all_text_contents() == ["import"]
    small_page.click("text=About this run")
    assert small_page.is_visible("text=Rows were shuffled.")
    assert len(small_page.asked) == 1


def test_status_has_a_shape_and_score_a_colour(small_page):
    assert len({picture(small_page, id) for id in "24"}) == 2
    assert len({picture(small_page, id, reach=1) for id in "135"}) == 3


def test_the_second_parent_is_drawn_and_the_path_to_the_best_stands_out(visit, new_run):
    def middle(name, *parents, scores=(0.5, 0.4, 0.3)):
        run = new_run(name)
        run.add(scores[0]), run.add(scores[1]), run.add(scores[2], *parents, operator="mix")
        page = visit(run.end())
        places = drawn(page)
        x, (top, bottom) = (places["1"][0] + places["3"][0]) / 2, (places["1"][1], places["2"][1])
        bands = ((top - 1, 2), (top + 8, bottom - top - 16))
        return [page.screenshot(clip={"x": x - 9, "y": y, "width": 18, "height": size}) for y, size in bands]

    one, two, losing = middle("a", "1"), middle("b", "1", "2"), middle("c", "1", scores=(0.5, 0.3, 0.4))
    assert one[1] != two[1] and one[1] == losing[1] and one[0] != losing[0]


def test_mouse_keyboard_and_links_choose_nodes(small_page):
    page = small_page
    page.mouse.click(*drawn(page)["2"])
    assert "no such column" in page.inner_text("#tip")
    page.keyboard.press("o")
    assert (page.text_content(".error"), page.text_content(".traceback")) == ("no such column", TRACEBACK)
    moves = [("ArrowUp", "1"), ("ArrowRight", "3"), ("ArrowDown", "4"), ("ArrowLeft", "1"), ("b", "3")]
    for key, id in [*moves, ("n", "4"), ("p", "3")]:
        page.keyboard.press(key)
        assert chosen(page) == id
    page.click(".family >> text=#5")
    assert page.url.endswith("#node=5")
    page.reload()
    assert chosen(page) == "5"
    page.evaluate("location.hash = 'node=4'")
    page.wait_for_selector("h2:text('Node 4')")
    page.keyboard.press("?")
    assert page.is_visible("#help")


def test_pan_zoom_fit_and_theme(small_page):
    page, start = small_page, drawn(small_page)
    x, y = start["1"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 50, y + 20, steps=3)
    page.mouse.up()
    assert drawn(page)["1"] == pytest.approx([x + 50, y + 20], abs=1)
    assert chosen(page) == "3"  # A drag is not a click.
    page.mouse.wheel(0, -200)
    assert drawn(page)["1"] == pytest.approx([x + 50, y + 20], abs=2)
    assert page.evaluate("aide.tree.camera.scale") > 1.5
    page.click("#fit")
    assert drawn(page) == start
    page.click("#zoom-in")
    assert drawn(page) != start
    page.click("#zoom-out")
    assert drawn(page)["1"] == pytest.approx(start["1"])
    light = background(page), picture(page, "1")
    page.click("#theme")
    dark = background(page), picture(page, "1")
    assert dark[0] != light[0] and dark[1] != light[1]
    page.reload()
    assert background(page) == dark[0]


def test_each_file_is_compared_with_any_node(small_page):
    page = small_page
    page.click("#source-tabs >> text=Diff")
    assert [name.split(",")[0] for name in lines(page, ".name > :first-child")] == [
        "solution.py",
        "lib/new.py (new)",
        "gone.txt (deleted)",
    ]
    assert lines(page, ".added") == ["step_20 = 0.25", "import os"]
    assert (lines(page, ".removed"), lines(page, "mark")) == (["step_20 = 20", "old"], ["20", "0.25"])
    page.click("text=17 unchanged lines")
    assert lines(page)[0] == "step_0 = 0"
    page.fill("#other", "5")
    assert "import numpy as np" in lines(page, ".removed")
    page.fill("#other", "99")
    assert "no node 99" in page.text_content("#listing")
    page.click("#with-best")
    assert "the same as those of node 3" in page.text_content("#listing")
    page.keyboard.down("Shift")
    page.mouse.click(*drawn(page)["2"])
    page.keyboard.up("Shift")
    assert (chosen(page), page.input_value("#other")) == ("3", "2")
    page.click("#with-parent")
    assert "from node 1 to 3" in page.text_content("#listing")


def test_a_diff_is_complete_and_shortest(small_page):
    def common(a, b):
        row = [0] * (len(b) + 1)
        for letter in a:
            last, row = row, [0]
            for at, other in enumerate(b):
                row.append(last[at] + 1 if letter == other else max(row[-1], last[at + 1]))
        return row[-1]

    rng = random.Random(0)
    cases = [[rng.choices("abc", k=rng.randrange(12)) for _ in "ab"] for _ in range(300)]
    cases.append([["a"] * 1600, ["b"] * 1600])
    results = small_page.evaluate("cases => cases.map(pair => aide.align(...pair))", cases)
    for (a, b), pairs in zip(cases, results, strict=True):
        assert [x for x, _ in pairs if x is not None] == list(range(len(a)))
        assert [y for _, y in pairs if y is not None] == list(range(len(b)))
        kept = [a[x] == b[y] for x, y in pairs if None not in (x, y)]
        assert kept == [True] * (common(a, b) if len(a) < 99 else 0)


def test_copy_and_download_give_the_exact_text(visit, new_run):
    run, code = new_run(), "print('é\x1b')\t# <b>\n"
    run.add(0.5, files={"src/main.py": code})
    page = visit(run)
    with page.expect_download() as download:
        page.click("text=Download")
    assert download.value.suggested_filename == "node-1-main.py"
    assert download.value.path().read_bytes() == code.encode()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    for button, text in [(".name >> text=Copy", code), ("text=Copy link", f"{page.url}#node=1")]:
        page.click(button)
        page.fill("textarea", "")
        page.press("textarea", "Control+v")
        assert page.input_value("textarea") == text


def test_the_chart_has_three_axes_and_is_linked_to_the_tree(small_page):
    page = small_page

    def share():
        spots = drawn(page, "chart")
        return (spots["3"][0] - spots["1"][0]) / (spots["5"][0] - spots["1"][0])

    spots = drawn(page, "chart")
    assert spots["1"][1] < spots["5"][1] < spots["3"][1] and share() == pytest.approx(0.5)
    page.mouse.click(*spots["5"])
    assert chosen(page) == "5"
    page.mouse.click(*drawn(page)["1"])
    assert page.locator("#chart-ring").bounding_box()["x"] + 9 == pytest.approx(spots["1"][0], abs=1)
    page.click("#axes >> text=time")
    assert share() == pytest.approx(2 / 99)
    page.click("#axes >> text=cost")
    assert share() == pytest.approx(0.5)


def test_table_ensemble_search_and_filter(small_page):
    page = small_page
    page.click("#to-table")
    assert listed(page) == "35124"
    for column, order in [("Score", "15324"), ("Node", "12345"), ("Gain", "35124")]:
        page.click(f".head >> text={column}")
        assert listed(page) == order
    page.click('#table [data-id="5"]')
    page.keyboard.press("ArrowDown")
    assert chosen(page) == "1"
    for words, found in [("STEP_20 0.25", "3"), ("keyerror:", "2"), ("#4", "4"), ("[", "524"), ("", "35124")]:
        page.fill("#search", words)
        assert listed(page) == found
    filters = {"Buggy": "2", "Gain beyond noise": "3", "Path to the best": "31", "Operator: draft": "12"}
    for name, found in filters.items():
        page.select_option("#filter", label=name)
        assert (listed(page), page.text_content("#found")) == (found, f"{len(found)} of 5")
    page.press("#search", "Enter")
    assert chosen(page) == "2"
    page.click("#to-tree")
    dimmed = picture(page, "5", "tree")
    page.select_option("#filter", label="All nodes")
    assert picture(page, "5", "tree") != dimmed
    page.click("#to-ensemble")
    assert page.locator("#members b").all_text_contents() == ["75%", "25%"]
    page.click("#members >> text=Node 5")
    assert chosen(page) == "5"


def test_tuning_nodes_fold_up(visit, new_run):
    run = new_run()
    run.add(0.5)
    for value, parent in [(0.45, "1"), (0.4, "2"), (0.6, "2"), (0.7, "1")]:
        run.add(value, parent, operator="tune", by_model=False)
    run.add(0.2, "4")
    page = visit(run)
    assert set(drawn(page)) == set("136")
    page.mouse.dblclick(*drawn(page)["3"])
    assert set(drawn(page)) == set("123456")
    page.click("text=Fold 4 tuning nodes")
    assert set(drawn(page)) == set("136")
    page.mouse.click(*drawn(page, "chart")["5"])
    assert set(drawn(page)) == set("156")


def test_nodes_with_little_to_show(visit, new_run):
    run = new_run()
    for id, by_model in [("1", True), ("2", False)]:
        run.journal.begin(move := Move("critic", hint="Try the dates.", id=id, by_model=by_model))
        run.finish(move, files={}, output="", plan="A plan.", error="No code.", usage=Usage(1, cost=None))
    run.add(0.5, "1", score=Score(0.5), gain=Gain(0.1), by_model=False)
    page = visit(run, "#node=1")
    assert all(part in page.inner_text("#panel") for part in ("Try the dates.", "No code.", "price unknown"))
    assert page.is_hidden("#source") and page.is_hidden("#to-ensemble")
    assert page.locator("#axes button").all_text_contents() == ["step", "time"]
    page.keyboard.press("n")
    assert "Try the dates." not in page.inner_text("#panel")
    page.keyboard.press("n")
    assert "0.1 better" in page.inner_text("#about") and "noise" not in page.inner_text("#about")


def test_no_two_of_500_nodes_overlap_and_a_narrow_screen_holds_them(visit, page, new_run):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(new_run().grow(500).end_with_ensemble())
    places = page.evaluate("aide.tree.places.map(place => [place.depth, place.lane])")
    assert len(places) == 500
    assert all(a[0] != b[0] or b[1] - a[1] > 0.999 for a, b in itertools.pairwise(sorted(places)))
    for view in "123":
        page.keyboard.press(view)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_chain_10000_deep(visit, new_run):
    page = visit(new_run().chain(10_000))
    page.click("#to-best")
    page.keyboard.press("ArrowLeft")
    assert chosen(page) == "9999" and "9999" in drawn(page) and len(drawn(page)) < 20


def test_html_and_escapes_are_shown_as_text(visit, nasty_run):
    page = visit(nasty_run)
    for key, selectors in [
        ("c", ("h1", ".task", ".doubt", "#notes", "#trust", "#about .prose", ".parts", ".code")),
        ("d", (".diff",)),
        ("o", (".output",)),
        ("2", ("#table",)),
        ("3", ("#members",)),
    ]:
        page.keyboard.press(key)
        for selector in selectors:
            text = page.text_content(selector)
            assert "</script><img src=x onerror=alert(1)><!--" in text and "\\x1b[2J" in text
        assert page.locator("img").count() == 0 and "\x1b" not in page.inner_text("body")
    assert "unverified" in page.text_content("#about .figures")


@pytest.mark.parametrize("scores", [[], [None, None], [0.0, 0.0, 0.0], [1.7e308, -1.7e308, 5e-324]])
def test_odd_scores_or_none(visit, new_run, scores):
    run = new_run()
    for value in scores:
        run.add(value, score=None if value is None else Score(value, [value] * 3))
    page = visit(run)
    assert len(drawn(page)) == len(scores)
    assert all(0 < y < 800 for _, y in drawn(page, "chart").values())
    for key in ("ArrowRight", "ArrowUp", "b", "n", "u", "d", "2", "ArrowDown", "3"):
        page.keyboard.press(key)
    assert "NaN" not in page.inner_html("main")
    assert ("No node has finished" in page.text_content("#panel")) == (not scores)


def refresh(folder):
    """One refresh, and time for what it puts off. The browser's driver has this thread's event loop."""

    async def work():
        folder.refresh()
        await asyncio.sleep(0.7)

    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, work()).result()


def test_an_open_page_keeps_up_and_keeps_the_readers_place(page, new_run):
    run = new_run().grow(40)
    run.add(0.9, "1", files={"solution.py": FIRST * 9})
    folder = Folder(run.kept(), report=False)
    folder.write()
    page.goto((run.folder / "tree_plot.html").as_uri() + "#node=41")
    page.click("#source-tabs >> text=Diff")
    page.click("#zoom-in")
    page.evaluate("document.getElementById('panel').scrollTop = 500")
    page.type("#search", "boos")

    def place():
        return (
            chosen(page),
            lines(page),
            page.evaluate("""() => {
          const { x, y, scale } = aide.tree.camera, { place } = aide.run.byId.get("41");
          const { scrollTop } = document.getElementById("panel"), typed = document.activeElement.value;
          return [typed, scrollTop, scale, ...[place.x - x, place.y - y].map(Math.round)];
        }"""),
        )

    before = place()
    move = run.begin("1")
    refresh(folder)
    page.wait_for_selector("text=Live, 1 in flight")
    run.finish(move, 0.01)
    refresh(folder)
    page.wait_for_selector("#figures >> text=0.010000")
    assert place() == before
    assert not any("html?" in url for url in page.asked)  # It has not had to read the page again.

    run.grow(60)  # More than the file of news holds.
    refresh(folder)
    page.wait_for_selector("#figures dd:text-is('102')")
    run.grow(2).end_with_ensemble()
    folder.write()
    page.wait_for_selector("#status:text('Ended')")
    assert page.evaluate("aide.run.finished.map(node => node.id)") == list(run.journal.tree.nodes)
    assert place() == before and page.is_visible("#to-ensemble")
    asked = len(page.asked)
    page.wait_for_timeout(1300)
    assert len(page.asked) == asked


def test_a_live_page_copied_alone_with_a_torn_tail_still_opens(page, new_run, tmp_path):
    run = new_run().grow(3)
    folder = Folder(run.kept(), report=False)
    folder.write()
    for _ in range(2):
        run.grow(1)
        refresh(folder)
    (copy := tmp_path / "copy.html").write_bytes((run.folder / "tree_plot.html").read_bytes()[:-200])
    page.goto(copy.as_uri())
    page.wait_for_selector("text=Snapshot")
    assert len(drawn(page)) == 4
    assert [NEWS in url for url in page.asked] == [False, True]
    assert "ERR_FILE_NOT_FOUND" in page.trouble.pop()  # The one way to learn that there is no news.


@pytest.mark.parametrize("live", [False, True])
def test_a_sandboxed_frame_works_and_asks_for_nothing(page, new_run, tmp_path, live):
    run = new_run().grow(5)
    Folder(run.kept(), report=False).write()
    text = (run.folder / "tree_plot.html").read_text() if live else page_text(run.journal)
    frame = f'<iframe sandbox="allow-scripts" width=1200 height=720 srcdoc="{html.escape(text)}"></iframe>'
    (host := tmp_path / "host.html").write_text(f'<meta charset="utf-8">{frame}', encoding="utf-8")
    page.goto(host.as_uri())
    inner = page.frames[1]
    light = background(inner)
    inner.click("#theme")
    inner.click("#to-table")
    inner.click('#table [data-id="2"]')
    assert (chosen(inner), page.asked) == ("2", [host.as_uri()]) and background(inner) != light


def test_a_generator_panel_opens_on_its_table(new_run, visit):
    run = new_run()
    run.add(0.5, operator="seed", by_model=False)
    run.journal.begin(move := Move("generator", ("1",), "GroupBy", id="2"))
    run.finish(move, 0.48, gain=Gain(0.02, 0.01))
    page = visit(run.end())
    cells = page.locator("#differences tr:nth-child(2) td").all_inner_texts()
    assert cells == ["2", "GroupBy", "", "0.48000", "-0.02", "-0.03 to -0.01", "better"]
    page.click("#differences tr")
    assert chosen(page) == "1"
    other = new_run("other").grow(3)
    assert visit(other).is_visible("#tree") and page.is_hidden("#to-generators")
