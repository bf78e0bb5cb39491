"""From the variance of a result to the tolerance of each element."""

import math

import torch

from foldspec.definition.case import GRADIENT, SAFETY
from foldspec.numerics.error_state import ErrorState

# Below this, a result that seems unrounded may have a variance that underflowed.
_FAINT = 1e-140
# Each element gets this share of its column's mean variance: a solution may find a small one as a difference.
_POOLED = 1 / 16


def tolerance_of(name: str, result: torch.Tensor, errors: ErrorState, scale: float | None) -> torch.Tensor | None:
    """With no `scale`, a zero that nothing rounded must be exact."""
    variance, precision = errors.variance(result), errors.precision
    if variance is None or not result.is_floating_point():
        return None if errors.ambiguous(result) is None else errors.variance_or_zeros(result).nan_to_num(math.inf)
    columns = variance.reshape(-1, variance.shape[-1] if variance.dim() > 1 else 1)
    pooled = (columns.nan_to_num(0) if errors.is_ambiguous else columns).mean(0).squeeze()
    tolerance = variance.add(pooled, alpha=_POOLED)
    if scale is not None and name.startswith(GRADIENT) and not precision.is_low:
        # A formula that shifts a row by one of its elements gives that one the errors of all the rest.
        for axis in range(variance.dim()):
            tolerance.add_(variance.nansum(axis, keepdim=True), alpha=_POOLED)
    tolerance.sqrt_().mul_(SAFETY * precision.unit).add_(precision.underflow)
    if errors.is_ambiguous:
        tolerance.nan_to_num_(math.inf)
    if (scale is None and name.startswith(GRADIENT)) or variance.all():
        return tolerance
    unrounded = variance == 0
    if scale is not None:
        typical = float(pooled.mean().sqrt()) / 4 or scale
        tolerance.masked_fill_(unrounded & (result == 0), SAFETY * precision.unit * typical + precision.underflow)
    return tolerance.masked_fill_(unrounded & ((result.abs() > _FAINT) | ((result == 0) & (scale is None))), 0)
