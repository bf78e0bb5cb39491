"""The numbers that are written in a function. Bytecode holds them differently in each version of Python."""

import ast
import dis
import inspect
import linecache
import operator
from collections.abc import Callable, Iterator
from tokenize import TokenError
from types import CodeType
from typing import Any

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
}
_LARGEST, _LARGEST_EXPONENT = 1e300, 1024


def constants_in(code: CodeType) -> list[Any]:
    """An expression of numbers alone, such as 2**15, counts as its value."""
    if definition := _definition(code):
        return [number for statement in definition.body for number in _numbers(statement)]
    # A lambda has no block of its own, and what `exec` made has no source.
    return [step.argval for step in dis.get_instructions(code) if step.opname.endswith(("_CONST", "_SMALL_INT"))]


def _definition(code: CodeType) -> ast.FunctionDef | ast.ClassDef | None:
    if not code.co_name.isidentifier():
        return None
    try:
        block = "".join(inspect.getblock(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]))
        tree = ast.parse(f"if True:\n{block}" if block[:1].isspace() else block)
    except (SyntaxError, ValueError, TokenError):
        return None
    definitions = (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.ClassDef))
    return next((each for each in definitions if each.name == code.co_name), None)


def _numbers(statement: ast.AST) -> Iterator[float]:
    pending = [statement]
    while pending:
        if (value := _value(node := pending.pop())) is None:
            pending += ast.iter_child_nodes(node)
        else:
            yield value


def _value(node: ast.AST) -> Any:
    """None unless it is a number of a reasonable size."""
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(node, ast.UnaryOp | ast.BinOp) and type(node.op) in _OPERATORS:
        operands: list[Any] = []
        # From the right, where a long sum of tensors is shallow.
        for each in [node.operand] if isinstance(node, ast.UnaryOp) else [node.right, node.left]:
            operands.insert(0, _value(each))
            if operands[0] is None:
                return None
        if isinstance(node.op, ast.Pow | ast.LShift) and operands[1] > _LARGEST_EXPONENT:
            return None
        try:
            value = _OPERATORS[type(node.op)](*operands)
        except (ArithmeticError, TypeError, ValueError):
            return None
    return value if isinstance(value, int | float) and abs(value) < _LARGEST else None
