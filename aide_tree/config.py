"""Every setting, with its type and its default."""

import dataclasses
import json
import math
import os
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from aide_tree.errors import InputError, did_you_mean
from aide_tree.files import decode

DEFAULT_STEPS = 20


@dataclass
class ModelConfig:
    model: str | None = None
    temp: float | None = None
    price: str | None = None


@dataclass
class CodeModelConfig(ModelConfig):
    codex_branch_sessions: bool = False


@dataclass
class CodexLimits:
    usedPercent: int | None = None


@dataclass
class CodexConfig:
    limits: CodexLimits = field(default_factory=CodexLimits)


@dataclass
class SearchConfig:
    policy: str | None = None
    population: int = 5
    num_drafts: int = 5
    debug_prob: float = 0.5
    max_debug_depth: int = 3
    code_ahead: int = 4
    patience: int | None = None
    prune: bool = True
    tune: bool = True
    operators: list[str] = field(default_factory=list)


@dataclass
class AgentConfig:
    mode: str | None = None
    steps: int | None = None
    time_limit: float | None = None
    cost_limit: float | None = None
    k_fold_validation: int | None = None
    portfolio: bool = True
    ensemble: bool = True
    data_preview: bool = True
    expose_prediction: bool = False
    code: CodeModelConfig = field(default_factory=CodeModelConfig)
    feedback: ModelConfig = field(default_factory=ModelConfig)
    search: SearchConfig = field(default_factory=SearchConfig)

    @property
    def step_limit(self) -> int | None:
        return self.steps or (None if self.time_limit or self.cost_limit else DEFAULT_STEPS)


@dataclass
class TaskConfig:
    kind: str = "dataset"
    target: str | None = None
    metric: str | None = None
    id: str | None = None
    positive: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    horizon: int | None = None
    multi_label: bool | None = None
    solve: str | None = None
    scoring: str = "referee"
    keep: list[str] = field(default_factory=list)


@dataclass
class RepoConfig:
    path: str | None = None
    files: list[str] = field(default_factory=list)
    command: str | None = None
    metric: str | None = None
    maximize: bool | None = None
    quick_command: str | None = None
    context: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    max_files: int = 1
    max_lines: int = 500
    min_gain_per_line: float = 0.0001
    repeats: int = 3


@dataclass
class ExecConfig:
    timeout: float = 3600
    workers: int | None = None
    memory: str | None = None
    network: bool = False
    sandbox: bool = True
    read: list[str] = field(default_factory=list)
    python: str | None = None
    runner: str = "local"


@dataclass
class SeedConfig:
    sha: str | None = None
    run: str | None = None
    file: str | None = None


@dataclass
class Config:
    data_dir: str | None = None
    problem: str | None = None
    goal: str | None = None
    eval: str | None = None
    desc_file: str | None = None
    exp_name: str | None = None
    log_dir: str = "logs"
    workspace_dir: str = "workspaces"
    copy_data: bool = False
    preprocess_data: bool = True
    generate_report: bool = True
    seed: int = 0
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


_RANGES = {
    "seed": (0, 2**32 - 1),
    "task.horizon": (1, math.inf),
    "agent.steps": (1, math.inf),
    "agent.time_limit": (1, math.inf),
    "agent.cost_limit": (0.0001, math.inf),
    "codex.limits.usedPercent": (0, 100),
    "agent.k_fold_validation": (1, 100),
    "agent.code.temp": (0, 2),
    "agent.feedback.temp": (0, 2),
    "agent.search.num_drafts": (0, math.inf),
    "agent.search.debug_prob": (0, 1),
    "agent.search.max_debug_depth": (0, math.inf),
    "agent.search.code_ahead": (0, math.inf),
    "agent.search.population": (1, math.inf),
    "agent.search.patience": (1, math.inf),
    "repo.max_files": (1, math.inf),
    "repo.max_lines": (1, math.inf),
    "repo.min_gain_per_line": (0, math.inf),
    "repo.repeats": (1, math.inf),
    "exec.timeout": (0.1, math.inf),
    "exec.workers": (1, math.inf),
    "report.temp": (0, 2),
}
_KIND_NAMES = {int: "a whole number", float: "a number", bool: "true or false", list: "a list such as [a,b]"}


def load(*layers: Mapping[str, Any]) -> Config:
    """Apply layers of settings, nested or with dotted keys, over the defaults. Later layers win."""
    config = Config()
    for layer in layers:
        for key, value in flatten(layer):
            if key not in KEYS:
                raise InputError(f"Unknown key {key!r}.{_suggest_key(key)}")
            *sections, name = key.split(".")
            setattr(reduce(getattr, sections, config), name, _convert(key, value))
    return config


def read_file(path: Path) -> dict[str, Any]:
    """Read a YAML file of settings. Scalars stay text, as on the command line, so `goal: no` is a word."""
    try:
        settings = yaml.load(decode(path.read_bytes()) or "", yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as problem:
        raise InputError(f"Cannot read the settings in {path}: {' '.join(str(problem).split())}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold lines such as 'goal: Predict the price'.")
    return settings


def to_yaml(config: Config) -> str:
    return yaml.safe_dump(dataclasses.asdict(config), sort_keys=False, allow_unicode=True)


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _types(section: type, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, kind in typing.get_type_hints(section).items():
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            yield from _types(kind, f"{prefix}{name}.")
        else:
            yield prefix + name, kind


KEYS = dict(_types(Config))


def _suggest_key(key: str) -> str:
    # `steps=5` is a likelier slip than a misspelling, and is too short to look like `agent.steps`.
    longer = [known for known in KEYS if known.endswith(f".{key}") or known.startswith(f"{key}.")]
    return f" Did you mean {longer[0]!r}?" if longer else did_you_mean(key, KEYS)


def _convert(key: str, value: Any) -> Any:
    kinds = [typing.get_origin(KEYS[key]), *typing.get_args(KEYS[key]), KEYS[key]]
    if type(None) in kinds and value in (None, "null", ""):
        return None
    if key == "task.target" and isinstance(value, list | tuple):
        return json.dumps(list(map(str, value)), ensure_ascii=False)
    if list not in kinds and str in kinds:
        # Text bypasses OmegaConf, which would expand `${x}` and take `???` for a missing value.
        if not isinstance(value, str | os.PathLike | int | float):
            raise InputError(f"{key} must be text, not {value!r}.")
        return str(value)
    try:
        if list in kinds:
            items = yaml.load(value, yaml.BaseLoader) if isinstance(value, str) else value
            return [os.fspath(item) for item in (items if isinstance(items, list | tuple) else [items])]
        schema = OmegaConf.structured(dataclasses.make_dataclass("Setting", [("value", KEYS[key])]))
        OmegaConf.update(schema, "value", value)
        converted = schema.value
    except (OmegaConfBaseException, yaml.YAMLError, TypeError):
        expected = next(name for kind, name in _KIND_NAMES.items() if kind in kinds)
        raise InputError(f"{key} must be {expected}, not {value!r}.") from None
    low, high = _RANGES.get(key, (-math.inf, math.inf))
    if not (low <= converted <= high and math.isfinite(converted)):
        bounds = f"{low} or more" if high == math.inf else f"between {low} and {high}"
        raise InputError(f"{key} must be {bounds}, not {value}.")
    return converted
