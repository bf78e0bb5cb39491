"""One function of an exercise's file as a source of its own, which runs without foldspec and holds nothing else."""

import ast
import inspect
import linecache
import re
from collections.abc import Callable
from typing import Any

import foldspec
from foldspec.support.errors import FoldspecError
from foldspec.support.names import names_bound_by, names_used_by
from foldspec.support.parsing import parse

_OF_THE_DECLARATION = ("foldspec", "hypothesis")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def file_of(target: Any) -> str:
    """Of a function, or of a module's class."""
    functions = vars(target).values() if isinstance(target, type) else [target]
    codes = (getattr(inspect.unwrap(each), "__code__", None) for each in functions if callable(each))
    return next((code.co_filename for code in codes if code), "")


def source_of_map(function: Callable[..., Any]) -> str:
    """A lambda will do. It is bound to the name `mapping`, and no line keeps its number."""
    code = getattr(function, "__code__", None)
    if not code or code.co_name != "<lambda>":
        return re.sub(r"\n{3,}", "\n\n\n", source_of(function, "mapping")).lstrip("\n")
    tree = parse("".join(linecache.getlines(code.co_filename)))
    starts = {(line, column) for line, _, column, _ in code.co_positions()}
    on_its_line = (x for x in ast.walk(tree) if isinstance(x, ast.Lambda) and x.lineno == code.co_firstlineno)
    found = [
        x
        for x in on_its_line
        if any((y.lineno, y.col_offset) in starts for y in ast.walk(x.body) if isinstance(y, ast.expr))
    ]
    if not found or code.co_freevars:
        raise FoldspecError("a map must stand in a .py file, and use no local name of a function around it")
    (target,) = parse(f"mapping = {ast.unparse(found[0])}").body
    needed = _needed(target, tree.body, _declaring(tree.body, "mapping"))
    return "".join(f"{ast.unparse(each)}\n" for each in (*tree.body, target) if each in needed)


def source_of(function: Callable[..., Any], exercise: str) -> str:
    """It defines the function or class under the exercise's name. Each line that it keeps has its old number."""
    code, name = getattr(inspect.unwrap(function), "__code__", None), getattr(function, "__name__", "the function")
    lines = linecache.getlines(file_of(function))
    body = parse("".join(lines)).body
    classes = (each for each in reversed(body) if isinstance(each, ast.ClassDef) and each.name == name)
    target = next((each for each in body if _lines(each)[0] + 1 == code.co_firstlineno) if code else classes, None)
    if not isinstance(target, _DEFINITIONS):
        raise FoldspecError(f"{name} must be defined with `def` or `class` at the top level of a .py file")
    declaring = _declaring(body, exercise)
    left_out: set[int] = set()
    for each in body:
        if isinstance(each, _DEFINITIONS):
            left_out.update(*(_lines(x) for x in each.decorator_list if names_used_by(x) & declaring))
            each.decorator_list = [x for x in each.decorator_list if not names_used_by(x) & declaring]
            # The statement may spell out the very text that a mistake edits.
            if ast.get_docstring(each) and len(each.body) > 1 and each.body[0].lineno > each.lineno:
                left_out.update(_lines(each.body[0]))
    kept = {line for each in _needed(target, body, declaring) for line in _lines(each)} - left_out
    source = "".join(text if line in kept else "\n" for line, text in enumerate(lines)).rstrip() + "\n"
    if target.name == exercise:
        return source
    return _renamed(source, exercise, "_reference") + f"{exercise} = {target.name}\n"


def _declaring(body: list[ast.stmt], exercise: str) -> set[str]:
    """The names that belong to the declaration, and not to the code."""
    declaring = {exercise}.union(*(names_bound_by(each) for each in body if _imports_the_declaration(each)))
    return declaring | (set(foldspec.__all__) if "*" in declaring else set())


def _renamed(source: str, old: str, new: str) -> str:
    """The global of that name, and no attribute, keyword, parameter or text that is spelled like it."""
    lines, body = source.encode().splitlines(keepends=True), parse(source).body
    users = (node for each in body if old in names_used_by(each) for node in ast.walk(each))
    places = [(node.lineno, node.col_offset) for node in users if isinstance(node, ast.Name) and node.id == old]
    for each in (each for each in body if isinstance(each, _DEFINITIONS) and each.name == old):
        places.append((each.lineno, lines[each.lineno - 1].index(b" " + old.encode()) + 1))
    for line, column in sorted(places, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + new.encode() + lines[line - 1][column + len(old.encode()) :]
    return b"".join(lines).decode()


def _needed(target: ast.stmt, body: list[ast.stmt], declaring: set[str]) -> list[ast.stmt]:
    """What binds a name that is used, and what binds none but may change one, as TABLE[0] = 1 does."""
    needed: list[ast.stmt] = [target, *(each for each in body if getattr(each, "module", "") == "__future__")]
    while True:
        wanted = set().union(*map(names_used_by, needed)) - names_bound_by(target)

        def is_needed(statement: ast.stmt, wanted: set[str] = wanted) -> bool:
            used = names_used_by(statement)
            if isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom):
                return bool(names_bound_by(statement) & wanted)
            is_plain_assignment = isinstance(statement, ast.Assign | ast.AnnAssign) and names_bound_by(statement)
            touched = names_bound_by(statement) | (set() if is_plain_assignment else used)
            return bool(touched & wanted) and not used & {*declaring, "__name__"}

        more = [each for each in body if each not in needed and is_needed(each)]
        if not more:
            return needed
        needed += more


def _imports_the_declaration(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import):
        return all(alias.name.startswith(_OF_THE_DECLARATION) for alias in statement.names)
    return isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(_OF_THE_DECLARATION)


def _lines(node: ast.stmt | ast.expr) -> range:
    """Counted from 0, with its decorators."""
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or first)
