"""What a user subclasses to have a heuristic evolved, with the interface of EoH (Liu et al., 2024).

In the sandbox this file stands in for all of `aide_tree`, so it needs only Python 3.9 and NumPy.
"""

from __future__ import annotations

import ast
import linecache
import sys
import textwrap
import traceback
import types
from contextlib import suppress
from typing import Any


class BaseProblem:
    """Set the two strings, build the instances in `__init__`, and implement `evaluate_program`."""

    template_program: str = ""  # A working function or class, whose docstring steers the model.
    task_description: str = ""
    timeout: float = 40  # Seconds for one evaluation.

    def __init__(self, timeout: float = 40, n_processes: int = 1) -> None:
        if timeout != BaseProblem.timeout or "timeout" not in vars(type(self)):
            self.timeout = timeout  # The default does not undo a subclass's `timeout = ...`.
        self.n_processes = n_processes  # Has no effect: exec.workers says how many run at once.

    def evaluate_program(self, program_str: str, callable_func: Any) -> float | None:
        """The score of a candidate's function or class. Lower is better, and None discards it."""
        raise NotImplementedError(f"{type(self).__name__} must define evaluate_program")

    def held_out(self) -> BaseProblem | None:
        """The same problem on other instances, on which only the winner is scored."""
        return None

    def evaluate(self, code: str) -> float | None:
        """The score of a candidate's text, or None if it fails. Called directly, it has no sandbox."""
        try:
            return self.evaluate_program(code, define(self.template_program, code))
        except Exception:
            traceback.print_exc()
            return None


def entry_point(template: str) -> str:
    """The name that a candidate must define: the template's first class, else its last function."""
    body = ast.parse(textwrap.dedent(template), "template_program").body
    classes = [node.name for node in body if isinstance(node, ast.ClassDef)]
    functions = [node.name for node in body if isinstance(node, ast.FunctionDef)]
    if not classes + functions:
        raise ValueError("template_program must be Python text that defines a function or a class")
    return classes[0] if classes else functions[-1]


def define(template: str, code: str) -> Any:
    """Run a candidate, after the template's imports, and return its function or class."""
    name, module = entry_point(template), types.ModuleType("candidate")
    sys.modules["candidate"] = module  # Dataclasses and pickle look it up.
    with suppress(ImportError):
        exec("import numpy as np", vars(module))
    for node in ast.parse(textwrap.dedent(template)).body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            exec(ast.unparse(node), vars(module))
    linecache.cache["<candidate>"] = len(code), None, code.splitlines(True), "<candidate>"
    exec(compile(code, "<candidate>", "exec", dont_inherit=True), vars(module))
    if name not in vars(module):
        raise NameError(f"the program must define {name!r} at its top level")
    return vars(module)[name]
