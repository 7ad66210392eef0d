"""Keeping the run folder current."""

import asyncio

from aide_tree.views import Folder
from aide_tree.views.page import NEWS, page


def test_the_last_node_of_a_burst_is_written_with_no_later_event(new_run):
    run = new_run()
    folder = Folder(run.kept(), report=True)
    folder.write()
    files = [run.folder / name for name in ("tree_plot.html", NEWS, "results.tsv", "report.md")]

    async def burst():
        for value, plan in [(0.5, "first"), (0.4, "latest plan")]:
            run.add(value, plan=plan, files={"solution.py": plan})
            folder.refresh()
        assert (run.folder / "best_solution.py").read_text() == "latest plan"
        async with asyncio.timeout(30):
            while not all("latest plan" in file.read_text(encoding="utf-8") for file in files):
                await asyncio.sleep(0.1)

    asyncio.run(burst())


def test_the_page_is_only_added_to_until_the_end(new_run):
    run = new_run().grow(300)
    folder, path = Folder(run.kept(), report=False), run.folder / "tree_plot.html"
    folder.write()
    before = path.read_bytes()

    async def finish():
        run.grow(1)
        folder.refresh()
        after = path.read_bytes()
        assert after.startswith(before) and 0 < len(after) - len(before) < 3000
        assert (run.folder / NEWS).stat().st_size < 3000
        run.grow(1)
        folder.refresh()
        run.end()
        folder.write()
        await asyncio.sleep(0.7)  # What was put off must not follow the last word.

    asyncio.run(finish())
    assert path.read_text(encoding="utf-8") == page(run.journal)
