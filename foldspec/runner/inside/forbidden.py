"""Seeing a solution call what its exercise forbids. What an operation calls inside is not seen."""

import linecache
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from foldspec.definition import tensors
from foldspec.definition.forbidding import operation_named

_TORCH, _OURS = str(Path(torch.__file__).parent), (str(Path(__file__).parent), str(Path(tensors.__file__).parent))
_OPTIMIZERS = str(Path(_TORCH, "optim"))
# Code here is only another spelling of the functions that it calls.
_SPELLINGS = tuple(
    str(Path(_TORCH, *each)) for each in (["nn", "modules"], ["_ops.py"], ["_tensor.py"], ["overrides.py"])
)


class ForbiddenCalls(TorchFunctionMode):
    """`first` says which one it made first, and where."""

    def __init__(self, forbidden: Collection[str]) -> None:
        self._forbidden, self.first = {operation_named(name): name for name in forbidden}, ""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self.first:
            self._check(getattr(function, "overloadpacket", function), sys._getframe(1))
        return function(*args, **(kwargs or {}))

    def _check(self, function: Any, frame: FrameType | None) -> None:
        name, inside = getattr(function, "__name__", ""), list[FrameType]()
        while frame and frame.f_code.co_filename.startswith(_TORCH):
            inside.append(frame)
            frame = frame.f_back
        if not frame:
            return
        found = next((x for x in _names(name, inside) if operation_named(x) in self._forbidden), None)
        if found:
            file, line = frame.f_code.co_filename, frame.f_lineno
            place = f"Line {line} of {Path(file).name}" if not file.startswith(_OURS) else "It"
            text = "" if file.startswith(_OURS) else linecache.getline(file, line).strip()[:200]
            banned = self._forbidden[operation_named(found)]
            what = found if found == banned else f"{found}, a form of {banned}"
            self.first = f"{place} calls {what}, which is forbidden{': ' if text else '.'}{text}"


def _names(name: str, inside: list[FrameType]) -> Iterator[str]:
    """Of what the solution called: the outermost of torch's frames and, through its modules, whatever those call."""
    for frame in reversed(inside):
        code = frame.f_code
        # To construct a module is not to call it.
        is_of_its_class = code.co_name == "forward" or code.co_filename.startswith(_OPTIMIZERS)
        yield code.co_qualname.partition(".")[0] if is_of_its_class else code.co_name
        is_wrapper = code.co_name.lstrip("_") in ("fn", "wrapped", "wrapper", "inner", "decorate_context")
        if not code.co_filename.startswith(_SPELLINGS) and not is_wrapper:
            return
    yield name


def run_scripts_as_written() -> None:
    """TorchScript would make its calls out of sight."""

    def as_written(target: Any = None, *_: object, **__: object) -> Any:
        return target

    vars(torch.jit).update(script=as_written, trace=as_written)
