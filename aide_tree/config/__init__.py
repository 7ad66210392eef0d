"""The settings of a run, and the one home of every default."""

from aide_tree.config.loading import flatten, load, read_file, to_yaml
from aide_tree.config.schema import (
    DEFAULT_STEPS,
    HEURISTIC_SECONDS,
    KEYS,
    AgentConfig,
    Config,
    ExecConfig,
    RepoConfig,
    SeedConfig,
    TaskConfig,
)

__all__ = [
    "DEFAULT_STEPS",
    "HEURISTIC_SECONDS",
    "KEYS",
    "AgentConfig",
    "Config",
    "ExecConfig",
    "RepoConfig",
    "SeedConfig",
    "TaskConfig",
    "flatten",
    "load",
    "read_file",
    "to_yaml",
]
