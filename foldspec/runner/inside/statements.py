"""Source code, run one top-level statement at a time."""

import __future__

import ast
import inspect
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

_FUTURES = sum(getattr(__future__, name).compiler_flag for name in __future__.all_feature_names) & ~inspect.CO_NESTED


class NotLoaded(Exception):
    """The message says why, and no traceback helps."""


def compiled(label: str, source: str) -> CodeType:
    remember(label, source)
    return _compiled(label, source)


def remember(label: str, source: str) -> None:
    """Tracebacks and torch.jit read source through linecache, and the file itself may be out of reach."""
    linecache.cache[label] = (len(source), None, source.splitlines(keepends=True), label)


# The known mistakes are loaded again and again.
@lru_cache(512)
def _compiled(label: str, source: str) -> CodeType:
    return compile(source, label, "exec", dont_inherit=True)


def syntax_error_in(source: str) -> SyntaxError | None:
    try:
        ast.parse(source)
    except SyntaxError as error:
        return error
    except ValueError as error:
        # For a null byte, before Python 3.11.4.
        return SyntaxError(str(error))
    return None


def each_in(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """`import a, b` counts as two, so that b is there even if a is not."""
    for statement in body:
        if isinstance(statement, ast.Import):
            yield from (ast.copy_location(ast.Import([alias]), statement) for alias in statement.names)
        else:
            yield statement


class Runner:
    """A `__future__` import holds for all later statements, and `await` is allowed, as in IPython."""

    def __init__(self, names: dict[str, Any]) -> None:
        self._names, self._flags = names, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self._loop: Any = None

    def run(self, label: str, statement: ast.stmt) -> None:
        code = compile(ast.Module([statement], []), label, "exec", self._flags, dont_inherit=True)
        self._flags |= code.co_flags & _FUTURES
        waiting = eval(code, self._names)
        if code.co_flags & inspect.CO_COROUTINE:
            import asyncio

            self._loop = self._loop or asyncio.new_event_loop()
            self._loop.run_until_complete(waiting)
