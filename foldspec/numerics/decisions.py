"""Discrete results, and where rounding alone could flip them. An exact tie is decided as the reference decides it."""

import math
from collections.abc import Collection
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from foldspec.definition.sketch import FILLER
from foldspec.definition.tensors import tensors_in
from foldspec.numerics.error_state import ErrorState, is_short, named_arguments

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


def compared(errors: ErrorState, op: Any, result: Tensor, a: Tensor, b: Any) -> Tensor | None:
    if a is b:
        return None
    gap = (a.double() - b).abs_()
    errors.has_ties |= bool((gap == 0).any())
    near = gap < errors.margin(a) + errors.margin(b)
    if errors.scale(a) or errors.scale(b):
        near |= (gap > 0) & (gap < errors.resolution(a) + errors.resolution(b))
    for x in tensors_in([a, b]):
        if x.untyped_storage() in errors.picked and near.any():
            # A maximum equals the element that it was copied from in any solution, unless another is as near.
            shape = (1,) * (near.dim() - x.dim()) + x.shape
            along = [axis for axis in range(near.dim()) if shape[axis] < near.shape[axis]]
            near = near & ((near.sum(along, keepdim=True) > 1) | (gap > 0)) if along else near & (gap > 0)
    return errors.as_ambiguous(either(near, spread(errors, op, result, (a, b), {})))


def stepped(errors: ErrorState, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor | None:
    name = op.overloadpacket.__name__
    errors.has_ties |= name in ("sign", "sgn") and not args[0].all()
    flips = [spread(errors, op, result, args, kwargs)]
    if name == "_to_copy" and result.dtype == torch.bool:
        return errors.as_ambiguous(either(args[0].abs() < errors.margin(args[0]), *flips))
    margins = [torch.as_tensor(errors.margin(x), dtype=torch.float64).nan_to_num(0) for x in args[:2]]
    if errors.scale(args[0]):
        margins[0] = margins[0] + errors.resolution(args[0]) * ~is_short(args[0])
    if name in ("div", "floor_divide"):
        # The quotient is rounded too, unless it is whole.
        margins[0] = margins[0] + (args[0] % args[1] != 0) * args[0].abs() * 4 * errors.unit * errors.coarseness
    if kwargs.get("decimals"):
        # So is the product with a power of ten.
        margins[0] = margins[0] + args[0].abs() * 4 * errors.unit * errors.coarseness
    for side in (2, -2) if any(margin.any() for margin in margins) else ():
        # The two arguments move apart, and then together.
        shifts = zip(args, margins, (side, -side), strict=False)
        moved = [x + sign * margin if margin.any() else x for x, margin, sign in shifts]
        flips.append(
            op(*(x.contiguous() if isinstance(x, Tensor) else x for x in moved), *args[2:], **kwargs) != result
        )
    variance = errors.as_ambiguous(either(*flips))
    if kwargs.get("decimals"):
        return result.double().square().add_(0 if variance is None else variance)
    return variance


def ranked(errors: ErrorState, op: Any, result: Any, *args: Any, squashing: Collection[str], **kwargs: Any) -> Any:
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

    margin = torch.as_tensor(errors.margin(x), dtype=torch.float64).expand(x.shape)
    decides_ties = name in _TAKING_THE_FIRST or bool(given.get("stable"))
    resolution = torch.as_tensor(errors.resolution(x), dtype=torch.float64).expand(x.shape)
    if x.is_floating_point():
        errors.largest_ranked = max(errors.largest_ranked, float(x.abs().nan_to_num_(0, 0).max()))
    resolution = lined_up(resolution) + _squashed(errors, lined_up(x), squashing)
    contested = _contested(errors, lined_up(x), lined_up(margin), resolution, decides_ties)
    contested |= given.get("sorted") is False
    variance = lined_up(errors.variance_or_zeros(x))
    # A maximum keeps a NaN, and so one element ambiguous makes its whole line so.
    largest = variance.amax(-1, keepdim=True)
    of_indices = errors.as_ambiguous(at_indices(contested | largest.isnan()))
    if indices is result:
        return of_indices
    errors.picked.add(result[0].untyped_storage())
    of_values = at_indices(torch.where(contested | largest.isnan(), largest, variance))
    return None if errors.variance(x) is None else of_values, of_indices


def _squashed(errors: ErrorState, x: Tensor, functions: Collection[str]) -> Tensor | float:
    """The least gap that is left after these functions. A solution may rank their values, which keep the order."""
    if not functions or not x.is_floating_point():
        return 0.0
    slope = torch.ones_like(x)
    if "exp" in functions:
        underflow = math.log(torch.finfo(torch.float32 if errors.is_float32 else torch.float64).tiny)
        slope = (x - x.amax(-1, keepdim=True) - underflow).clamp_(max=0).exp_()
    if "sigmoid" in functions or "tanh" in functions:
        slope = slope * (-x.abs() * (1 + ("tanh" in functions))).exp_()
    return (errors.step / slope).masked_fill_(~(x.abs() < FILLER), 0)


def _contested(errors: ErrorState, x: Tensor, margin: Tensor, resolution: Tensor, decides_ties: bool) -> Tensor:
    """The elements whose rank along the last axis is open. Those that differ by less than `resolution` may tie."""
    values, order = (x.long() if x.dtype == torch.bool else x).sort(-1)
    equal = values[..., 1:] == values[..., :-1]
    errors.has_ties |= x.is_floating_point() and bool((equal & values[..., 1:].isfinite()).any())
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


def extreme(errors: ErrorState, op: Any, result: Any, x: Tensor, dim: Any = (), keepdim: bool = False) -> Any:
    variance = errors.variance(x)
    if not isinstance(result, Tensor):
        # A running extreme. Its indices are ambiguous wherever its values were rounded.
        largest = None if variance is None else variance.cummax(dim)[0]
        return largest, errors.as_ambiguous(None if largest is None else largest != 0)
    errors.picked.add(result.untyped_storage())
    if variance is None:
        return None
    kept = result if keepdim or not result.dim() else op(x, dim, True)
    return (variance * (x == kept)).amax(dim, keepdim)


def spread(errors: ErrorState, op: Any, result: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor | None:
    """What a result inherits: element by element, along the axes that it reduces, or else as a whole."""
    masks = [each for each in map(errors.ambiguous, tensors_in([*args, *kwargs.values()])) if each is not None]
    if not masks:
        return None
    name, dim = op.overloadpacket.__name__, named_arguments(op, args, kwargs).get("dim")
    if torch.Tag.pointwise in op.tags or name in STEPS or name == "_to_copy":
        fitting = [each if _fits(each, result) else each.any() for each in masks]
        return reduce(torch.logical_or, fitting).expand(result.shape)
    if len(masks) == 1 and dim not in (None, []) and masks[0].shape == args[0].shape:
        lines = masks[0].any(dim, keepdim=result.dim() == args[0].dim())
        if _fits(lines, result):
            return lines.expand(result.shape)
    if torch.Tag.dynamic_output_shape in op.tags:
        errors.conditioning = math.inf
    return torch.ones_like(result, dtype=torch.bool)


def either(*masks: Tensor | None) -> Tensor | None:
    given = [mask for mask in masks if mask is not None]
    return reduce(torch.logical_or, given) if given else None


def _fits(part: Tensor, whole: Tensor) -> bool:
    pairs = zip(part.shape[::-1], whole.shape[::-1], strict=False)
    return part.dim() <= whole.dim() and all(own in (1, size) for own, size in pairs)
