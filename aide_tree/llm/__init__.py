"""Choosing language models, calling them and reading what they say."""

from aide_tree.llm.backend import Backend, ModelError, PromptTooLong, Request
from aide_tree.llm.choose import Backends, choose_backends
from aide_tree.llm.edits import UnreadableReply
from aide_tree.llm.model import Model
from aide_tree.llm.replies import read_json, read_program

__all__ = [
    "Backend",
    "Backends",
    "Model",
    "ModelError",
    "PromptTooLong",
    "Request",
    "UnreadableReply",
    "choose_backends",
    "read_json",
    "read_program",
]
