"""Search-and-replace edits, applied in spite of the white space that models get wrong."""

import re
from dataclasses import dataclass

from aide_tree.llm.scripts import parse

MARKER = re.compile(r"^[ \t]*(<{5,9} *SEARCH|={7}|>{5,9} *REPLACE)[ \t]*$\n?", re.MULTILINE)
_FORM = "the lines <<<<<<< SEARCH, ======= and >>>>>>> REPLACE, once each and in that order"


class UnreadableReply(ValueError):
    """The message is for the model: it says what to do differently."""


@dataclass(frozen=True)
class Edit:
    search: str
    replace: str


def has_edits(text: str) -> bool:
    return any(marker != "=======" for marker in MARKER.findall(text))


def split_edits(text: str) -> tuple[str, list[Edit]]:
    """The text around the edit blocks, and the edits."""
    around, *rest = MARKER.split(text)
    edits: list[Edit] = []
    sections: list[str] = []
    for marker, section in zip(rest[::2], rest[1::2], strict=True):
        if marker[0] == "=" and not sections:  # It underlines a heading.
            around += section
        elif marker[0] != "<=>"[len(sections)]:
            raise UnreadableReply(f"Edit {len(edits) + 1} is malformed: it needs {_FORM}.")
        elif marker[0] == ">":
            edits.append(Edit(*sections))
            around, sections = around + section, []
        else:
            sections.append(section)
    if sections:
        raise UnreadableReply(f"Edit {len(edits) + 1} is unfinished: it needs {_FORM}.")
    return around, edits


def occurs(code: str, search: str) -> bool:
    return bool(search.strip()) and "".join(search.split()) in "".join(code.split())


def apply_edits(code: str, edits: list[Edit], what: str = "the script", first: int = 1) -> str:
    for number, edit in enumerate(edits, first):
        if not edit.search.strip():
            raise UnreadableReply(
                f"Edit {number} has no SEARCH text: copy in the lines that it should replace."
            )
        places = _find(code, edit.search)
        if len(places) != 1:
            name = f"The SEARCH text of edit {number}, which starts {_lines(edit.search)[0].strip()[:80]!r},"
            if places:
                raise UnreadableReply(
                    f"{name} matches {len(places)} places: add nearby lines to make it unique."
                )
            raise UnreadableReply(f"{name} is not in {what}: copy the lines exactly, or send all of {what}.")
        code = _replace(code, *places[0], edit)
    return code


def _find(code: str, search: str) -> list[tuple[int, int]]:
    """Where `search` stands if white space is ignored. Of several places, only the most exact are kept."""
    positions = [index for index, char in enumerate(code) if not char.isspace()]
    needle = "".join(search.split())
    starts = [match.start() for match in re.finditer(f"(?={re.escape(needle)})", "".join(code.split()))]
    places = [(positions[start], positions[start + len(needle) - 1] + 1) for start in starts]
    places = [place for place in places if not any(_splits_a_word(code, edge) for edge in place)]
    whole_lines = [
        (start, end) for start, end in places if not (_before(code, start) + _after(code, end)).strip()
    ]
    exact = [
        (start, end)
        for start, end in whole_lines
        if _lines(_before(code, start) + code[start:end]) == _lines(search)
    ]
    return exact or whole_lines or places


def _splits_a_word(code: str, index: int) -> bool:
    """So that `depth=3` is found neither in `max_depth=3` nor in `depth=3.5`."""
    return bool(re.compile(r"(?<=\w)\w|(?<=\d)\.\d|(?<=\d\.)\d").match(code, index))


def _replace(code: str, start: int, end: int, edit: Edit) -> str:
    before, after = _before(code, start), _after(code, end)
    if not (edit.replace + before + after).strip():
        return code[: start - len(before)] + code[end + len(after) + 1 :]
    lines = _reindent(edit, _lines(before + code[start:end]))
    if before.strip():
        return code[:start] + "\n".join(lines).lstrip() + code[end:]
    moved, as_written = (
        code[: start - len(before)] + (text or before) + code[end:]
        for text in ("\n".join(lines), edit.replace.rstrip())
    )
    # Sometimes only the search has lost its indentation.
    return as_written if moved != as_written and not parse(moved) and parse(as_written) else moved


def _reindent(edit: Edit, found: list[str]) -> list[str]:
    """The replacement's lines, moved as the search's lines must move to become those that were found."""
    searched = _lines(edit.search)
    pairs = [(_indent(said), _indent(real)) for said, real in zip(searched, found, strict=False)]
    if len(searched) != len(found):  # Wrapped differently, so only the first lines correspond.
        del pairs[1:]
    lines: list[str] = []
    for line in edit.replace.rstrip().split("\n"):
        if line.strip():
            # The first line may have lost its indentation alone, so it follows the first pair where it can.
            nearest = pairs[::-1] if lines else pairs
            said, real = min(nearest, key=lambda pair: abs(len(pair[0]) - len(_indent(line))))
            if line.startswith(said):
                lines.append(real + line.removeprefix(said))
            else:
                lines.append(real[: max(0, len(real) - len(said) + len(_indent(line)))] + line.lstrip())
        elif lines:
            lines.append("")
    return lines


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n") if line.strip()]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _before(code: str, index: int) -> str:
    return code[code.rfind("\n", 0, index) + 1 : index]


def _after(code: str, index: int) -> str:
    end = code.find("\n", index)
    return code[index:] if end < 0 else code[index:end]
