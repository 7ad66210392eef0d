"""What the user asked for, and the error for when that is not enough."""

from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt

from aide_tree.errors import InputError


@dataclass(frozen=True)
class Wish:
    """What the user wrote."""

    goal: str
    eval: str
    description: str

    @property
    def headline(self) -> str:
        """The goal, or else the description's title and first paragraph, without their Markdown."""
        if self.goal:
            return self.goal
        blocks: dict[str, str] = {}
        for opening, block in pairwise(MarkdownIt().enable("table").parse(self.description)):
            parts = (
                part.content if part.type in ("text", "code_inline") else " " * part.type.endswith("break")
                for part in block.children or ()
            )
            if (text := "".join(parts).strip()) and "p" not in blocks:
                blocks.setdefault(opening.tag, text)
        return ": ".join(blocks[tag] for tag in ("h1", "p") if tag in blocks) or next(
            iter(blocks.values()), self.description
        )


class Unsettled(InputError):
    """The files and the words leave the target or the metric open. A model may be able to tell."""

    def __init__(self, key: str, doubt: str, choices: str) -> None:
        super().__init__(f"{doubt}. Set task.{key} to one of {choices}.")
        self.key = key
