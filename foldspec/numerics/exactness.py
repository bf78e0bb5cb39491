"""Which results no order of evaluation rounds, so that a tie among them is a true one."""

import math
from typing import Any

import torch
from torch import Tensor

from foldspec.definition.tensors import tensors_in
from foldspec.numerics.decisions import EXTREMES, RANKINGS
from foldspec.numerics.error_state import ErrorState, is_short
from foldspec.numerics.moves import MOVES

# These take exact elements to exact ones, beside others that are not.
_ONE_BY_ONE = frozenset(
    [*MOVES, *EXTREMES, *RANKINGS, "_to_copy", "abs", "neg", "relu", "clamp", "clamp_min", "clamp_max"]
)
_ONE_INEXACT = frozenset(["add", "sub", "rsub", "mul", "div", "maximum", "minimum"])
_OF_WHOLE_TENSORS = frozenset(["sum", "cumsum", "mm", "bmm", "pow", "sqrt"])
_FOLLOWED = _ONE_BY_ONE | _ONE_INEXACT | _OF_WHOLE_TENSORS
# float32 holds every whole number below this.
_COUNTED = 2**24


def is_whole(errors: ErrorState, x: Any) -> bool | None:
    """True if every element is short and exact, False if those that are short are exact, and else None."""
    if not isinstance(x, Tensor):
        return True if not isinstance(x, float) or is_short(torch.tensor(x, dtype=torch.float64)) else None
    if x.untyped_storage() in errors.unrounded:
        return errors.unrounded[x.untyped_storage()]
    return True if errors.variance(x) is None and (not x.is_floating_point() or _is_short_throughout(x)) else None


def _is_short_throughout(x: Tensor) -> bool:
    """Or made of counts, which float32 holds much further. The first element mostly settles it."""
    parts = (x[(slice(1),) * x.dim()], x)
    return all(is_short(each).all() for each in parts) or all(_holds_counts(each) for each in parts)


def _holds_counts(x: Tensor) -> bool:
    return bool(((x.frac() == 0) & (x.abs() < _COUNTED)).all())


def follow(errors: ErrorState, name: str, result: Any, args: tuple[Any, ...]) -> None:
    if name not in _FOLLOWED:
        return
    inexact = 0
    for x in (*tensors_in(args), *(x for x in args if isinstance(x, float))):
        if (whole := is_whole(errors, x)) is None:
            return
        inexact += not whole
    is_exact = name in _ONE_BY_ONE or inexact <= (name in _ONE_INEXACT)
    # A solution may multiply by the reciprocal.
    if name == "div":
        is_exact &= not isinstance(args[1], Tensor) and math.frexp(abs(args[1]))[0] == 0.5
    if name == "pow":
        is_exact &= not isinstance(args[1], Tensor) and args[1] in (0.5, 1, 2)
    for each in tensors_in(result) if is_exact else ():
        if each.is_floating_point():
            whole = _is_short_throughout(each)
            if whole or inexact or name == "sqrt" or (name == "pow" and args[1] == 0.5):
                errors.unrounded[each.untyped_storage()] = whole
