"""`aide ui`: start and watch runs in a browser."""

from aide_tree.web.server import serve

__all__ = ["serve"]
