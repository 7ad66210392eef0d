"""Prompts, portfolio scripts and the page, shipped as `aide_tree.templates`."""
