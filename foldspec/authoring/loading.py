"""Running an exercise's file. It is its author's own code, and runs in this process."""

import linecache
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType

from foldspec.definition.declaration import Declaration
from foldspec.definition.hooks import error_text
from foldspec.runner.submission import read_submission
from foldspec.support.errors import FoldspecError

_MODULE = "foldspec_exercise"


def declaration_in(path: Path, name: str = "") -> Declaration:
    found = declarations_in(path)
    if name not in found and (name or len(found) > 1):
        raise FoldspecError(f"{path} declares {' and '.join(found)}; name one, as in {path}::{next(iter(found))}")
    return found[name or next(iter(found))]


def declarations_in(path: Path) -> dict[str, Declaration]:
    source = read_submission(path)
    if source.unreadable or source.form != "python":
        raise FoldspecError(source.unreadable or f"{path} is a notebook; an exercise is a .py file")
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = source.path
    sys.path += [] if source.folder in sys.path else [str(source.folder)]
    linecache.checkcache(source.path)
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source.content, source.path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise FoldspecError(located(error, source.path, path)) from None
    found = {each.__name__: each for each in vars(module).values() if isinstance(each, Declaration)}
    if not found:
        raise FoldspecError(f"{path} declares no exercise: no function has @foldspec.exercise. See `foldspec new`.")
    # One that it imports is a helper.
    return {name: each for name, each in found.items() if str(each.file) == source.path} or found


def located(error: BaseException, file: str, shown: Path | str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return (
        f"{shown}{f', line {line}' if line else ''}: {error if isinstance(error, FoldspecError) else error_text(error)}"
    )
