"""Running a candidate's file as a module."""

import json
import sys
from collections.abc import Collection, Mapping
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from foldspec.runner.inside import colab, imports, marimo, replies, statements
from foldspec.runner.inside.notebook import Notebook
from foldspec.runner.inside.statements import NotLoaded
from foldspec.runner.submission import Form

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
    prompt: str = "",
) -> tuple[ModuleType, list[str]]:
    """The module, which is not __main__, and notes on what was skipped. `wanted` are the functions that count.

    A notebook's statements are skipped after `seconds`. In a `graded` file, an import fails only when it is used,
    and a statement that raises after the function is skipped.
    """
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = path
    if form == "notebook":
        return module, Notebook(vars(module), wanted, seconds).run(path, _code_cells(content))
    try:
        source = decode_source(content) if form == "python" else content.decode().replace("\r\n", "\n")
    except (SyntaxError, UnicodeError, LookupError):
        raise NotLoaded("The file is not UTF-8 text. Save it as UTF-8.") from None
    module.__package__ = package
    if form == "reply":
        # The prompt has imported it.
        vars(module)["torch"] = sys.modules["torch"]
        code = replies.code_in(source, prompt, wanted)
        return module, imports.run_with_late_failures(path, code, vars(module), wanted)
    if marimo.is_notebook(source):
        return module, Notebook(vars(module), wanted, seconds).run_marimo(path, source)
    if colab.is_download(source):
        return module, Notebook(vars(module), wanted, seconds).run_download(path, source)
    if graded:
        return module, imports.run_with_late_failures(path, source, vars(module), wanted)
    exec(statements.compiled(path, source), vars(module))
    return module, []


def write_modules(modules: Mapping[str, bytes], path: str) -> str:
    """Into the scratch folder, where the file at `path` can import them. Returns the name of that file's package."""
    for name, content in modules.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    folder = Path.cwd() / Path(path).parent
    sys.path[:0] = [str(each) for each in (folder, *folder.parents) if each.is_relative_to(Path.cwd())]
    sys.path += dict.fromkeys(str(Path.cwd() / Path(name).parent) for name in modules)
    sys.modules[_FOLDER] = stand_in = ModuleType(_FOLDER)
    stand_in.__path__ = [str(Path.cwd())]
    return ".".join([_FOLDER, *Path(path).parent.parts])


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
