"""Reading the command line. Values are never parsed here, so text stays as it was typed."""

from dataclasses import dataclass, field

from aide_tree.errors import InputError, did_you_mean

COMMANDS = ("resume", "show", "predict", "doctor", "ui", "check", "new")
OWN_WORDS = ("compare",)  # Each has a module here, which reads the rest of the line.
_ON_A_RUN = COMMANDS[:3]
_SEED_KEYS = {
    "--seed-from-sha": "seed_from.sha",
    "--seed-source-run": "seed_from.run",
    "--seed-from-file": "seed_from.file",
}
_NAME_NEW = "Say what to make and where, as in: aide new problem my_problem"


@dataclass
class Arguments:
    command: str = "run"
    run: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    config: str | None = None
    json: bool = False
    file: str = ""
    out: str = ""
    port: int | None = None
    smoke: bool = False
    folder: str = ""  # Of a problem to check or to make.
    describe: str | None = None
    solver: str | None = None


def parse(words: list[str]) -> Arguments:
    arguments = Arguments(words[0] if words[0] in COMMANDS else "run")
    rest = iter(words[arguments.command != "run" :])
    if arguments.command == "new" and next(rest, "") != "problem":
        raise InputError(_NAME_NEW)
    for word in rest:
        key, equals, value = word.partition("=")
        if key == "--config":
            arguments.config = value or next(rest, "")
            if not arguments.config:
                raise InputError("--config needs the name of a YAML file.")
        elif key in _SEED_KEYS and arguments.command in ("run", "resume"):
            arguments.settings[_SEED_KEYS[key]] = _text(value or next(rest, ""), f"{key} needs a value.")
        elif word == "--json" and arguments.command == "show":
            arguments.json = True
        elif key in ("-o", "--output") and arguments.command == "predict":
            arguments.out = value or next(rest, "")
        elif key == "--port" and arguments.command == "ui":
            arguments.port = _port(value or next(rest, ""))
        elif word == "--smoke" and arguments.command == "run":
            arguments.smoke = True
        elif key == "--describe" and arguments.command == "new":
            arguments.describe = _text(value or next(rest, ""), "--describe needs a description, in quotes.")
        elif key == "--solver" and arguments.command == "new":
            arguments.solver = _text(value or next(rest, ""), "--solver needs a file or a folder.")
        elif word.startswith("-"):
            raise InputError(f"Unknown option {key!r}. Settings are written key=value; see aide --help.")
        elif arguments.command in _ON_A_RUN and not arguments.run and (not equals or "/" in key):
            arguments.run = word
        elif arguments.command in ("check", "new") and not arguments.folder and (not equals or "/" in key):
            arguments.folder = word
        elif arguments.command == "predict" and not arguments.file:
            arguments.file = word
        elif equals and arguments.command not in ("show", "predict"):
            arguments.settings[key] = value
        else:
            hint = did_you_mean(word, COMMANDS + OWN_WORDS) if word == words[0] else ""
            hint = hint or ' Put text with spaces in quotes, as in goal="Predict the price".'
            raise InputError(f"Expected key=value, not {word!r}.{hint}")
    if arguments.command in _ON_A_RUN and not arguments.run:
        raise InputError(f"Name the run's folder, as in: aide {arguments.command} logs/0-house_prices")
    if arguments.command == "new" and not arguments.folder:
        raise InputError(_NAME_NEW)
    if arguments.command == "predict" and not (arguments.file and arguments.out):
        raise InputError(
            "Name the rows and where to write, as in: aide predict RUN new.csv -o predictions.csv"
        )
    return arguments


def _text(text: str, complaint: str) -> str:
    if not text.strip() or text.startswith("--"):
        raise InputError(complaint)
    return text


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise InputError(f"--port must be a number up to 65535, not {text!r}.")
    return int(text)
