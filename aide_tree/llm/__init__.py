"""Choosing language models, calling them and reading what they say."""

from aide_tree.llm.backend import Backend, LimitReached, ModelError, PromptTooLong, Request
from aide_tree.llm.choose import Backends, choose_backends
from aide_tree.llm.edits import UnreadableReply
from aide_tree.llm.model import Model
from aide_tree.llm.replies import read_json, read_program
from aide_tree.llm.roles import Models, open_models

__all__ = [
    "Backend",
    "Backends",
    "LimitReached",
    "Model",
    "ModelError",
    "Models",
    "PromptTooLong",
    "Request",
    "UnreadableReply",
    "choose_backends",
    "open_models",
    "read_json",
    "read_program",
]
