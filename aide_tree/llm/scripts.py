"""Telling a script from prose, and a whole script from a piece of one."""

import ast
import builtins
import re
import warnings
from functools import lru_cache

IMPORT = re.compile(r"^(from [\w.]+ import [\w(*]|import [\w.]+( as \w+)? *([,;#]|$))", re.MULTILINE)
_DEFINITION = re.compile(r"^(def \w+\(|class \w+[(:])", re.MULTILINE)
_GAP = re.compile(  # A line that stands for code left out.
    r"^\.\.\. *$|^[ \t]*\.\.\. *#.*|^[ \t]*#(?=.{0,200}$)(?:"
    r" *[(\[]?(\.\.\.|…)[)\]]? *$"
    r"|.*(\.\.\.|…).*\b(rest|remaining|existing|previous|unchanged|same|omitted|as before)\b"
    r"|.*\b(rest|remainder) of (the |your )?(\w+ )?(code|script|file|function|class)\b"
    r"|.*\b(rest|remaining|everything else|code)\b.*\b(unchanged|the same|as before|omitted)\b"
    r"|.*\b(existing code|unchanged|as before)\b.*(\.\.\.|…)"
    r").*",
    re.MULTILINE | re.IGNORECASE,
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BINDINGS = (ast.Import, ast.ImportFrom, ast.Assign)


@lru_cache(maxsize=8)  # Several questions are asked of each script.
def parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # Such as a bad escape, which is the script's business.
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def is_script(code: str) -> bool:
    """Whether text that nobody labelled is valid Python. `Sorry`, `Note: done` and `model(s)` only parse."""
    tree = parse(code)
    if tree is None:
        return False
    nodes = list(ast.walk(tree))
    bindings = sum(isinstance(node, _BINDINGS) for node in nodes)
    calls = any(isinstance(node, ast.Call) for node in nodes)
    defines = any(isinstance(node, _DEFINITIONS) for node in nodes)
    return defines or bindings + calls >= 2 or (calls and "print(" in code)


def is_meant_as_script(code: str, labelled: bool) -> bool:
    """Whether a fenced block is Python, valid or not."""
    tree = parse(code)
    if tree is None:
        signs = IMPORT.search(code) or _DEFINITION.search(code) or (labelled and re.search(r"=|\w\(", code))
        return bool(signs) and not re.search(r"^@@ ", code, re.MULTILINE)
    return not all(map(_is_idle, tree.body)) if labelled else is_script(code)


def is_fragment(code: str, base: str) -> bool:
    """Whether `code` is a part of `base`, changed or not, and so cannot take its place."""
    share = _size(code) / max(1, _size(base))
    headless = bool(IMPORT.search(base)) and not IMPORT.search(code)
    gaps = [gap for gap in _GAP.finditer(code) if gap[0] not in base.split("\n")]
    if not (gaps or headless or share < 0.5):
        return False
    tree, base_tree = parse(code), parse(base)
    leans_on_base = bool(tree and base_tree and _unbound(tree) & _bound(base_tree))
    # A whole script may remark that the rest is unchanged, and then give that rest.
    if gaps and (leans_on_base or share < 0.9 or not _size(code[gaps[-1].end() :])):
        return True
    if tree is None or leans_on_base:  # A whole script with a mistake is still whole.
        return headless or (leans_on_base and share < 0.5)
    return share < 0.5 and _reach(tree) < (_reach(base_tree) if base_tree else 2 * headless)


def _is_idle(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not any(
        isinstance(node, ast.Call | ast.BinOp | ast.Subscript) for node in ast.walk(statement)
    )


def _reach(tree: ast.Module) -> int:
    """0 for code that only sets names, 1 if it defines functions, 2 if it also does something."""
    rest = [
        item for item in tree.body if not isinstance(item, (*_BINDINGS, ast.AnnAssign)) and not _is_idle(item)
    ]
    return max((1 if isinstance(item, _DEFINITIONS) else 2 for item in rest), default=0)


def _size(code: str) -> int:
    return sum(line.strip()[:1] not in ("", "#") for line in code.split("\n"))


def _bound(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler() if (
                node.name
            ):
                names.add(node.name)
    return names


def _unbound(tree: ast.Module) -> set[str]:
    """Names that the code uses and never sets, or sets only from themselves, as in `a = a + 1`."""
    bound = set(dir(builtins))
    used: set[str] = set()
    early: set[str] = set()
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            early |= _used(statement.value) - _bound(statement.value) - bound
        used |= _used(statement)
        bound |= _bound(statement)
    return set() if "*" in bound else early | (used - bound)


def _used(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
