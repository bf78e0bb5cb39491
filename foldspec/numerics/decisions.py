"""Discrete results, and where rounding alone could flip them. An exact tie is decided as the reference decides it."""

import math
from collections.abc import Collection
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from foldspec.definition.sketch import FILLER
from foldspec.numerics.ledger import Ledger, is_short, named_arguments, tensors_in

COMPARISONS = frozenset(["eq", "ne", "lt", "le", "gt", "ge"])
STEPS = frozenset(
    ["bucketize", "searchsorted", "floor", "ceil", "round", "trunc", "floor_divide", "sign", "sgn", "signbit"]
)
# Among equals these take the first, and the rest take any.
_TAKING_THE_FIRST = ("argmax", "argmin", "max", "min")
RANKINGS = frozenset([*_TAKING_THE_FIRST, "sort", "topk", "kthvalue", "median"])
EXTREMES = frozenset(["amax", "amin", "max", "min", "cummax", "cummin"])
# Each takes values that lie far apart to one float. A softmax is written out with exp.
SQUASHING = frozenset(["exp", "sigmoid", "tanh", "erfc", "softplus", "logaddexp"])


def compared(ledger: Ledger, op: Any, result: Tensor, a: Tensor, b: Any) -> Tensor | None:
    if a is b:
        return None
    gap = (a.double() - b).abs_()
    ledger.has_ties |= bool((gap == 0).any())
    near = gap < ledger.margin(a) + ledger.margin(b)
    if ledger.scale(a) or ledger.scale(b):
        near |= (gap > 0) & (gap < ledger.resolution(a) + ledger.resolution(b))
    for x in tensors_in([a, b]):
        if x.untyped_storage() in ledger.picked and near.any():
            # A maximum equals the element that it was copied from in any solution, unless another is as near.
            shape = (1,) * (near.dim() - x.dim()) + x.shape
            along = [axis for axis in range(near.dim()) if shape[axis] < near.shape[axis]]
            near = near & ((near.sum(along, keepdim=True) > 1) | (gap > 0)) if along else near & (gap > 0)
    return ledger.in_doubt(either(near, spread(ledger, op, result, (a, b), {})))


def stepped(ledger: Ledger, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor | None:
    name = op.overloadpacket.__name__
    ledger.has_ties |= name in ("sign", "sgn") and not args[0].all()
    flips = [spread(ledger, op, result, args, kwargs)]
    if name == "_to_copy" and result.dtype == torch.bool:
        return ledger.in_doubt(either(args[0].abs() < ledger.margin(args[0]), *flips))
    margins = [torch.as_tensor(ledger.margin(x), dtype=torch.float64).nan_to_num(0) for x in args[:2]]
    if ledger.scale(args[0]):
        margins[0] = margins[0] + ledger.resolution(args[0]) * ~is_short(args[0])
    if name in ("div", "floor_divide"):
        # The quotient is rounded too, unless it is whole.
        margins[0] = margins[0] + (args[0] % args[1] != 0) * args[0].abs() * 4 * ledger.unit * ledger.coarseness
    for side in (2, -2) if any(margin.any() for margin in margins) else ():
        # The two arguments move apart, and then together.
        shifts = zip(args, margins, (side, -side), strict=False)
        moved = [x + sign * margin if margin.any() else x for x, margin, sign in shifts]
        flips.append(
            op(*(x.contiguous() if isinstance(x, Tensor) else x for x in moved), *args[2:], **kwargs) != result
        )
    variance = ledger.in_doubt(either(*flips))
    if kwargs.get("decimals"):
        return result.double().square_().add_(0 if variance is None else variance)
    return variance


def ranked(ledger: Ledger, op: Any, result: Any, *args: Any, squashing: Collection[str], **kwargs: Any) -> Any:
    """The variances of indices, or of values and their indices."""
    given, name, x = named_arguments(op, args, kwargs), op.overloadpacket.__name__, args[0]
    indices, dim = result if isinstance(result, Tensor) else result[1], given.get("dim")
    if not x.numel():
        return None if indices is result else (None, None)

    def lined_up(each: Tensor) -> Tensor:
        return each.reshape(-1) if dim is None or not x.dim() else each.movedim(dim, -1)

    is_dropped = indices.dim() < lined_up(x).dim() or dim is None or not x.dim()
    places = indices.reshape(*lined_up(x).shape[:-1], 1) if is_dropped else indices.movedim(dim or 0, -1)

    def at_indices(each: Tensor) -> Tensor:
        found = each.gather(-1, places)
        return found.reshape(indices.shape) if is_dropped else found.movedim(-1, dim or 0)

    margin = torch.as_tensor(ledger.margin(x), dtype=torch.float64).expand(x.shape)
    decides_ties = name in _TAKING_THE_FIRST or bool(given.get("stable"))
    resolution = torch.as_tensor(ledger.resolution(x), dtype=torch.float64).expand(x.shape)
    if x.is_floating_point():
        ledger.largest_ranked = max(ledger.largest_ranked, float(x.abs().nan_to_num_(0, 0).max()))
    resolution = lined_up(resolution) + _squashed(ledger, lined_up(x), squashing)
    contested = _contested(ledger, lined_up(x), lined_up(margin), resolution, decides_ties)
    contested |= given.get("sorted") is False
    variance = lined_up(ledger.variance_or_zeros(x))
    # A maximum keeps a NaN, and so one element in doubt puts its whole line in doubt.
    largest = variance.amax(-1, keepdim=True)
    of_indices = ledger.in_doubt(at_indices(contested | largest.isnan()))
    if indices is result:
        return of_indices
    ledger.picked.add(result[0].untyped_storage())
    of_values = at_indices(torch.where(contested | largest.isnan(), largest, variance))
    return None if ledger.variance(x) is None else of_values, of_indices


def _squashed(ledger: Ledger, x: Tensor, functions: Collection[str]) -> Tensor | float:
    """The least gap that is left after these functions. A solution may rank their values, which keep the order."""
    if not functions or not x.is_floating_point():
        return 0.0
    slope = torch.ones_like(x)
    if "exp" in functions:
        underflow = math.log(torch.finfo(torch.float32 if ledger.is_float32 else torch.float64).tiny)
        slope = (x - x.amax(-1, keepdim=True) - underflow).clamp_(max=0).exp_()
    if "sigmoid" in functions or "tanh" in functions:
        slope = slope * (-x.abs() * (1 + ("tanh" in functions))).exp_()
    return (ledger.step / slope).masked_fill_(~(x.abs() < FILLER), 0)


def _contested(ledger: Ledger, x: Tensor, margin: Tensor, resolution: Tensor, decides_ties: bool) -> Tensor:
    """The elements whose rank along the last axis is open. Those that differ by less than `resolution` may tie."""
    values, order = (x.long() if x.dtype == torch.bool else x).sort(-1)
    equal = values[..., 1:] == values[..., :-1]
    ledger.has_ties |= x.is_floating_point() and bool((equal & values[..., 1:].isfinite()).any())
    crossed = equal & (not decides_ties)
    if margin.any():
        margin = margin.gather(-1, order).nan_to_num_(0)
        highest, lowest = (values + margin).cummax(-1)[0], (values - margin).flip(-1).cummin(-1)[0].flip(-1)
        crossed |= highest[..., :-1] > lowest[..., 1:]
    ends = crossed.new_zeros((*crossed.shape[:-1], 1))
    if resolution.any():
        resolution = resolution.gather(-1, order)
        close = values.diff() < resolution[..., 1:].minimum(resolution[..., :-1])
        # An exact tie stays decided, unless an element that differs can join it.
        runs = torch.cat([ends, ~(close | equal)], -1).cumsum(-1)
        joined = torch.zeros_like(runs).scatter_add_(-1, runs[..., 1:], (close & ~equal).long())
        crossed |= (close | equal) & (joined.gather(-1, runs[..., 1:]) > 0)
    beside = torch.cat([ends, crossed], -1) | torch.cat([crossed, ends], -1)
    return torch.empty_like(beside).scatter_(-1, order, beside)


def extreme(ledger: Ledger, op: Any, result: Any, x: Tensor, dim: Any = (), keepdim: bool = False) -> Any:
    variance = ledger.variance(x)
    if not isinstance(result, Tensor):
        # A running extreme. Its indices are in doubt wherever its values were rounded.
        largest = None if variance is None else variance.cummax(dim)[0]
        return largest, ledger.in_doubt(None if largest is None else largest != 0)
    ledger.picked.add(result.untyped_storage())
    if variance is None:
        return None
    kept = result if keepdim or not result.dim() else op(x, dim, True)
    return (variance * (x == kept)).amax(dim, keepdim)


def spread(ledger: Ledger, op: Any, result: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor | None:
    """The doubt that a result inherits: element by element, along the axes that it reduces, or else as a whole."""
    doubts = [doubt for doubt in map(ledger.doubt, tensors_in([*args, *kwargs.values()])) if doubt is not None]
    if not doubts:
        return None
    name, dim = op.overloadpacket.__name__, named_arguments(op, args, kwargs).get("dim")
    if torch.Tag.pointwise in op.tags or name in STEPS or name == "_to_copy":
        fitting = [doubt if _fits(doubt, result) else doubt.any() for doubt in doubts]
        return reduce(torch.logical_or, fitting).expand(result.shape)
    if len(doubts) == 1 and dim not in (None, []) and doubts[0].shape == args[0].shape:
        lines = doubts[0].any(dim, keepdim=result.dim() == args[0].dim())
        if _fits(lines, result):
            return lines.expand(result.shape)
    if torch.Tag.dynamic_output_shape in op.tags:
        ledger.strain = math.inf
    return torch.ones_like(result, dtype=torch.bool)


def either(*masks: Tensor | None) -> Tensor | None:
    given = [mask for mask in masks if mask is not None]
    return reduce(torch.logical_or, given) if given else None


def _fits(part: Tensor, whole: Tensor) -> bool:
    pairs = zip(part.shape[::-1], whole.shape[::-1], strict=False)
    return part.dim() <= whole.dim() and all(own in (1, size) for own, size in pairs)
