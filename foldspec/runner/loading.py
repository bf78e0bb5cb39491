"""Running a candidate's source as a module. Even parsing it happens in its own process."""

import ast
import linecache
import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from types import CodeType, ModuleType

_MODULE = "foldspec_candidate"
# Cell magics whose body is ordinary Python.
PYTHON_CELL = r"\s*%%(time|capture|prun)\b"
MAGIC_LINE = r"([ \t]*)([%!?]|[\w, ]+= *[%!]|[\w.]+\?\?? *$|(pip|conda|cd|ls|mkdir) )"


def load(path: str, cells: Sequence[tuple[str, str]], *, notebook: bool) -> ModuleType:
    """`cells` are (label, source). The module is not __main__, so a main block does not run."""
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = path
    if notebook:
        vars(module)["display"] = print
    for label, source in cells:
        # Tracebacks and torch.jit read source through linecache, and the file itself may be out of reach.
        linecache.cache[label] = (len(source), None, source.splitlines(keepends=True), label)
        exec(_without_magics(label, source) if notebook else _compile(label, source), vars(module))
    return module


# The known mistakes are loaded again and again.
@lru_cache(512)
def _compile(label: str, source: str, flags: int = 0) -> CodeType:
    code: CodeType = compile(source, label, "exec", flags, dont_inherit=True)
    return code


def _without_magics(label: str, source: str) -> CodeType:
    if source.lstrip().startswith("%%") and not re.match(PYTHON_CELL, source):
        source = ""
    lines = source.split("\n")
    while True:
        try:
            return _compile(label, "\n".join(lines), ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except SyntaxError as error:
            # Only a line that Python rejects is a magic: "% 2" may continue an expression.
            at = min(error.lineno or 1, len(lines)) - 1
            magic = re.match(MAGIC_LINE, lines[at])
            if not magic:
                raise
            end = at
            while lines[end].endswith("\\") and end + 1 < len(lines):
                end += 1
            lines[at : end + 1] = [f"{magic[1]}pass"] + [""] * (end - at)
