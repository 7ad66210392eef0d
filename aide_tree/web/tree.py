"""A run's page at an address that never changes, so that Streamlit leaves its frame alone."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from aide_tree.tree import Journal
from aide_tree.views.page import page
from aide_tree.web.runs import Run, Runs


def address(run: Run) -> str:
    return f"/runs/{quote(run.name)}/tree_plot.html"


def routes(runs: Runs) -> list[Route]:
    def answer(request: Request) -> Response:
        run = runs.find(request.path_params["run"])
        if not (run and run.folder):
            return Response(status_code=404)
        return HTMLResponse(page(Journal.read(run.folder)).encode(errors="replace"))

    return [Route("/runs/{run}/tree_plot.html", answer)]
