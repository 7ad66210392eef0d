"""A problem that scores in no time, for the tests of heuristics."""

from pathlib import Path

from support import Scripted, reply

from aide_tree import Experiment

TEMPLATE = "SLOPE = 1.0  # tune: 0.0..5.0\ndef guess(x):\n    return SLOPE * x\n"
DISTANCE = "return sum(abs(callable_func(x) - 3 * x) for x in self.points)"


def write_problem(evaluator=DISTANCE, template=TEMPLATE, more="", before="", timeout=20):
    """The template scores 12, and `line(3)` scores 0. `more` goes into the class."""
    Path("line").mkdir(exist_ok=True)
    Path("line/prob.py").write_text(f"""import os, random, time
import numpy as np
from aide_tree import BaseProblem
{before}
class Line(BaseProblem):
    template_program = {template!r}
    task_description = "Guess the height of the line."

    def __init__(self, points=(1, 2, 3)):
        super().__init__(timeout={timeout})
        self.points = points

    def evaluate_program(self, program_str, callable_func):
        {evaluator}

    {more}
""")
    return Path("line").absolute()


def line(slope, before=""):
    return f"{before}\ndef guess(x):\n    return {slope} * x\n"


def evolve(*programs, problem="line", backend=None, steps=None, **settings):
    """Runs the programs as drafts, in order, after the template. Write dotted keys with `__`."""
    settings = {
        "generate_report": False,
        "agent.search.code_ahead": 0,
        "agent.search.num_drafts": len(programs),
        "agent.search.tune": not (programs or backend),
        **{key.replace("__", "."): value for key, value in settings.items()},
    }
    backend = backend or (Scripted(*map(reply, programs)) if programs else None)
    experiment = Experiment(problem=problem, backend=backend, quiet=True, **settings)
    experiment.run(steps or len(programs) or None)
    return experiment.journal
