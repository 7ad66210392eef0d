"""Reading a program or a JSON object out of whatever a model wrote."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from aide_tree.llm.edits import UnreadableReply, apply_edits, has_edits, split_edits
from aide_tree.llm.fences import Block, find_blocks, prose, tidy
from aide_tree.llm.scripts import IMPORT, is_fragment, is_meant_as_script, is_script, parse

THINKING = "think|thinking|thought|reasoning"
_QUOTE_OR_CLOSING = re.compile(rf'(?<!\\)"(?:\\.|[^"\\\n])*+"|</({THINKING})>(?![\'`])')
_CODE_LINE = re.compile(
    r"\s*(import \w|from \S+ import |(def|class|raise|assert) \w|(if|for|while|with|try)\b.*:"
    r"|@\w|\"\"\"|[)\]}]|[\w.]+(, \w+)*(\[.*\])? ?[-+*/]?=|[\w.]+[(\[])"
)
_SEND_SCRIPT = "send the whole script in one ```python block"


def read_program(text: str, base: str | None = None) -> tuple[str, str]:
    """The plan and the script in a reply. With `base`, the reply may hold edits to it instead."""
    text = _without_thinking(re.sub(r"\r\n?", "\n", text))
    if base is None or not has_edits(text):
        return _read_whole(text, base)
    try:
        around, edits = split_edits(text)
        return prose(around), apply_edits(base, edits)
    except UnreadableReply as problem:
        try:
            return _read_whole(text, base)
        except UnreadableReply:
            raise problem from None


def read_json(text: str) -> dict[str, Any] | None:
    """The last whole JSON object in a reply. An object inside a broken or cut-off one does not count."""
    if (whole := _load(text)) is not None:
        return whole if isinstance(whole, dict) else None
    text = _without_thinking(text)
    found, position = None, 0
    while opening := re.compile(r'\{\s*"').search(text, position):
        depth = 0
        for token in re.compile(r'"(?:\\.|[^"\\])*+"?|[{}]', re.DOTALL).finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            position = token.end()
            if depth == 0:
                break
        else:
            return None
        found = _load(text[opening.start() : position]) or found
    return found


def read_verdict(text: str, words: Sequence[str]) -> tuple[str, str]:
    """Which of the words the reply gives as its answer, and what follows it; or nothing.

    The word must stand by itself at the start of the first or last line, as in "STOP: no more gains".
    """
    lines = prose(_without_thinking(text)).strip().splitlines()
    mark = r"[\s#>*_`\"']*"
    answer = rf"(?i){mark}(?:(?:verdict|decision|directive|answer){mark}:{mark})?({'|'.join(words)}){mark}"
    for at in (0, len(lines) - 1) if lines else ():
        if found := re.fullmatch(
            rf"{answer}(?:(?:[:.!\u2013\u2014]|-\s|(?<=(?-i:[A-Z])),){mark}(.*))?", lines[at][:2000]
        ):
            return found[1].lower(), " ".join([found[2] or "", *lines[at + 1 :]]).strip()[:500]
    return "", ""


def _load(text: str) -> Any:
    def finite(number: str) -> float | None:
        return float(number) if math.isfinite(float(number)) else None

    try:
        return json.loads(text, strict=False, parse_float=finite, parse_constant=finite)
    except (ValueError, RecursionError):
        return None


def _without_thinking(text: str) -> str:
    while opening := re.match(rf"\s*<({THINKING})>", text):
        text = text.partition(f"</{opening[1]}>")[2]
    # Chat templates may write the opening tag themselves. A tag in quotes or in a script is only text.
    closings = [token for token in _QUOTE_OR_CLOSING.finditer(text) if token[1]]
    if not closings or is_script(text):
        return text
    scripts = [block for block in find_blocks(text) if parse(block.body)]
    for closing in closings:
        if not any(block.start < closing.start() < block.end for block in scripts):
            before, opened, _ = text[: closing.start()].partition(closing[0].replace("/", ""))
            return (before if opened else "") + text[closing.end() :]
    return text


def _read_whole(text: str, base: str | None) -> tuple[str, str]:
    blocks = [] if is_script(text) else [block for block in find_blocks(text) if _holds_script(block)]
    plan, scripts = (prose(text), [block.body for block in blocks]) if blocks else _read_unfenced(text)
    if not scripts:
        what = "edits, but there is no script to edit" if has_edits(text) else "no Python script"
        raise UnreadableReply(f"The reply holds {what}: {_SEND_SCRIPT}.")
    if base is not None:
        # A reply may quote the old script beside the new one.
        scripts = [code for code in scripts if code != tidy(base)] or scripts
        scripts = [code for code in scripts if not is_fragment(code, base)]
        if not scripts:
            raise UnreadableReply(
                f"The reply holds only a part of the script: {_SEND_SCRIPT} with nothing left out, "
                "or send SEARCH/REPLACE edits."
            )
    scripts = [code for code in scripts if IMPORT.search(code)] or scripts
    longest = max(map(len, scripts))
    # Of two full versions the later is the corrected one.
    code = [code for code in scripts if len(code) >= 0.7 * longest][-1]
    if any(block.body == code and not block.closed for block in blocks) and not parse(code):
        raise UnreadableReply(f"The reply ended in the middle of the code: be briefer, and {_SEND_SCRIPT}.")
    return plan, code


def _holds_script(block: Block) -> bool:
    if (block.label and not block.python) or (has_edits(block.body) and not parse(block.body)):
        return False
    return is_meant_as_script(block.body, labelled=block.python)


def _read_unfenced(text: str) -> tuple[str, list[str]]:
    """Valid code with no fence, alone or with prose before and after it."""
    if is_script(tidy(text)):
        return "", [tidy(text)]
    lines = text.split("\n")
    code = [number for number, line in enumerate(lines) if _CODE_LINE.match(line)]
    if not code or has_edits(text) or find_blocks(text):
        return "", []
    start, end = code[0], code[-1] + 1
    while start and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    while end < len(lines) and (lines[end][:1] in (" ", "\t", "#") or not lines[end]):
        end += 1
    script = tidy("\n".join(lines[start:end]))
    return "\n".join(lines[:start] + lines[end:]).strip(), [script] if is_script(script) else []
