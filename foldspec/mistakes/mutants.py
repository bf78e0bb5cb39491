"""Automatic mistakes: the reference with one small change, of the kinds that tensor code suffers."""

import ast
import copy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from foldspec.support.parsing import parse, parse_expression

_MOST = 400
_OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div, ast.Add),
    ast.Div: (ast.Mult,),
    ast.FloorDiv: (ast.Mod,),
    ast.Mod: (ast.FloorDiv,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq, ast.GtE),
    ast.NotEq: (ast.Eq, ast.Gt),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
_OPPOSITES = "sum mean, amax amin, max min, argmax argmin, any all, sin cos, floor ceil, tril triu, cummax cummin, "
_OPPOSITES += "softmax log_softmax, sqrt rsqrt, gelu relu, silu sigmoid, zeros_like ones_like, maximum minimum"
_SWAPS = {old: new for pair in _OPPOSITES.split(", ") for old, new in (pair.split(), pair.split()[::-1])}
_SWAPS |= {"reshape": "view", "round": "floor", "softplus": "relu", "tanh": "sigmoid", "logsumexp": "amax"}
_DETACHED = (
    "lambda X: X.detach() if hasattr(X, 'detach') else "
    "type(X)([x.detach() if hasattr(x, 'detach') else x for x in X]) if isinstance(X, (tuple, list)) else X"
)
_ABOUT_A_TENSOR = ("shape", "size", "dtype", "device")
# The default of each is a choice that a statement makes.
_FLAGS = {"bucketize": "right", "searchsorted": "right", "topk": "largest"}


@dataclass(frozen=True)
class Mutant:
    """Its `id` follows from the change alone, and so outlasts edits elsewhere in the file."""

    id: str
    line: int
    change: str
    source: str


def mutants_of(reference: str, *, has_gradients: bool) -> list[Mutant]:
    tree = parse(reference)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    found, seen = dict[str, Mutant](), {ast.unparse(tree)}
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        tensors = [each.arg for each in function.args.args[: len(function.args.args) - len(function.args.defaults)]]
        tensors = [name for name in tensors if name != "self"]
        for statement in (node for each in function.body for node in ast.walk(each) if isinstance(node, ast.stmt)):
            for node, changed in _changes_in(statement, tensors):
                source = _with(tree, node, changed)
                if source not in seen and not _is_idle(node, changed, parents, has_gradients):
                    seen.add(source)
                    change = _in_words(node, changed, parents)
                    place = ast.unparse(statement).partition("\n")[0], node.col_offset - statement.col_offset
                    name = hashlib.sha256(f"{place} {change}".encode()).hexdigest()[:6]
                    found[name] = Mutant(name, node.lineno, change, source)
    return sorted((found[name] for name in sorted(found)[:_MOST]), key=lambda mutant: (mutant.line, mutant.change))


def _changes_in(statement: ast.stmt, tensors: list[str]) -> Iterator[tuple[ast.stmt | ast.expr, ast.AST]]:
    if isinstance(statement, ast.If):
        yield from ((statement.test, ast.Constant(value)) for value in (True, False))
    if isinstance(statement, ast.AugAssign | ast.Expr) or (isinstance(statement, ast.Assign) and _is_update(statement)):
        yield statement, ast.Pass()
    if isinstance(statement, ast.Raise | ast.Assert):
        return
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.BinOp | ast.Call):
        yield statement.value, parse_expression(f"({_DETACHED})({ast.unparse(statement.value)})")
    own = (
        value
        for key, value in ast.iter_fields(statement)
        if key in ("value", "test", "iter") and isinstance(value, ast.expr)
    )
    for node in (node for value in own for node in ast.walk(value) if isinstance(node, ast.expr)):
        yield from ((node, changed) for changed in _changes_of(node, tensors))


def _changes_of(node: ast.expr, tensors: list[str]) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(left=left, op=operator, right=right):
            yield from (ast.BinOp(left, other(), right) for other in _OPERATORS.get(type(operator), ()))
            yield from (left, right)
            yield from [ast.BinOp(right, operator, left)] if isinstance(operator, ast.Sub | ast.MatMult) else []
        case ast.BoolOp(op=operator, values=values):
            yield from (ast.BoolOp(other(), values) for other in _OPERATORS[type(operator)])
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[ast.Constant(value=str())]):
            yield ast.UnaryOp(ast.Not(), node)
        case ast.Compare(left=left, ops=[operator], comparators=rest):
            yield from (ast.Compare(left, [other()], rest) for other in _OPERATORS.get(type(operator), ()))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + step) for step in (1, -1))
        case ast.Constant(value=float(value)):
            yield from (ast.Constant(each) for each in (0.0, 10 * value or 1.0, value * 1.001))
        case ast.Attribute(attr="inf") | ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value="inf")]):
            yield from (ast.Constant(each) for each in (1e4, 1e9))
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value="-inf")]):
            yield from (ast.Constant(each) for each in (-1e4, -1e9))
        case ast.Attribute(value=value, attr="T" | "mT"):
            yield value
        case ast.Call(func=ast.Attribute(value=owner, attr=name), args=arguments, keywords=keywords):
            is_of_a_module = ast.unparse(owner).split(".")[0] in ("torch", "F", "functional", "math")
            yield from arguments[:1] if is_of_a_module else [owner]
            yield from [ast.Call(ast.Attribute(owner, _SWAPS[name]), arguments, keywords)] if name in _SWAPS else []
            yield from (ast.Call(node.func, arguments, [x for x in keywords if x is not each]) for each in keywords)
            if name in _FLAGS and all(each.arg != _FLAGS[name] for each in keywords):
                yield ast.Call(
                    node.func, arguments, [*keywords, ast.keyword(_FLAGS[name], ast.Constant(name != "topk"))]
                )
        case ast.Name(id=name) if name in tensors:
            yield from (ast.Name(other) for other in tensors[max(tensors.index(name) - 1, 0) :][:3] if other != name)


def _is_idle(node: ast.AST, changed: ast.AST, parents: dict[ast.AST, ast.AST], has_gradients: bool) -> bool:
    """Whether the change can alter no result, and would only lengthen the list of survivors."""
    if isinstance(node, ast.Name):
        return getattr(parents[node], "attr", "") in _ABOUT_A_TENSOR
    if _DETACHED in ast.unparse(changed):
        return not has_gradients or isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr)
    return ast.unparse(node) == f"{ast.unparse(changed)}.contiguous()"


def _in_words(node: ast.AST, changed: ast.AST, parents: dict[ast.AST, ast.AST]) -> str:
    """A number or a name is shown with what surrounds it."""
    around = node
    while len(ast.unparse(around)) < 12 and isinstance(parents[around], ast.expr | ast.keyword):
        around = parents[around]
    is_detached = _DETACHED in ast.unparse(changed)
    after = "the same, detached" if is_detached else _short(_with(around, node, changed))
    return f"{_short(ast.unparse(around))}  ->  {after}"


def _is_update(statement: ast.Assign) -> bool:
    """Without any other assignment, a name would be undefined."""
    target = statement.targets[0]
    used = {node.id for node in ast.walk(statement.value) if isinstance(node, ast.Name)}
    return isinstance(target, ast.Subscript) or (isinstance(target, ast.Name) and target.id in used)


def _with(tree: ast.AST, node: ast.AST, changed: ast.AST) -> str:
    return ast.unparse(copy.deepcopy(tree, {id(node): changed}))


def _short(text: str) -> str:
    return text if len(text) <= 64 else f"{text[:24]} ... {text[-35:]}"
