"""Running a candidate's file as a module."""

import json
import sys
from collections.abc import Collection
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from foldspec.runner import imports, statements
from foldspec.runner.notebook import Notebook
from foldspec.runner.statements import NotLoaded
from foldspec.submission import Form

_MODULE, _FOLDER = "foldspec_candidate", "foldspec_candidate_folder"


def load(
    path: str,
    content: bytes,
    form: Form,
    wanted: Collection[str],
    *,
    package: str = "",
    seconds: float = 0,
    graded: bool = False,
) -> tuple[ModuleType, list[str]]:
    """The module, which is not __main__, and notes on what was skipped. `wanted` are the functions that count.

    A notebook's statements are skipped after `seconds`. In a `graded` file, an import fails only when it is used.
    """
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = path
    if form == "notebook":
        return module, Notebook(vars(module), wanted, seconds).run(path, _code_cells(content))
    try:
        source = decode_source(content) if form == "python" else content.decode()
    except (SyntaxError, UnicodeError, LookupError):
        raise NotLoaded("The file is not UTF-8 text. Save it as UTF-8.") from None
    if graded:
        imports.run_with_late_failures(path, source, vars(module))
    else:
        module.__package__ = package
        exec(statements.compiled(path, source), vars(module))
    return module, []


def open_neighbours(folder: Path) -> tuple[Path, str]:
    """Lets a file in the folder import those beside it, and those of its package by their relative or full names.

    Returns the package's top folder, and the name of the file's own package.
    """
    top = folder
    while (top / "__init__.py").exists() and (top.parent / "__init__.py").exists() and top != top.parent:
        top = top.parent
    is_package = (top / "__init__.py").exists() and top.name.isidentifier() and top.name not in sys.modules
    sys.path.insert(0, str(folder))
    if is_package:
        sys.path.insert(1, str(top.parent))
    else:
        sys.modules[_FOLDER] = stand_in = ModuleType(_FOLDER)
        stand_in.__path__ = [str(top)]
    return top, ".".join([top.name if is_package else _FOLDER, *folder.relative_to(top).parts])


def _code_cells(content: bytes) -> list[tuple[int, str]]:
    try:
        cells = enumerate(json.loads(content)["cells"], start=1)
        return [(n, "".join(cell["source"]).replace("\r\n", "\n")) for n, cell in cells if cell["cell_type"] == "code"]
    except UnicodeError:
        raise NotLoaded("The file is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise NotLoaded("The file is not a Jupyter notebook of format 4, or is cut short.") from None
