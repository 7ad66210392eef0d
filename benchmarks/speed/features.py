"""Every command, and its Python twin, on a small input and a large one. Each starts a new process."""

import re
import urllib.request
from http.cookiejar import CookieJar

from aide_tree.tree import Journal

from . import inputs
from .model import CODER, model
from .plumbing import aide, python, row, running, s, scratch, table, timed

STEPS = 5
SIZES = {  # Rows, jobs in the queue problem, files.
    "Small": (1000, 1000, 100),
    "Large": (100_000, 1_000_000, 10_000),
}


def main(aideml):
    columns = {}
    for name, sizes in SIZES.items():
        with scratch() as home:
            columns[name] = dict(measure(aideml, home, *sizes))
    table("Feature", *(f"{name}, {way}" for name in SIZES for way in ("CLI", "Python")))
    for feature in columns["Small"]:
        row(feature, *(s(seconds) for column in columns.values() for seconds in column[feature]))


def measure(aideml, home, rows, jobs, files):
    """Yields each feature, with its seconds both ways. None stands for a way that does not exist."""

    def both(words, code=None, server=None):
        code = code and python(f"from aide_tree import *\n{code}")
        return timed(words, home, server), code and timed(code, home, server)

    def search(name, settings, server, steps=STEPS):
        """Leaves the runs `name`/0-run and `name`/1-run."""
        settings = settings | {"log_dir": name, "exp_name": "run", "agent.steps": steps}
        figures = both(aide(settings=settings), f"Experiment(**{settings}).run()", server)
        for run in (home / name).glob("*-run"):
            assert any(
                node.score and node.by_model == bool(server) for node in Journal.read(run).tree.nodes.values()
            )
        return figures

    data = inputs.sales_table(home / "data", rows, rows // 10)
    with model(inputs.sales_script) as server:
        yield "Search a table", search("table", data | CODER, server)
        yield "The same in aideml", in_aideml(aideml, home, data, server) if aideml else (None, None)
        one, two = "table/0-run", "table/1-run"
        resume = aide("resume", one, f"agent.steps={STEPS + 1}")
        yield "Resume, for one more step", both(resume, f"Experiment.resume({two!r}).run(1)", server)
        seed = {"seed_from.sha": Journal.read(home / one).tree.best.sha, "seed_from.run": one}
        yield "Seed from that run, for two steps", search("seeded", seed | CODER, server, 2)
    yield "The first built-in script, with no model", search("alone", data, None, 1)
    yield "Show", both(aide("show", one), f"Experiment.resume({one!r}).to_dataframe()")
    yield "Write the page", (None, timed(python(PAGE.format(run=one)), home))
    yield "Predict", both(aide("predict", one, "data/test.csv", "-o", "out.csv"), PREDICT.format(run=one))
    yield "Compare two runs", both(aide("compare", one, two, "-o", "out"), f"compare({[one, two]}, 'out')")
    yield "Start the UI", (ui(home, "table"), None)

    problem = inputs.queue_problem(home / "problem", jobs)
    with model(lambda seed: inputs.queue_rule(seed + 1)) as server:
        yield "Search for a heuristic", search("heuristic", problem | CODER, server)
    yield "Check its problem", both(aide("check", settings=problem))
    repo = inputs.repository(home / "project", files, files // 20)
    with model(lambda seed: inputs.score_file(seed + 1), file="score.txt") as server:
        yield "Search a repository", search("repo", repo | CODER, server)
    yield "Check its command", both(aide("check", settings=repo))


PAGE = "from aide_tree import Experiment\nassert Experiment.resume({run!r})._repr_html_()"
PREDICT = """import pandas, pathlib
solution = Solution("", 0, None, None, "rmse", True, pathlib.Path({run!r}))
solution.predict(pandas.read_csv("data/test.csv"))
"""


def in_aideml(aideml, home, data, server):
    code = f"""import aide
experiment = aide.Experiment(**{data})
experiment.cfg.agent.code.model = experiment.cfg.agent.feedback.model = "coder"
experiment.run({STEPS})
"""
    command = aide(f"agent.steps={STEPS}", settings=data | CODER, of=aideml)
    return timed(command, home, server), timed(python(code, aideml), home, server)


def ui(home, logs):
    """Until its front page has been served."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(CookieJar())
    )
    with running(aide("ui", "--port", "0", f"log_dir={logs}"), home) as process:
        with opener.open(re.search(r"http\S+", process.stdout.readline())[0]) as page:
            assert b"<html" in page.read()
        return process.age()
