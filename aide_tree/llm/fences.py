"""Finding the fenced blocks in Markdown, including code whose own strings hold fences."""

import re
import textwrap
from dataclasses import dataclass

from aide_tree.llm.scripts import parse

_OPENING = re.compile(
    r"^(?P<indent>[ \t]*)(?P<fence>`{3,}+|~{3,}+)[ \t]*(?P<label>[^\s`]*+)[^`\n]*\n"
    r"|(?<!`)(?P<late>```)(?P<late_label>python3?|py)[ \t]*\n",  # At the end of a line of prose.
    re.MULTILINE | re.IGNORECASE,
)
_STRING = r'''"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^\\"\n])*+"|'(?:\\.|[^\\'\n])*+\''''


@dataclass(frozen=True)
class Block:
    label: str
    body: str
    start: int
    end: int
    closed: bool

    @property
    def python(self) -> bool:
        return bool(re.match(r"\W*(i?python|py)\d*\b|.*\.py$", self.label))


def find_blocks(text: str) -> list[Block]:
    blocks: list[Block] = []
    while opening := _OPENING.search(text, blocks[-1].end if blocks else 0):
        blocks.append(_read_block(text, opening))
    return blocks


def prose(text: str) -> str:
    """The text outside the blocks."""
    edges = [0, *(edge for block in find_blocks(text) for edge in (block.start, block.end)), len(text)]
    parts = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return "\n\n".join(filter(None, parts))


def tidy(code: str, indent: str = "") -> str:
    """Code moved to the left margin, with no blank lines before it and one line end after it."""
    code = re.sub(r"\A\s*\n", "", code).rstrip() + "\n"
    if code.startswith(indent):
        code = re.sub(f"(?m)^{indent}", "", code)
    return textwrap.dedent(code) if code[0] in " \t" else code


def _read_block(text: str, opening: re.Match[str]) -> Block:
    fence, label = opening["fence"] or opening["late"], opening["label"] or opening["late_label"] or ""

    def up_to(closing: re.Match[str] | None) -> Block:
        stop, end = closing.span() if closing else (len(text), len(text))
        body = tidy(text[opening.end() : stop], opening["indent"] or "")
        return Block(label.lower(), body, opening.start(), end, closed=bool(closing))

    # Backticks may follow the last line of code directly.
    start = r"^[ \t]*" if fence[0] == "~" else r"(?:^[ \t]*|(?<=[\w)\]]))"
    closing = rf"(?P<closing>{start}{fence}{fence[0]}*+[ \t]*$)"
    block = up_to(re.compile(closing, re.MULTILINE).search(text, opening.end()))
    if (block.python or not label) and re.search("'''|\"\"\"", block.body) and not parse(block.body):
        tokens = re.compile(rf"{closing}|#[^\n]*|(?<!\\)(?:{_STRING})", re.MULTILINE | re.DOTALL).finditer(
            text, opening.end()
        )
        longer = up_to(next((token for token in tokens if token["closing"]), None))
        return longer if parse(longer.body) else block
    return block
