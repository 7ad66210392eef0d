"""Starting a run from an earlier solution, or from the user's own script."""

import dataclasses
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple

from aide_tree.config import Config, SeedConfig, flatten
from aide_tree.errors import InputError
from aide_tree.experiment import folders
from aide_tree.files import decode
from aide_tree.tasks.task import SCRIPT, Adopter, Task
from aide_tree.tree import SEED, Journal, Move, Node, Proposal, TaskInfo, Usage
from aide_tree.views.text import number

log = logging.getLogger("aide")

LARGEST_SCRIPT = 2_000_000
_TASK_KEYS = re.compile(
    r"data_dir|problem|goal|eval|desc_file|preprocess_data|seed|task\..*|"
    r"agent\.(k_fold_validation|expose_prediction)|exec\.(python|read)"
)
# What the earlier run concluded from a key, or what would contradict it, is dropped when it is given anew.
_OUTDATES = {
    "data_dir": ["problem"],
    "problem": ["data_dir"],
    "goal": ["task.target", "task.positive"],
    "desc_file": ["task.target", "task.positive"],
    "task.target": ["task.positive"],
    "eval": ["task.metric"],
    "task.metric": ["eval"],
}
_CODING = re.compile(r"\A((?:.*\n)??[ \t]*#.*?coding[:=][ \t]*)[-\w.]+")
_WRITTEN = ("scorer", "splitter")  # The topics of the programs that a model wrote to score the task.
_NOT_FOR_REPOS = (
    "A repository's search starts from its working tree, so it takes no seed. "
    "Check out the earlier run's branch, or apply its best.patch."
)


class Match(NamedTuple):
    sha: str
    source: Journal
    nodes: list[Node]  # Several for the submission of an ensemble.


@dataclasses.dataclass(frozen=True)
class Seeds:
    """They are nodes 1, 2 and so on, and none of them is a step."""

    scripts: Mapping[str, Proposal] = dataclasses.field(default_factory=dict)  # By where each is from.
    match: Match | None = None

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A layer to go beneath the settings that were given."""
        layer: dict[str, Any] = {"agent.search.num_drafts": 1} if self.scripts else {}
        if not self.match:
            return layer
        stored = dict(flatten(self.match.source.config))
        outdated = {key for name in given for key in _OUTDATES.get(name, ())}
        if given.keys() & {"goal", "desc_file"} and not stored["eval"]:
            outdated.add("task.metric")
        return layer | {
            key: value for key, value in stored.items() if _TASK_KEYS.fullmatch(key) and key not in outdated
        }

    def pinned(self, wanted: SeedConfig) -> SeedConfig:
        """So that a resume finds the same, from any folder."""
        if self.match:
            return SeedConfig(self.match.sha, str(self.match.source.folder))
        return SeedConfig(file=wanted.file and str(Path(wanted.file).expanduser().absolute()))

    def lend_scorer(self, config: Config, journal: Journal) -> None:
        """A scorer written afresh would be another metric."""
        if self.match and _has_same_settings(self.match.source, dataclasses.asdict(config)):
            for topic in _WRITTEN:
                for reply in self.match.source.replies.get(topic, [])[-1:]:
                    journal.add_reply(topic, dataclasses.replace(reply, usage=Usage()))

    def begin(self, journal: Journal) -> None:
        for name in self.scripts:
            journal.begin(Move(SEED, hint=name, id=str(journal.tree.next_id)))

    def is_comparable(self, journal: Journal) -> bool:
        """Whether the earlier run's scores hold in this one."""
        if not self.match:
            return False
        old, new = self.match.source.task, journal.task
        return (
            bool(new.fingerprint)
            and (old.fingerprint, bool(old.unverified)) == (new.fingerprint, bool(new.unverified))
            and _has_same_settings(self.match.source, journal.config, ("seed", "task"))
        )

    def noted_in(self, info: TaskInfo) -> TaskInfo:
        if not self.match or self.match.source.task.fingerprint == info.fingerprint:
            return info
        note = (
            "The seed comes from a run with other data, folds or metric, so it is scored afresh. "
            "If that run chose it on rows that are sealed here, the sealed score leans optimistic."
        )
        return dataclasses.replace(info, notes=[*info.notes, note])

    def adopt(self, task: Task, journal: Journal) -> None:
        """Take over the scores that still hold. The search runs the other seeds."""
        if not (self.match and isinstance(task, Adopter) and self.is_comparable(journal)):
            return
        pending = {move.hint: move for move in journal.tree.pending.values() if move.operator == SEED}
        for old in self.match.nodes:
            move = pending.get(_name(self.match, old))
            if move and old.score and task.adopt(self.match.source, old, move.id):
                plan = self.scripts[move.hint].plan
                journal.add(
                    Node(
                        **vars(move),
                        status="ok",
                        score=old.score,
                        output=old.output,
                        seconds=old.seconds,
                        plan=plan,
                        files=old.files,
                    )
                )
                task.keep(journal.tree.nodes[move.id])

    def untried(self, portfolio: Mapping[str, Proposal], journal: Journal) -> Mapping[str, Proposal]:
        """Less those that the earlier run has scored on the same rows."""
        nodes = self.match.source.tree.nodes.values() if self.match and self.is_comparable(journal) else ()
        tried = {node.hint for node in nodes if node.operator == "portfolio" and node.status != "buggy"}
        return {name: script for name, script in portfolio.items() if name not in tried}


def find(config: Config) -> Seeds:
    wanted = config.seed_from
    if wanted.run and not wanted.sha:
        raise InputError("--seed-source-run only says where to look. Give --seed-from-sha too.")
    if wanted.sha and wanted.file:
        raise InputError("Give --seed-from-sha or --seed-from-file, not both.")
    if (wanted.sha or wanted.file) and config.kind == "repo":
        raise InputError(_NOT_FOR_REPOS)
    if wanted.file:
        return _from_file(Path(folders.find("--seed-from-file", wanted.file)))
    if not wanted.sha:
        return Seeds()
    match = _match(wanted.sha.strip().lower(), wanted.run, Path(config.log_dir).expanduser().absolute())
    scripts = {
        (name := _name(match, node)): Proposal(f"From {name}. {node.plan}".strip(), node.files)
        for node in match.nodes
    }
    return Seeds(scripts, match)


def _from_file(path: Path) -> Seeds:
    if path.suffix == ".ipynb":
        raise InputError(f"--seed-from-file needs a script. Export {path.name} as one first.")
    fits = path.is_file() and path.stat().st_size <= LARGEST_SCRIPT
    if not (fits and (code := decode(content := path.read_bytes())) and code.strip()):
        raise InputError(f"--seed-from-file: {path} must be a script of 1 to {LARGEST_SCRIPT:,} bytes.")
    if _CODING.match(code):  # It is run as UTF-8, and its strings must mean what they did.
        with suppress(SyntaxError, UnicodeError):
            code = decode_source(content)
        code = _CODING.sub(r"\1utf-8", code)
    return Seeds({path.name: Proposal(f"Your {path.name}.", {SCRIPT: re.sub(r"\r\n?", "\n", code)})})


def _match(prefix: str, run: str | None, log_dir: Path) -> Match:
    if not re.fullmatch(r"[\da-f]{6,64}", prefix):
        raise InputError(
            f"--seed-from-sha takes 6 to 64 hex digits of a hash that aide show prints, not {prefix!r}."
        )
    found: list[Match] = []
    others: list[Match] = []
    for source in _runs(run, log_dir):
        found += (one for one in _solutions(source) if one.sha.startswith(prefix))
        others = [*others[-4:], Match(best.sha, source, [best])] if (best := source.tree.best) else others
    if not found:
        known = f" The latest winners: {_listed(others[::-1])}." if others else ""
        raise InputError(
            f"No script or submission in {run or log_dir} has a hash that starts {prefix}.{known}"
        )
    if len({one.sha for one in found}) > 1:
        raise InputError(f"Several hashes start {prefix}: {_listed(found)}. Give more digits.")
    tasks = {
        (one.source.config["data_dir"], one.source.config["problem"], one.source.task.metric) for one in found
    }
    if len(tasks) > 1:
        raise InputError(f"Runs of different tasks have it: {_listed(found)}. Add --seed-source-run RUN.")
    match = max(reversed(found), key=_merit)
    if match.source.config["repo"]["path"]:
        raise InputError(_NOT_FOR_REPOS)
    return match


def _runs(run: str | None, log_dir: Path) -> Iterator[Journal]:
    """Oldest first."""
    if run:
        yield Journal.read(log_dir / run if (log_dir / run).is_dir() else Path(run).expanduser().absolute())
        return
    for path in sorted(log_dir.glob("*/journal.jsonl"), key=lambda path: path.stat().st_mtime):
        try:
            yield Journal.read(path.parent)
        except InputError as problem:
            log.warning("Not searched for the seed: %s: %s", path.parent.name, problem)


def _solutions(source: Journal) -> Iterator[Match]:
    nodes = source.tree.nodes
    yield from (Match(node.sha, source, [node]) for node in nodes.values() if node.files)
    yield from (Match(sha, source, [nodes[id] for id in ids]) for sha, ids in source.submissions.items())


def _merit(match: Match) -> tuple[bool, bool, float, bool]:
    node, task = match.nodes[0], match.source.task
    value = (node.value or 0) * (1 if task.maximize else -1)
    return node.status == "ok", not task.unverified, value, not node.same_as


def _name(match: Match, node: Node) -> str:
    assert match.source.folder
    return f"node {node.id} of {match.source.folder.name}"


def _listed(matches: list[Match]) -> str:
    def told(one: Match) -> str:
        node = one.nodes[0]
        score = f"{one.source.task.metric} {number(node.score.value)}" if node.score else node.status
        return f"{one.sha[:12]} ({_name(one, node)}, {score})"

    return "; ".join(map(told, matches[:10])) + (f"; and {len(matches) - 10} more" if matches[10:] else "")


def _has_same_settings(
    source: Journal, config: Mapping[str, Any], keys: tuple[str, ...] = ("goal", "eval", "desc_file", "task")
) -> bool:
    return all(source.config[key] == config[key] for key in keys)
