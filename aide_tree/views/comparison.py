"""Which runs may be set beside which, and what their seeds support."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from aide_tree.config import Config, flatten
from aide_tree.tree import Journal, Score, TaskInfo
from aide_tree.views import facts
from aide_tree.views.data import result_of
from aide_tree.views.text import count, line

LIMITS = {
    "agent.time_limit": "time_limit",
    "agent.cost_limit": "cost_limit",
}  # And the stop that each causes.
_CUT_SHORT = ("interrupted", "model_error", "usage_limit", "same_failure")
_INCIDENTAL = ("seed", "exp_name", "log_dir", "workspace_dir", "copy_data", "generate_report", "report.")
_IN_THE_NAME = ("data_dir", "agent.code.model", "agent.search.policy")
_DEFAULTS = dict(flatten(asdict(Config())))


def is_finished(journal: Journal | None) -> bool:
    """Whether the search ended of its own accord or at a limit, so that its score is its policy's."""
    return bool(journal and journal.ending and journal.ending.stop.reason not in _CUT_SHORT)


@dataclass(frozen=True)
class Entry:
    """A run, or a cell of a grid that has none."""

    task: str
    model: str
    policy: str
    seed: int
    journal: Journal | None = None
    problem: str = ""  # Why it does not count.
    settings: Mapping[str, Any] = field(default_factory=dict)  # Those that the names leave open.
    fingerprint: str = ""
    variant: str = ""  # The settings in which it differs from others of its task.

    @classmethod
    def of(cls, journal: Journal) -> Self:
        config = _DEFAULTS | dict(flatten(journal.config))
        if not any(config[key] for key in LIMITS):
            config["agent.steps"] = config["agent.steps"] or Config().agent.step_limit
        return cls(
            Path(config["data_dir"]).name if config["data_dir"] else line(journal.task.goal, 60),
            config["agent.code.model"] or ("your own" if journal.usage.calls else "none"),
            config["agent.search.policy"],
            config["seed"],
            journal,
            "" if is_finished(journal) else facts.why_stopped(journal),
            {key: value for key, value in config.items() if not key.startswith(_INCIDENTAL)},
            journal.task.fingerprint,
        )

    @property
    def scores(self) -> dict[str, float | None]:
        best = self.journal and self.journal.tree.best
        if not (self.journal and best):
            return dict.fromkeys(("best", "final", "sealed"))
        result = result_of(self.journal)
        final = result.ensemble.score.value if result.ensemble else best.value
        return {"best": best.value, "final": final, "sealed": result.sealed.value if result.sealed else None}


@dataclass
class Contender:
    model: str
    policy: str
    variant: str
    runs: dict[int, Entry] = field(default_factory=dict)  # By seed: those that finished with a score.
    failures: int = 0  # Runs that finished with none.

    @property
    def name(self) -> str:
        return f"{self.model} / {self.policy}" + f" ({self.variant})" * bool(self.variant)


class Board:
    """One task, metric and kind of trust. Its runs of any one seed have the same fingerprint."""

    def __init__(self, entries: list[Entry]) -> None:
        self.name = entries[0].task
        self.task: TaskInfo | None = next((one.journal.task for one in entries if one.journal), None)
        self.entries = _without_repeats(_with_variants(entries))
        by_name: dict[tuple[str, str, str], Contender] = {}
        for entry in (entry for entry in self.entries if not entry.problem):
            name = entry.model, entry.policy, entry.variant
            contender = by_name.setdefault(name, Contender(*name))
            if entry.scores["final"] is None:
                contender.failures += 1
            else:
                contender.runs[entry.seed] = entry
        self.contenders = [one for one in by_name.values() if one.runs]
        seeds = {seed for one in self.contenders for seed in one.runs}
        self.seeds = sorted(seeds.intersection(*(one.runs for one in self.contenders)))
        self._scored = [entry for one in self.contenders for entry in one.runs.values()]
        # Validation scores favour whoever tried the most scripts, and sealed rows do not.
        self.basis = "final" if any(one.scores["sealed"] is None for one in self._scored) else "sealed"
        self.contenders.sort(key=lambda one: (sum(self._losses(one)), one.name))

    def counted(self, contender: Contender) -> list[Entry]:
        """Its runs on the seeds that all have; if there are none such, all its runs."""
        return [contender.runs[seed] for seed in self.seeds or contender.runs]

    def place(self, contender: Contender) -> int | None:
        mine = sum(self._losses(contender))
        return 1 + sum(sum(self._losses(one)) < mine for one in self.contenders) if self.seeds else None

    def rank(self, entry: Entry) -> int | None:
        """Among the runs of its seed."""
        if entry.problem or entry.scores["final"] is None:
            return None
        rivals = (one.runs[entry.seed] for one in self.contenders if entry.seed in one.runs)
        return 1 + sum(self._loss(rival) < self._loss(entry) for rival in rivals)

    @property
    def verdict(self) -> str:
        if len(self.contenders) < 2:
            return "Nothing to rank it against." if self.contenders else "No run finished with a score."
        if not self.seeds:
            return "Not ranked: no seed has a score from every contender."
        first, *others = self.contenders
        basis = "sealed rows" if self.basis == "sealed" else "validation scores, which lean optimistic"
        over = f"over {count(len(self.seeds), 'shared seed')}, on {basis}"
        if len(self.seeds) < 3:
            return f"No winner: it takes 3 seeds to tell a lead from noise. The order is {over}."
        if first.failures:
            return (
                f"No winner: {first.name} leads {over}, but found nothing in {count(first.failures, 'run')}."
            )
        for other in others:
            mine, theirs = self._losses(first), self._losses(other)
            gain = Score(fmean(mine), mine).gain_over(Score(fmean(theirs), theirs), maximize=False)
            # Seeds that changed nothing are one measurement, however many they are.
            if not gain.beyond_noise or len({*zip(mine, theirs, strict=True)}) < 3:
                return f"No winner: {first.name} is not clearly ahead of {other.name} {over}."
        return f"Winner: {first.name}, ahead of every other with a score, beyond noise {over}."

    def _losses(self, contender: Contender) -> list[float]:
        return [self._loss(contender.runs[seed]) for seed in self.seeds]

    def _loss(self, entry: Entry) -> float:
        value = entry.scores[self.basis]
        assert self.task and value is not None
        return -value if self.task.maximize else value


def boards(entries: Iterable[Entry]) -> list[Board]:
    """A run joins those with its fingerprint, or else other seeds of the same task settings."""
    groups: list[list[Entry]] = []
    by_print: dict[object, list[Entry]] = {}
    by_setup: defaultdict[object, list[list[Entry]]] = defaultdict(list)
    by_task: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: (entry.journal is None, entry.seed)):
        if entry.journal is None:
            group = by_task.setdefault(entry.task, [])
        else:
            task = entry.journal.task
            kind = task.metric, task.maximize, bool(task.unverified)
            named = entry.task if "data_dir" not in entry.settings else ""  # A grid's tasks stay apart.
            mark, alike = (kind, named, entry.fingerprint), by_setup[kind, entry.task, _setup(entry)]
            if not entry.fingerprint:
                group = []
            elif mark in by_print:
                group = by_print[mark]
            else:  # If one setup has given two fingerprints for a seed, it says nothing of the data.
                is_free = len(alike) == 1 and all(other.seed != entry.seed for other in alike[0])
                group = by_print[mark] = alike[0] if is_free else []
            if entry.fingerprint and not any(group is other for other in alike):
                alike.append(group)
            by_task.setdefault(entry.task, group)
        groups += [group] * (not group)
        group.append(entry)
    return [Board(group) for group in groups]


def _setup(entry: Entry) -> str:
    """The settings that pose the task, as against those that say how to search."""
    how = ("agent.", "exec.", "codex.")
    posing = [item for item in entry.settings.items() if not item[0].startswith(how)]
    return repr([sorted(posing), entry.settings.get("agent.k_fold_validation")])


def _with_variants(entries: list[Entry]) -> list[Entry]:
    begun = [entry for entry in entries if entry.journal]
    stops = {one.journal.ending.stop.reason for one in begun if one.journal and one.journal.ending}
    unreached = [key for key, stop in LIMITS.items() if stop not in stops]
    keys = sorted({key for entry in begun for key in entry.settings} - {*_IN_THE_NAME, *unreached})
    differing = [
        key for key in keys if len({repr(one.settings[key]) for one in begun if key in one.settings}) > 1
    ]

    def variant(entry: Entry) -> str:
        values = ((key, entry.settings.get(key, _DEFAULTS.get(key))) for key in differing)
        return ", ".join(f"{key}={value}" for key, value in values if value != _DEFAULTS.get(key))

    return [replace(entry, variant=variant(entry)) for entry in entries]


def _without_repeats(entries: list[Entry]) -> list[Entry]:
    """In the order of the rows. A second run of one seed is not a second seed."""

    def name(entry: Entry) -> tuple[str, str, str, int]:
        return entry.model, entry.policy, entry.variant, entry.seed

    last = {name(entry): entry for entry in entries if not entry.problem}
    repeated = "A later run has the same settings and seed, and counts in its place."
    return [
        entry if entry.problem or last[name(entry)] is entry else replace(entry, problem=repeated)
        for entry in sorted(entries, key=name)
    ]
