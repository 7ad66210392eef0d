"""A run's page in a frame. It keeps up by itself, so Streamlit leaves it, and the selection, alone."""

import time
from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from aide_tree.tree import Journal
from aide_tree.views.page import NEWS, page
from aide_tree.web.runs import Run, Runs

_PAGE = "tree_plot.html"


def address(run: Run) -> str:
    """It changes with each start, as a page stops following a run that has ended."""
    return f"/runs/{quote(run.name)}/{_PAGE}?{run.folder and _started(run.folder)}"


def routes(runs: Runs) -> list[Route]:
    def answer(request: Request) -> Response:
        run, file = runs.find(request.path_params["run"]), request.path_params["file"]
        if not (run and run.folder and file in (_PAGE, NEWS)):
            return Response(status_code=404)
        if file == NEWS:
            return Response((run.folder / NEWS).read_bytes(), media_type="text/javascript")
        for _ in range(100):  # A run writes its page a moment after it starts.
            if runs.state(run.name) != "live":
                break
            if written(run.folder / NEWS) >= _started(run.folder) > 0:
                return Response((run.folder / _PAGE).read_bytes(), media_type="text/html")
            time.sleep(0.05)
        # Made afresh, since the stored page may lag behind a killed run, or have come from someone else.
        return Response(page(Journal.read(run.folder)).encode(errors="replace"), media_type="text/html")

    return [Route("/runs/{run}/{file}", answer)]


def _started(folder: Path) -> int:
    return written(folder / "config.yaml")


def written(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0
