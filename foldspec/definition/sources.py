"""One function of an exercise's file as a source of its own, which runs without foldspec and holds nothing else."""

import ast
import inspect
import linecache
from collections.abc import Callable
from typing import Any

import foldspec
from foldspec.support.errors import FoldspecError
from foldspec.support.names import names_bound_by, names_used_by
from foldspec.support.parsing import parse

_OF_THE_DECLARATION = ("foldspec", "hypothesis")


def source_of(function: Callable[..., Any], exercise: str) -> str:
    """It defines the function under the exercise's name. Each line that it keeps has the number that it had."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    lines = linecache.getlines(code.co_filename) if code else []
    body = parse("".join(lines)).body
    target = next((each for each in body if code and _lines(each)[0] + 1 == code.co_firstlineno), None)
    if not isinstance(target, ast.FunctionDef):
        name = getattr(function, "__name__", "the function")
        raise FoldspecError(f"{name} must be defined with `def` at the top level of a .py file")
    declaring = {exercise}.union(*(names_bound_by(each) for each in body if _imports_the_declaration(each)))
    declaring |= set(foldspec.__all__) if "*" in declaring else set()
    left_out: set[int] = set()
    for each in body:
        if isinstance(each, ast.FunctionDef):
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


def _renamed(source: str, old: str, new: str) -> str:
    """The global of that name, and no attribute, keyword, parameter or text that is spelled like it."""
    lines, body = source.encode().splitlines(keepends=True), parse(source).body
    users = (node for each in body if old in names_used_by(each) for node in ast.walk(each))
    places = [(node.lineno, node.col_offset) for node in users if isinstance(node, ast.Name) and node.id == old]
    for each in (each for each in body if isinstance(each, ast.FunctionDef) and each.name == old):
        places.append((each.lineno, lines[each.lineno - 1].index(old.encode(), len("def "))))
    for line, column in sorted(places, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + new.encode() + lines[line - 1][column + len(old.encode()) :]
    return b"".join(lines).decode()


def _needed(target: ast.FunctionDef, body: list[ast.stmt], declaring: set[str]) -> list[ast.stmt]:
    """What binds a name that is used, and what binds none but may change one, as TABLE[0] = 1 does."""
    needed: list[ast.stmt] = [target, *(each for each in body if getattr(each, "module", "") == "__future__")]
    while True:
        wanted = set().union(*map(names_used_by, needed)) - {target.name}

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
