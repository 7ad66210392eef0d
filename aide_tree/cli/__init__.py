"""The `aide` command."""

from aide_tree.cli.commands import main

__all__ = ["main"]
