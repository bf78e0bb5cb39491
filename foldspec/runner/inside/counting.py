"""Seeing that a solution counts in floats, as one does that makes flat offsets in its inputs' dtype."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_CONVERSIONS = ("int", "long", "to", "type")
_ROUNDINGS = ("ceil", "floor", "round", "trunc", "__floordiv__")


class FloatCounting(TorchFunctionMode):
    """`is_seen` once floats become integers without having been rounded, so that they were meant to be whole."""

    def __init__(self) -> None:
        self.is_seen = self._has_rounded = False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), getattr(function, "__name__", "")
        self._has_rounded |= name.startswith(_ROUNDINGS)
        if name in _CONVERSIONS and not self._has_rounded and type(result) is torch.Tensor:
            self.is_seen |= result.dtype in (torch.int32, torch.int64) and _holds_counts(args[0])
        return result


def _holds_counts(x: torch.Tensor) -> bool:
    try:
        return x.is_floating_point() and not x.frac().any() and bool((x > 1).any())
    except RuntimeError:
        # Under vmap, a tensor's values cannot be read.
        return False
