"""Running untrusted scripts."""

from aide_tree.interpreter.local import LocalRunner
from aide_tree.interpreter.runner import Job, Machine, Outcome, Runner

__all__ = ["Job", "LocalRunner", "Machine", "Outcome", "Runner"]
