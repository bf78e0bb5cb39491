"""From the variance of a result to the tolerance of each element."""

import math

import torch

from foldspec.definition.case import GRADIENT, UNDERFLOW, UNIT_ROUNDOFF
from foldspec.numerics.error_state import SAFETY, ErrorState

# Below this, a result that seems unrounded may have a variance that underflowed.
_FAINT = 1e-140
# Each element gets this share of its column's mean variance: a solution may find a small one as a difference.
_POOLED = 1 / 16


def tolerance_of(
    name: str, result: torch.Tensor, errors: ErrorState, dtype: str, scale: float | None
) -> torch.Tensor | None:
    """With no `scale`, a zero that nothing rounded must be exact."""
    variance = errors.variance(result)
    if variance is None or not result.is_floating_point():
        return None if errors.ambiguous(result) is None else errors.variance_or_zeros(result).nan_to_num(math.inf)
    columns = variance.reshape(-1, variance.shape[-1] if variance.dim() > 1 else 1)
    pooled = (columns.nan_to_num(0) if errors.is_ambiguous else columns).mean(0).squeeze()
    tolerance = variance.add(pooled, alpha=_POOLED)
    if scale is not None and name.startswith(GRADIENT):
        # A formula that shifts a row by one of its elements gives that one the errors of all the rest.
        for axis in range(variance.dim()):
            tolerance.add_(variance.nansum(axis, keepdim=True), alpha=_POOLED)
    tolerance.sqrt_().mul_(SAFETY * UNIT_ROUNDOFF[dtype]).add_(UNDERFLOW[dtype])
    if errors.is_ambiguous:
        tolerance.nan_to_num_(math.inf)
    if (scale is None and name.startswith(GRADIENT)) or variance.all():
        return tolerance
    unrounded = variance == 0
    if scale is not None:
        typical = float(pooled.mean().sqrt()) / 4 or scale
        tolerance.masked_fill_(unrounded & (result == 0), SAFETY * UNIT_ROUNDOFF[dtype] * typical + UNDERFLOW[dtype])
    return tolerance.masked_fill_(unrounded & ((result.abs() > _FAINT) | ((result == 0) & (scale is None))), 0)
