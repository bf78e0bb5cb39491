"""Code under torch.compile runs as written, since compiling each shape takes seconds, except in calls that ask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from foldspec.definition.torch_private import can_compile, compiler_is_loaded, graphs_compiled

# Dynamo and AOTAutograd need no other process. None leaves the choice to the solution, which by default is Inductor.
_backend: str | None = None


def hold_back(*, may_start_compilers: bool) -> None:
    """For a candidate's process, so that nothing compiles while it loads, or in the call that imports the compiler."""
    global _backend
    _backend, real = None if may_start_compilers else "aot_eager", torch.compile

    def first_use(*arguments: Any, **options: Any) -> Any:
        chosen = real if can_compile() else _as_written
        if torch.compile is first_use:
            torch.compile = chosen
            torch.compiler.set_stance("force_eager")
        return chosen(*arguments, **options)

    torch.compile = first_use


def _as_written(model: Any = None, **_: object) -> Any:
    return _as_written if model is None else model


@contextmanager
def stance(*, compiled: bool) -> Iterator[Callable[[], str]]:
    """Yields what says afterwards how code was compiled, if any was."""
    if not compiler_is_loaded():
        yield str
        return
    before = graphs_compiled()
    how = "by Dynamo and AOTAutograd, without Inductor" if _backend else "with its own backend"
    name, backend = ("default", _backend) if compiled else ("force_eager", None)
    with torch.compiler.set_stance(name, force_backend=backend):
        yield lambda: how if graphs_compiled() > before else ""
