"""Runs in the sandbox, on Python 3.9 or later: builds a problem, or scores one candidate on it."""

import contextlib
import copyreg
import hashlib
import hmac
import importlib
import io
import json
import math
import os
import pickle
import sys
import textwrap
import traceback
import zlib
from pathlib import Path

import aide_base

JOB, HOME = Path.cwd(), Path("problem").resolve()


class Pickler(pickle.Pickler):
    """Paths into the problem's folder are kept relative, as it lies elsewhere on another machine."""

    def persistent_id(self, value):
        if isinstance(value, (str, Path)) and f"{value}/".startswith(f"{HOME}/"):
            return isinstance(value, Path), str(value)[len(str(HOME)) :]
        return None


class Unpickler(pickle.Unpickler):
    def persistent_load(self, saved):
        is_path, rest = saved
        return (Path if is_path else str)(f"{HOME}{rest}")


def digest(whole, met=None):
    """Of what a value holds. Its pickle would change with the version of Python, NumPy or pandas."""
    total, pending, met = hashlib.sha256(), [whole], {} if met is None else met
    while pending:
        value = pending.pop()
        if value is None or isinstance(value, (str, int, float, Path)):
            parts = str(value).replace(str(HOME), "").encode(errors="replace")
        elif id(value) in met:
            parts = b"again %d" % met[id(value)][0]
        else:
            if not isinstance(value, (tuple, bytes)):  # Python shares equal ones as it likes.
                met[id(value)] = len(met), value
            parts = parts_of(value, met)
        if isinstance(parts, bytes):
            total.update(b"%d:" % len(parts) + parts)
        else:
            total.update(b"%d[" % len(parts))
            pending += parts
    return total.hexdigest()


def parts_of(value, met):
    """Bytes, or the values inside."""
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, (bytes, list, tuple)):
        return value
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, (set, frozenset)):
        return sorted(digest(item, met) for item in value)
    if callable(value) and hasattr(value, "__name__"):
        return [value.__name__]
    if library == "numpy" and hasattr(value, "tobytes"):
        return [value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
    if library == "numpy" and hasattr(value, "standard_normal"):
        return [value.bit_generator.state if hasattr(value, "bit_generator") else value.get_state()]
    if library == "pandas" and hasattr(value, "to_csv"):
        return [value.to_csv()]
    reduce = copyreg.dispatch_table.get(type(value))
    reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def enter():
    """Import prob.py from its own folder, which is read-only, so a candidate cannot swap its data."""
    sys.modules["aide_tree"] = aide_base
    sys.path[0] = str(HOME)
    os.chdir(HOME)
    for path in HOME.iterdir():
        if path.suffix == ".py" and path.stem not in ("__main__", "aide_tree"):
            sys.modules.pop(path.stem, None)  # Its own modules come before any that were preloaded.
    return importlib.import_module("prob")


def find_class(module):
    if hasattr(module, "PROBLEM"):
        return module.PROBLEM
    kinds = {kind for kind in vars(module).values() if isinstance(kind, type)}
    kinds = [
        kind
        for kind in kinds
        if issubclass(kind, aide_base.BaseProblem) and kind is not aide_base.BaseProblem
    ]
    kinds = [kind for kind in kinds if kind.__module__ == "prob"] or kinds
    kinds = [kind for kind in kinds if kind.template_program] or kinds
    if len(kinds) > 1:
        names = sorted(kind.__name__ for kind in kinds)
        raise ValueError(
            f"it has the problems {', '.join(names)}; choose one with a line `PROBLEM = {names[0]}`"
        )
    if not kinds:
        raise ValueError("it has no subclass of aide_tree.BaseProblem")
    return kinds[0]


def build():
    opened = set()
    sys.addaudithook(
        lambda event, args: (
            event == "open"
            and isinstance(args[0], (str, os.PathLike))
            and opened.add(os.path.realpath(args[0]))
        )
    )
    problem = find_class(enter())()
    for name in ("template_program", "task_description"):
        if not (isinstance(getattr(problem, name), str) and getattr(problem, name).strip()):
            raise ValueError(f"{type(problem).__name__} must set the string {name}")
    if not (isinstance(problem.timeout, (int, float)) and problem.timeout > 0):
        raise ValueError(f"timeout must be a positive number of seconds, not {problem.timeout!r}")
    save(problem, "search")  # First, in case held_out() changes it.
    instances, shared = digest(problem), set(opened)
    held_out = problem.held_out()
    if held_out is not None:
        if not isinstance(held_out, aide_base.BaseProblem):
            raise ValueError(f"held_out() must return a BaseProblem or None, not a {type(held_out).__name__}")
        save(held_out, "held_out")
    private = [Path(path) for path in opened - shared if Path(path).is_file() and not path.endswith(".py")]
    return {
        "template": textwrap.dedent(problem.template_program).strip() + "\n",
        "description": textwrap.dedent(problem.task_description).strip(),
        "entry": aide_base.entry_point(problem.template_program),
        "instances": instances,
        "timeout": problem.timeout,
        "held_out_timeout": 0 if held_out is None else float(held_out.timeout),
        "private": [str(path.relative_to(HOME)) for path in private if HOME in path.parents],
    }


def save(problem, name):
    try:
        with (JOB / "working" / f"{name}.pickle").open("wb") as file:
            Pickler(file, pickle.HIGHEST_PROTOCOL).dump(problem)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ValueError(f"the problem must pickle, so keep only data on self ({error})") from None


def score():
    code = (JOB / "candidate.txt").read_text("utf-8")
    enter()
    with (JOB / "problem.pickle").open("rb") as file:
        problem = Unpickler(file).load()
    for kind in type(problem).__mro__:
        if "held_out" in vars(kind):
            del kind.held_out
    before = contents(problem)
    if type(problem).evaluate is aide_base.BaseProblem.evaluate:
        value = problem.evaluate_program(code, aide_base.define(problem.template_program, code))
    else:
        value = problem.evaluate(code)
    if value is None:
        return {"error": "The evaluator returned None, which discards the program"}
    if isinstance(value, bool) or not hasattr(value, "__float__") or getattr(value, "ndim", 0):
        return {"error": f"The evaluator returned a {type(value).__name__}, not a number"}
    if not math.isfinite(value):
        return {"error": f"The evaluator returned {float(value)}, not a finite number"}
    after = contents(problem)
    return {"value": float(value), "changed": [name for name in before if before[name] != after.get(name)]}


class DataPickler(pickle.Pickler):
    """Only containers, numbers and arrays. Other objects may fill caches as they are read."""

    def reducer_override(self, value):
        if isinstance(value, type):
            return NotImplemented
        if type(value).__module__ == "numpy" and hasattr(value, "tobytes"):
            return list, ((value.tolist() if value.dtype.hasobject else value.tobytes(),),)
        return list, ([part for part in getattr(value, "__dict__", {}).values() if is_data(part)],)


def is_data(value):
    return isinstance(value, (list, tuple)) or hasattr(value, "__array_interface__")


def contents(problem):
    """A checksum for each attribute that holds instances."""
    found = {}
    for name, value in vars(problem).items():
        pickler = DataPickler(buffer := io.BytesIO(), 4)
        pickler.fast = True  # With no memo, equal values give equal bytes.
        if not (isinstance(value, (str, int, float)) or (isinstance(value, (list, dict, set)) and not value)):
            with contextlib.suppress(ValueError, RecursionError, pickle.PicklingError):  # It holds itself.
                pickler.dump(value)
                found[name] = zlib.crc32(buffer.getbuffer())
    return found


def main():
    sys.excepthook = traceback.print_exception  # Unlike the default, it shows a candidate's lines.
    # The answer is signed with a key that is on no disk by the time that a candidate runs.
    key, pid = (JOB / "key").read_bytes(), os.getpid()
    (JOB / "key").unlink()
    answer = json.dumps(score() if (JOB / "candidate.txt").exists() else build()).encode()
    if os.getpid() == pid:
        (JOB / "working" / "answer").write_bytes(hmac.digest(key, answer, "sha256") + answer)
    os._exit(0)  # Whatever threads and exit handlers the candidate left do not get to run.


if __name__ == "__main__":
    main()
