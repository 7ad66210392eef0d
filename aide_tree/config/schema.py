"""Every setting: its type, default, range and meaning. docs/configuration.md is made from this."""

import copy
import dataclasses
import math
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

DEFAULT_STEPS = 20
HEURISTIC_SECONDS = 60  # With no model and no limit. The usual steps are too few for a blind search.


class Key(NamedTuple):
    kind: Any
    default: Any
    meaning: str
    low: float
    high: float
    auto: str  # What stands for a default of None.

    @property
    def bounds(self) -> str:
        return f"{self.low} or more" if self.high == math.inf else f"between {self.low} and {self.high}"


def key(default: Any, meaning: str, low: float = -math.inf, high: float = math.inf, *, auto: str = "") -> Any:
    about = Key(None, default, meaning, low, high, auto)
    return field(default_factory=lambda: copy.copy(default), metadata={"about": about})


@dataclass
class ModelConfig:
    model: str | None = key(None, "The [model](models.md) for this role.", auto="follows the code model")
    temp: float | None = key(None, "Its temperature.", 0, 2, auto="the provider's")
    price: str | None = key(
        None, "Dollars for a million tokens in and out, such as `2/10`.", auto="as listed"
    )


@dataclass
class CodeModelConfig(ModelConfig):
    model: str | None = key(
        None, "The [model](models.md) that writes scripts, or `module:Class`.", auto="from the API key"
    )
    codex_branch_sessions: bool = key(False, "Keep a [Codex](codex.md) conversation for each parent.")


@dataclass
class CodexLimits:
    usedPercent: int | None = key(None, "Stop above this share of the [Codex](codex.md) allowance.", 0, 100)


@dataclass
class CodexConfig:
    limits: CodexLimits = field(default_factory=CodexLimits)


@dataclass
class SearchConfig:
    policy: str | None = key(
        None,
        "Or `greedy`, `linear`, `critic` or `module:Class`; see [search](search.md).",
        auto="`adaptive`; `evolve` for a heuristic; `climb` for a repository",
    )
    population: int = key(5, "The members that `evolve` keeps.", 1)
    num_drafts: int = key(5, "Scripts written from scratch at the start; 1 with a seed, which counts.", 0)
    debug_prob: float = key(0.5, "The chance of fixing a failed script when there is one.", 0, 1)
    max_debug_depth: int = key(3, "Fixes in a row before a script is given up.", 0)
    code_ahead: int = key(4, "Requests for code at once. `0` does one thing at a time.", 0)
    patience: int | None = key(None, "Stop after this many steps with no gain beyond noise.", 1)
    prune: bool = key(True, "Stop clear losers before their last fold.")
    tune: bool = key(True, "Search marked constants on idle workers.")
    operators: list[str] = key([], "Your own operators, as `module:Class`.")


@dataclass
class AgentConfig:
    mode: str | None = key(None, "`ag_generator` runs [AutoGluon's generators](autogluon.md), not a search.")
    steps: int | None = key(
        None,
        "Model-written nodes, or all nodes with no model.",
        1,
        auto=f"{DEFAULT_STEPS}, unless a time or cost limit is set",
    )
    time_limit: float | None = key(
        None,
        "Seconds for the whole run, final fit and earlier starts included. "
        f"For a heuristic with no model and no other limit, {HEURISTIC_SECONDS}.",
        1,
    )
    cost_limit: float | None = key(
        None, "US dollars for the whole run; see [money](models.md#money).", 0.0001
    )
    k_fold_validation: int | None = key(
        None, "Number of [folds](scores.md#folds); 1 is a single holdout.", 1, 100, auto="from the data"
    )
    portfolio: bool = key(True, "`false` leaves only model-written nodes: no portfolio and no tuning.")
    ensemble: bool = key(True, "Average several scripts when that beats the best one.")
    data_preview: bool = key(True, "Describe the columns and files in prompts.")
    expose_prediction: bool = key(False, "Ask the model for a `predict()` function in each script.")
    code: CodeModelConfig = field(default_factory=CodeModelConfig)
    feedback: ModelConfig = field(default_factory=ModelConfig)
    search: SearchConfig = field(default_factory=SearchConfig)

    @property
    def step_limit(self) -> int | None:
        return self.steps or (None if self.time_limit or self.cost_limit else DEFAULT_STEPS)


@dataclass
class TaskConfig:
    kind: str = key("dataset", "Or your own task, as `module:Class`.")
    target: str | None = key(None, "The column to predict, or several as `[a,b]`.", auto="inferred")
    metric: str | None = key(None, "A built-in name, or `file.py:function`.", auto="inferred")
    id: str | None = key(None, "The column that names each row.", auto="inferred")
    positive: str | None = key(None, "The positive one of two classes.", auto="inferred")
    group: str | None = key(None, "The column whose groups stay in one fold, or `none`.", auto="inferred")
    time: str | None = key(None, "The column that orders the folds, or `none`.", auto="inferred")
    weight: str | None = key(None, "The column of each row's weight, or `none`.", auto="inferred")
    horizon: int | None = key(None, "How many periods a forecast reaches ahead.", 1, auto="inferred")
    multi_label: bool | None = key(None, "Whether the target's cells list several labels.", auto="inferred")
    solve: str | None = key(
        None,
        "Set by `from_arrays`: lets a candidate be a `solve` function on a `frame`, "
        "or on arrays with rows of a shape such as `8x8`.",
    )
    scoring: str = key(
        "referee",
        "`items` has [a model write the splitter](written-scorers.md). `reported` has the feedback model "
        "read the score that each script prints, which is unverified.",
    )
    keep: list[str] = key(
        [], "Columns, files or patterns that scripts may use though they would be withheld."
    )


@dataclass
class RepoConfig:
    path: str | None = key(None, "Instead of `data_dir`: the repository.")
    files: list[str] = key([], "Patterns for the files that may change.")
    command: str | None = key(None, "What evaluates a candidate.")
    metric: str | None = key(None, "The name of the score that it prints.")
    maximize: bool | None = key(None, "Whether higher is better.")
    quick_command: str | None = key(None, "Screens a candidate first.")
    context: list[str] = key([], "Files that the model may read.")
    env: list[str] = key([], "Variables that the command gets.")
    max_files: int = key(1, "Files that one experiment may change.", 1)
    max_lines: int = key(500, "Lines that a file may grow to.", 1)
    min_gain_per_line: float = key(
        0.0001, "The gain that each net added line must bring, as a share of the baseline's score.", 0
    )
    repeats: int = key(3, "Runs that measure noise and confirm a gain within it. `1` trusts every score.", 1)


@dataclass
class ExecConfig:
    timeout: float = key(3600, "Seconds for one job, which is one script on one fold.", 0.1)
    workers: int | None = key(None, "Jobs at once.", 1, auto="from the cores")
    memory: str | None = key(None, "Resident memory for one job, such as `4GB`.", auto="from the machine")
    network: bool = key(False, "Let scripts use the network.")
    sandbox: bool = key(True, "`off` runs scripts with your own rights, and marks their scores unverified.")
    read: list[str] = key([], "More paths that scripts may read.")
    python: str | None = key(None, "The interpreter for scripts.", auto="the current one")
    runner: str = key("local", "Or [`ray`](ray.md), or `module:Class`.")


@dataclass
class SeedConfig:
    sha: str | None = key(None, "Or `--seed-from-sha`: the hash of an earlier script or submission.")
    run: str | None = key(None, "Or `--seed-source-run`: the one run in which to look for it.")
    file: str | None = key(None, "Or `--seed-from-file`: your own script.")


@dataclass
class Config:
    data_dir: str | None = key(
        None, "A folder or one table. `example_tasks/NAME` is found in the package too."
    )
    problem: str | None = key(None, "Instead of `data_dir`: the folder of a [heuristic](heuristics.md).")
    goal: str | None = key(None, "What to predict, in plain words.")
    eval: str | None = key(None, "How to measure it, in plain words.")
    desc_file: str | None = key(None, "A longer description, in place of or beside those.")
    exp_name: str | None = key(None, "The name after the run's number.", auto="the data's name")
    log_dir: str = key("logs", "Where [run folders](runs.md) go.")
    workspace_dir: str = key("workspaces", "Scratch space, cleared when a run stops.")
    copy_data: bool = key(False, "Copy the other data files into the workspace instead of linking them.")
    preprocess_data: bool = key(True, "Unpack archives, in the workspace.")
    generate_report: bool = key(True, "Write `report.md`.")
    seed: int = key(0, "Seeds the splits, the search and each script.", 0, 2**32 - 1)
    seed_from: SeedConfig = field(default_factory=SeedConfig)
    agent: AgentConfig = field(default_factory=AgentConfig)
    task: TaskConfig = field(default_factory=TaskConfig)
    repo: RepoConfig = field(default_factory=RepoConfig)
    exec: ExecConfig = field(default_factory=ExecConfig)
    report: ModelConfig = field(default_factory=ModelConfig)
    codex: CodexConfig = field(default_factory=CodexConfig)

    @property
    def kind(self) -> str:
        """Of the task: dataset, heuristic, repo, or a user's `module:Class`."""
        return "heuristic" if self.problem else "repo" if self.repo.path else self.task.kind

    @property
    def policy(self) -> str:
        return self.agent.search.policy or {"heuristic": "evolve", "repo": "climb"}.get(self.kind, "adaptive")


def _keys(section: type, prefix: str = "") -> Iterator[tuple[str, Key]]:
    kinds = typing.get_type_hints(section)
    for one in dataclasses.fields(section):
        if one.metadata:
            yield prefix + one.name, one.metadata["about"]._replace(kind=kinds[one.name])
        else:
            yield from _keys(kinds[one.name], f"{prefix}{one.name}.")


KEYS = dict(_keys(Config))
