"""Reading changes to any text files out of a reply: edits, or whole files, each under the file's name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from aide_tree.llm.edits import MARKER, Edit, UnreadableReply, apply_edits, occurs
from aide_tree.llm.replies import THINKING
from aide_tree.llm.scripts import is_fragment

_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})[ \t]*([^`]*)")
_NAME = re.compile(r"(?i)(?:[\s#>*`\"'=-]|\d+\.\s|(?:file|path)(?: ?name)?\**:)*+(.+?)[\s*`\"':=-]*")
_PATH = re.compile(r"[\w./-]*(?:/[\w.-]+|\.[A-Za-z]\w*)")
_GAP = re.compile(
    r"(?i)\W*(?:(?:\.\.\.|…).*\b(?:rest|remaining|existing|unchanged|omitted|left out|as before)\b"
    r"|(?:the )?rest of .*\b(?:unchanged|the same|as before|omitted)\b)"
)
_PLACEHOLDER = "path/of/the/file"  # As in the prompt.
_HOW = "put the file's path on a line, then SEARCH/REPLACE edits or the whole file in a fenced block"


@dataclass(frozen=True)
class _Change:
    lines: list[str]
    is_edit: bool
    path: str  # The name that stands right above it.
    hint: str  # The file that was last spoken of.


def read_changes(text: str, files: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The plan in a reply, and all the files as it leaves them. A path that is not among them is added."""
    old = {path: content and content.removesuffix("\n") + "\n" for path, content in files.items()}
    plan, changes = _scan(_without_thinking(re.sub(r"\r\n?", "\n", text), old).split("\n"), old)
    new, edits = dict(old), [change for change in changes if change.is_edit]
    for number, change in enumerate(edits, 1):
        _edit(new, change, number, known=old)
    edited = {path for path in new if new[path] != old.get(path)}
    blocks = [change for change in changes if not change.is_edit]
    # Beside a change that says where it belongs, a block with no name is an illustration.
    for block in [block for block in blocks if block.path] or ([] if edits else blocks):
        body = "".join(f"{line}\n" for line in block.lines)
        path = block.path or _most_alike(body, old, block.hint)
        if path and path not in edited and body.strip() != old.get(path, "\0").strip():
            new[path] = _whole(body, path, old.get(path, ""))
    if new == old:
        raise UnreadableReply(f"The reply changes no file: {_HOW}.")
    # A file that had no final newline gets none, so that a diff shows only what was meant.
    bare = {path for path in files if files[path] != old[path]}
    return plan, {
        path: content.removesuffix("\n") if path in bare else content for path, content in new.items()
    }


def _without_thinking(text: str, files: Mapping[str, str]) -> str:
    """Only at the start: further on, such tags may be part of a prompt that is being edited."""
    while opening := re.match(rf"\s*<({THINKING})>", text):
        text = text.partition(f"</{opening[1]}>")[2]
    closing = re.search(rf"(?m)</({THINKING})>$", text)  # A chat template may write the opening tag.
    if closing and f"<{closing[1]}>" not in text and not any(closing[0] in old for old in files.values()):
        return text[closing.end() :]
    return text


def _scan(lines: list[str], files: Mapping[str, str]) -> tuple[str, list[_Change]]:
    prose: list[str] = []
    changes: list[_Change] = []
    path, hint, at, wrapped = "", "", 0, False
    while at < len(lines):
        line, fence = lines[at], _FENCE.fullmatch(lines[at])
        is_edit = _marker(line) == "<"
        if fence:
            path = _path_in(re.split(r"[:=]|^\w+ ", fence[2])[-1], files) or path
        if fence and (wrapped or "<" in map(_marker, lines[at + 1 : at + 4])):
            wrapped = not wrapped  # It is only around edits.
        elif fence or is_edit:
            end = _end_of_edit(lines, at) if is_edit else _end_of_block(lines, at, files)
            if path and prose and _path_in(prose[-1], files) == path:
                prose.pop()
            changes.append(_Change(lines[at + 1 : end], is_edit, path, hint))
            path, hint, at = "", path or hint, end
        elif line.strip():
            path = _path_in(line, files)
            prose += [line] * (line.strip() != _PLACEHOLDER)
            words = [word.rstrip(".") for word in re.findall(r"[\w./-]+", line)]
            hint = next(filter(None, (_known(word, files) for word in words[::-1] if "." in word)), hint)
        at += 1
    return "\n".join(prose).strip(), changes


def _marker(line: str) -> str:
    return found[1][0] if (found := MARKER.match(line)) else ""


def _path_in(line: str, files: Mapping[str, str]) -> str:
    """The path that a line consists of, however it is dressed."""
    found = _NAME.fullmatch(line) if len(line) < 300 else None
    name = found[1].replace("\\_", "_").replace("\\", "/").removeprefix("./") if found else ""
    return _known(name, files) or (name if _PATH.fullmatch(name) and name != _PLACEHOLDER else "")


def _known(name: str, files: Mapping[str, str]) -> str:
    ending_so = [name] if name in files else [path for path in files if path.endswith(f"/{name}")]
    return ending_so[0] if len(ending_so) == 1 else ""


def _end_of_edit(lines: list[str], start: int) -> int:
    end = next((at for at in range(start + 1, len(lines)) if _marker(lines[at]) in ("<", ">")), start)
    if _marker(lines[end]) != ">" or "=" not in map(_marker, lines[start:end]):
        raise UnreadableReply(
            "An edit is malformed: it needs the lines <<<<<<< SEARCH, ======= and >>>>>>> REPLACE, in order."
        )
    return end


def _end_of_block(lines: list[str], start: int, files: Mapping[str, str]) -> int:
    """Models put Markdown in a fence no longer than those inside it, so the inner ones are paired off."""
    outer = _FENCE.findall(lines[start])[0][0]
    fences: list[tuple[int, bool]] = []
    above = ""
    for at in range(start + 1, len(lines)):
        fence = _FENCE.fullmatch(lines[at])
        opens = (fence and fence[1].startswith(outer)) or _marker(lines[at]) == "<"
        if opens and len(fences) % 2 and _path_in(above, files):
            break  # The next file begins.
        if fence and opens:
            fences.append((at, bool(fence[2].strip())))
        above = lines[at].strip() or above
    for index in range(0, len(fences), 2):
        (at, labelled), rest = fences[index], fences[index + 1 :]
        if not labelled and (len(rest) < 2 or rest[0][1] or len(outer) > 3):
            return at
    raise UnreadableReply("A fenced block is not closed. Use a longer fence than any inside the file.")


def _edit(files: dict[str, str], change: _Change, number: int, known: Mapping[str, str]) -> None:
    # A line of ======= may also underline a heading. The divider is the last one whose SEARCH text is there.
    lines = [f"{line}\n" for line in change.lines]
    readings = [
        Edit("".join(lines[:at]), "".join(lines[at + 1 :]))
        for at in reversed(range(len(lines)))
        if _marker(lines[at]) == "="
    ]
    path = change.path or (change.hint if change.hint not in known else "")
    if not path:
        fits = [name for name in known if occurs(files[name], readings[-1].search)] or list(known)
        if len(fits) != 1 and change.hint not in fits:
            raise UnreadableReply(f"It is not clear which file edit {number} is for: {_HOW}.")
        path = fits[0] if len(fits) == 1 else change.hint
    if path not in known or not files[path].strip():  # The task says whether a new path is allowed.
        files[path] = files.get(path, "") + readings[-1].replace
        return
    edit = next((edit for edit in readings if occurs(files[path], edit.search)), readings[-1])
    before, *after = re.split(f"(?m)^{re.escape(edit.search)}", files[path])
    if edit.search.strip() and len(after) == 1:  # A faithful copy, so the replacement is taken as it is.
        files[path] = before + edit.replace + after[0]
    else:
        files[path] = apply_edits(files[path], [edit], path, first=number)


def _most_alike(body: str, files: Mapping[str, str], hint: str) -> str:
    """The file of which a block with no name is a new version, if that is plain."""
    lines = set(body.split("\n")) - {""}
    fits = [path for path, old in files.items() if len(body) >= len(old) / 2]
    if len(files) > 1:
        olds = {path: set(files[path].split("\n")) - {""} for path in fits}
        fits = [path for path, old in olds.items() if len(lines & old) > len(old) / 2] or (
            [hint] if hint in fits else []
        )
    return fits[0] if len(fits) == 1 else hint if hint in fits else ""


def _whole(body: str, path: str, old: str) -> str:
    lines = set(old.split("\n")) - {""}
    added = set(body.split("\n")) - lines
    is_diff = any(
        line[:3] == "@@ " or (line[:1] == "-" and line[1:2].strip() and line[1:] in lines) for line in added
    )
    is_part = is_diff or any(_GAP.match(line[:200]) for line in added)
    if old and (is_part or (path.endswith(".py") and is_fragment(body, old))):
        raise UnreadableReply(
            f"The block holds only a part of {path}: send SEARCH/REPLACE edits, or leave nothing out."
        )
    return body
