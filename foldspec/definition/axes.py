"""The length of one dimension: a name, a number, or arithmetic on names, such as 2*D or min(k,N)."""

import ast
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache
from types import CodeType

from foldspec.support.errors import FoldspecError
from foldspec.support.parsing import parse_expression

_FUNCTIONS = {"min": min, "max": max}
_ALLOWED = (ast.Expression, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Name, ast.Load)


def length(axis: str, sizes: Mapping[str, int]) -> int:
    """0, which no valid case has, where it would divide by 0."""
    try:
        return sizes[axis] if axis in sizes else int(eval(_compiled(axis), {"__builtins__": _FUNCTIONS}, sizes))
    except ZeroDivisionError:
        return 0


@cache
def names_in(axis: str) -> tuple[str, ...]:
    """In order, with repeats. Raises FoldspecError for anything but arithmetic, so an axis is safe to evaluate."""
    refusal = FoldspecError(
        f"the axis {axis!r} must be a name, a number, or +, -, *, //, min and max of them, unspaced"
    )
    try:
        nodes = list(ast.walk(parse_expression(axis)))
    except (SyntaxError, ValueError):
        raise refusal from None
    for node in nodes:
        is_number = isinstance(node, ast.Constant) and type(node.value) is int
        is_call = isinstance(node, ast.Call) and getattr(node.func, "id", "") in _FUNCTIONS and len(node.args) > 1
        if not (is_number or is_call or isinstance(node, _ALLOWED)):
            raise refusal
    names = sorted((node for node in nodes if isinstance(node, ast.Name)), key=lambda node: node.col_offset)
    return tuple(node.id for node in names if node.id not in _FUNCTIONS)


def solve(axis: str, unknown: str, known: Mapping[str, int], wanted: int) -> int:
    """The least size of `unknown` at which the axis is that long or longer."""
    sizes = range(1, 64 * wanted + 64)
    return 1 + bisect_left(sizes, wanted, key=lambda size: length(axis, {**known, unknown: size}))


@cache
def _compiled(axis: str) -> CodeType:
    names_in(axis)
    return compile(axis, "<axis>", "eval")
