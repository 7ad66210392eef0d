"""Damaged copies of a template, which a sound evaluator scores differently."""

import ast
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

_PAIRS = [(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.Lt, ast.Gt), (ast.LtE, ast.GtE), (ast.Eq, ast.NotEq)]
_OPERATORS: dict[type, Any] = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
_WORDS = [("min", "max"), ("argmin", "argmax"), ("minimum", "maximum")]
_NAMES = {one: other for pair in _WORDS for one, other in (pair, pair[::-1])}


def degraded(template: str, limit: int) -> list[tuple[str, str]]:
    """What was changed, and the program. The kinds of damage take turns, each from the last line up."""
    nodes = sorted(ast.walk(ast.parse(template)), key=lambda node: -getattr(node, "lineno", 0))
    kinds = [
        [(node, new) for node in nodes for new in damage(node)] for damage in (_results, _opposites, _numbers)
    ]
    changes = [change for change in chain(*zip_longest(*kinds)) if change][:limit]
    return [
        _replaced(template, node.value if isinstance(node, ast.Return) else node, new)
        for node, new in changes
    ]


def _results(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Return) and node.value:
        for form in ("-({})", "({})[::-1]", "0 * ({})"):
            yield form.format(ast.unparse(node.value))


def _opposites(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            yield ast.unparse(ast.BinOp(left, _OPERATORS[type(op)](), right))
        case ast.Compare(left, [test], rest) if type(test) in _OPERATORS:
            yield ast.unparse(ast.Compare(left, [_OPERATORS[type(test)]()], rest))
        case ast.Name(name, ast.Load()) if name in _NAMES:
            yield _NAMES[name]
        case ast.Attribute(owner, name, ast.Load()) if name in _NAMES:
            yield ast.unparse(ast.Attribute(owner, _NAMES[name]))


def _numbers(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield repr(type(node.value)(0 if node.value else -1))
        yield repr(3 * node.value + 1)


def _replaced(template: str, node: Any, new: str) -> tuple[str, str]:
    lines = template.encode().splitlines(keepends=True)  # Columns are counted in bytes.
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
    return (
        f"`{new[:50]}{'...' * (len(new) > 50)}` on line {node.lineno}",
        f"{before.decode()}({new}){after.decode()}",
    )
