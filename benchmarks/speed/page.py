"""How fast tree_plot.html opens, and what it costs to keep current."""

import asyncio
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from aide_tree.tree import Ending, Journal, Move, Node, Result, Score, Stop, TaskInfo
from aide_tree.views import Folder, write_views
from aide_tree.views.page import LivePage

from .plumbing import mb, ms, row, s, scratch, table

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# Sixty frames of panning and zooming through the page's own wheel handler; the median time between them.
FRAMES = """async () => {
  const map = document.getElementById("map"), { left, top } = map.getBoundingClientRect(), gaps = [];
  for (let frame = 0, last = performance.now(); frame < 60; frame++) {
    const way = frame % 20 < 10 ? -8 : 8, move = frame % 2 ? { deltaX: way } : { deltaY: way };
    map.dispatchEvent(new WheelEvent("wheel", { ...move, clientX: left + 400, clientY: top + 200 }));
    await new Promise(requestAnimationFrame);
    gaps.push(-last + (last = performance.now()));
  }
  return gaps.sort((a, b) => a - b)[30];
}"""


def grow(journal, rng, chain=False):
    """One more node, with its own 3.5 kB script and 3.5 kB of output."""
    tree = journal.tree
    pool = tree.ranked[: 3 + len(tree.ranked) // 3]
    parent = rng.choice(pool) if len(pool) >= 3 else None
    parent = tree.nodes.get(str(len(tree.nodes))) if chain else parent
    id = str(len(tree.nodes) + 1)
    move = Move("improve" if parent else "draft", (parent.id,) if parent else (), id=id, by_model=True)
    value = (parent.value if parent else 0.2) + rng.gauss(0, 0.002)
    folds = [value + rng.gauss(0, 0.003) for _ in range(5)]
    score = Score(value, folds, {f"fold {n}": fold for n, fold in enumerate(folds, 1)})
    works = chain or rng.random() < 0.8
    code = "".join(f'train["f{n}"] = np.log1p(train["x{n}"] * {rng.random():.4f})\n' for n in range(72))
    output = "".join(
        f"[{n}]\tvalid_0's rmse: {rng.random():.6f}\tl2: {rng.random():.6f}\n" for n in range(82)
    )
    node = Node(
        **vars(move),
        status="ok" if works else "buggy",
        score=score if works else None,
        gain=score.gain_over(parent.score, False) if works and parent else None,
        error="" if works else "KeyError: 'x7'",
        plan="Add the logarithms of the skewed columns, and lower the learning rate to match.",
        files={"solution.py": code},
        output=output,
    )
    journal.begin(move)
    journal.add(node)


def new_run(folder, size, chain=False):
    journal, rng = Journal(), random.Random(size)
    journal.start(TaskInfo("Predict the sale price", "rmse", maximize=False), {})
    for _ in range(size):
        grow(journal, rng, chain)
    journal.keep_in(Path(tempfile.mkdtemp(dir=folder)))
    return journal


def opening(browser, journal):
    journal.end(Ending(Stop("steps"), Result()))
    write_views(journal, report=False)
    path, seconds = journal.folder / "tree_plot.html", []
    for _ in range(3):
        for context in browser.contexts:
            context.close()
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        began = time.perf_counter()
        page.goto(path.as_uri())
        page.keyboard.press("ArrowLeft")
        page.evaluate(PAINTED)
        seconds.append(time.perf_counter() - began)
        assert page.text_content("h2") == f"Node {journal.tree.best.parents[0]}"
    far = page.evaluate(FRAMES)
    page.keyboard.press("b")
    return (
        mb(path.stat().st_size),
        s(statistics.median(seconds)),
        ms(far / 1000),
        ms(page.evaluate(FRAMES) / 1000),
    )


async def upkeep(journal):
    """Processor time for each of 100 more nodes, which come ten a second."""
    rng, folder = random.Random(0), Folder(journal, report=True)
    folder.write()
    calls, growing, began = [], 0.0, time.thread_time()
    for _ in range(100):
        start = time.thread_time()
        grow(journal, rng)
        grown = time.thread_time()
        folder.refresh()
        calls.append(time.thread_time() - grown)
        growing += grown - start
        await asyncio.sleep(0.1)
    everything = (time.thread_time() - began - growing) / 100
    folder.write()
    page, appends = LivePage(journal, journal.folder / "tree_plot.html"), []
    page.write()
    for _ in range(100):
        grow(journal, rng)
        start = time.thread_time()
        page.append()
        appends.append(time.thread_time() - start)
    return statistics.median(calls), statistics.mean(appends), everything


def main(aideml):
    with scratch() as folder:
        table("Run", "File", "Interactive", "A frame, all in view", "A frame, close up")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for size, chain in [(500, False), (5000, False), (10_000, True)]:
                name = f"A chain {size:,} deep" if chain else f"{size:,} nodes"
                row(name, *opening(browser, new_run(folder, size, chain)))
        table("Nodes", "`refresh()`", "Adding a node to the page", "All upkeep")
        for size in (100, 10_000):
            row(f"{size:,}", *map(ms, asyncio.run(upkeep(new_run(folder, size)))))
