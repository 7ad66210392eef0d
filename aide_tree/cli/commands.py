"""What each command does, and the exit status. Imports are late, so that help is instant."""

import gc
import importlib
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from aide_tree.cli.arguments import OWN_WORDS, Arguments, parse
from aide_tree.errors import InputError

if TYPE_CHECKING:
    from aide_tree.config import Config

HELP = """\
Search for the script that scores best on your data.

  aide data_dir=DIR goal="..." eval="..." [key=value ...] [--config FILE]
  aide resume RUN [key=value ...]     go on with a stopped run
  aide --seed-from-sha HASH [--seed-source-run RUN]    start from an earlier script or submission
  aide --seed-from-file SCRIPT data_dir=...            or from your own script
  aide show RUN [--json]              print a run's tree and result
  aide predict RUN FILE -o OUT        apply a run's result to new rows
  aide compare RUN... | GRID.yaml     compare runs, or run a grid of them
  aide problem=DIR [--smoke]          evolve the heuristic in DIR/prob.py
  aide new problem DIR                start a problem from a sample
  aide new problem DIR --describe "..." [--solver PATH]    or have a model write it
  aide repo.path=DIR repo.files=[...] repo.command="..." repo.metric=NAME repo.maximize=true goal="..."
  aide check DIR | repo.KEY=...       test an evaluator, with no model
  aide doctor [key=value ...]         check keys, back ends, the sandbox and packages
  aide ui [--port N] [key=value ...]  start and watch runs in a browser

Try it, with or without an API key:

  aide data_dir=example_tasks/house_prices goal="Predict the sale price" eval=RMSLE

Common keys (docs/configuration.md has them all):

  agent.steps=20          how many scripts to try
  agent.time_limit=60     seconds for the whole run
  agent.cost_limit=2      US dollars for the whole run
  agent.code.model=NAME   default: from the key in the environment or in .env
                          (OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY);
                          also ollama:NAME, openrouter:NAME, codex:NAME, opencode:NAME
  task.target=COLUMN      what to predict, if the files and the goal do not say
  task.metric=NAME        rmse, rmsle, mae, r2, accuracy, f1, roc_auc, log_loss, ...

Exit status: 0 with a working solution, 1 without one, 2 for bad input, 130 on Ctrl-C.
"""


def main() -> int:
    started, words = time.monotonic(), sys.argv[1:]
    if not words or {"-h", "--help"} & set(words) or words == ["help"]:
        print(HELP, end="")
        return 0 if words else 2
    gc.set_threshold(20_000)  # Imports and a long journal make many objects that last, and little garbage.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        if words[0] in OWN_WORDS:
            status: int = importlib.import_module(f"aide_tree.cli.{words[0]}").main(words[1:])
            return status
        arguments = parse(words)
        others = {
            "show": _show,
            "predict": _predict,
            "doctor": _doctor,
            "ui": _ui,
            "check": _check,
            "new": _new,
        }
        other = others.get(arguments.command)
        return other(arguments) if other else _search(arguments, started)
    except KeyboardInterrupt:
        sys.stdout.flush()
        os._exit(130)  # The run is saved. A thread that is still importing an SDK must not hold up the exit.
    except BrokenPipeError:
        os._exit(141)
    except (InputError, OSError) as problem:
        text = "".join(letter if letter.isprintable() else " " for letter in str(problem))
        print(f"error: {text}", file=sys.stderr)
        return 2


def _search(arguments: Arguments, started: float) -> int:
    from aide_tree import config, views
    from aide_tree.experiment import Experiment, NoSolution

    config.load(arguments.settings)  # Only keys of the schema may reach the constructor's keywords.
    settings: dict[str, object] = {"config": arguments.config, **arguments.settings}
    if arguments.smoke:
        from aide_tree.cli.problems import smoke_test

        return smoke_test(_config(arguments), settings, started)
    experiment = Experiment.resume(arguments.run, **settings) if arguments.run else Experiment(**settings)  # type: ignore[arg-type]
    try:
        experiment.run(started=started)
    except NoSolution:
        return 1
    except KeyboardInterrupt:
        if experiment.journal and experiment.journal.ending:
            views.print_ending(experiment.journal)
        raise
    return 0


def _show(arguments: Arguments) -> int:
    from aide_tree import views
    from aide_tree.tree import Journal

    journal = Journal.read(Path(arguments.run))
    if arguments.json:
        print(json.dumps(views.summary(journal), indent=1))
    else:
        views.show(journal)
    return 0


def _doctor(arguments: Arguments) -> int:
    from aide_tree.cli.doctor import doctor

    return doctor(_config(arguments))


def _check(arguments: Arguments) -> int:
    from aide_tree.cli.problems import check

    config = _config(arguments)
    if config.repo.command:
        config.repo.path = arguments.folder or config.repo.path or "."
    else:
        config.problem = arguments.folder or config.problem
    return check(config)


def _new(arguments: Arguments) -> int:
    from aide_tree.cli.problems import new

    return new(arguments.folder, arguments.describe, arguments.solver, _config(arguments))


def _config(arguments: Arguments) -> "Config":
    from aide_tree import config

    return config.load(
        config.read_file(Path(arguments.config)) if arguments.config else {}, arguments.settings
    )


def _ui(arguments: Arguments) -> int:
    from aide_tree import config
    from aide_tree.web import serve

    stored = config.read_file(Path(arguments.config)) if arguments.config else {}
    serve(dict(config.flatten(stored)) | arguments.settings, arguments.port)
    return 0


def _predict(arguments: Arguments) -> int:
    from aide_tree.experiment.folders import find
    from aide_tree.experiment.solution import predict
    from aide_tree.files import write_whole
    from aide_tree.tasks.dataset.tables import read_table

    file, out = Path(find("FILE", arguments.file)), Path(arguments.out).absolute()
    if out.resolve() == file.resolve() or out.is_dir() or not out.parent.is_dir():
        raise InputError(
            f"Cannot write {arguments.out}: name a file, other than the input, in a folder that exists."
        )
    write_whole(out, predict(Path(arguments.run), read_table(file), as_saved=True).to_csv(index=False))
    return 0
