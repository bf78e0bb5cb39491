"""The cells of a marimo notebook, read from its syntax tree so that marimo need not be installed."""

import ast
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from foldspec.runner.inside.statements import syntax_error_in
from foldspec.support.names import names_bound_by, names_used_by

_APP = re.compile(r"(?m)^app = marimo\.App\(")


@dataclass(eq=False)
class _Cell:
    body: list[ast.stmt]
    is_setup: bool = False

    def __post_init__(self) -> None:
        self.binds = set[str]().union(*map(names_bound_by, self.body))
        self.uses = set[str]().union(*map(names_used_by, self.body))


def is_notebook(source: str) -> bool:
    return bool(_APP.search(source)) and not syntax_error_in(source)


def statements_for(source: str, wanted: Collection[str]) -> list[ast.stmt]:
    """Of the setup and of the cells that the `wanted` functions need. A cell follows those whose names it uses."""
    cells = [cell for cell in map(_cell, ast.parse(source).body) if cell]
    seen, ordered = set[_Cell](), list[_Cell]()

    def visit(cell: _Cell) -> None:
        if cell not in seen:
            seen.add(cell)
            for other in cells:
                if any(not name.startswith("_") for name in other.binds & cell.uses):
                    visit(other)
            ordered.append(cell)

    for cell in cells:
        if cell.is_setup or not cell.binds.isdisjoint(wanted):
            visit(cell)
    _keep_private_names_apart(ordered)
    return [statement for cell in ordered for statement in cell.body]


def unparsable_cells(source: str) -> list[tuple[int, str]]:
    """marimo saves such a cell as a string. Each comes with the number of lines above it."""
    calls = (x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Call) and _method(x) == "_unparsable_cell")
    return [(x.lineno, str(x.value)) for call in calls for x in call.args[:1] if isinstance(x, ast.Constant)]


def _cell(statement: ast.stmt) -> _Cell | None:
    if isinstance(statement, ast.With) and _method(statement.items[0].context_expr) == "setup":
        return _Cell(statement.body, is_setup=True)
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        methods = [_method(each) for each in statement.decorator_list]
        if "cell" in methods:
            return _Cell([each for each in statement.body if not isinstance(each, ast.Return)])
        statement.decorator_list = [each for each in statement.decorator_list if not _method(each)]
    # This includes what someone has added with an editor.
    return _Cell([statement])


def _method(node: ast.expr) -> str:
    """`cell` for app.cell and for app.cell(...)."""
    match node.func if isinstance(node, ast.Call) else node:
        case ast.Attribute(value=ast.Name(id="app"), attr=name):
            return name
    return ""


def _keep_private_names_apart(cells: list[_Cell]) -> None:
    """A name that starts with an underscore belongs to its cell, so several may have one."""
    counts = Counter(name for cell in cells for name in cell.binds if name.startswith("_"))
    for number, cell in enumerate(cells):
        renamed = {name: f"{name}_{number}" for name in cell.binds if counts[name] > 1}
        for node in (node for statement in cell.body for node in ast.walk(statement)):
            for field in ("asname",) if isinstance(node, ast.alias) else ("id", "name", "arg"):
                if (name := getattr(node, field, "")) in renamed:
                    setattr(node, field, renamed[name])
