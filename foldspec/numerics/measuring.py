"""The rounding of an operation that has no rule, measured by Monte Carlo arithmetic.

It is run again on operands that are moved by their errors, and once in float32.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from foldspec.definition.precision import FLOAT32
from foldspec.definition.sketch import FILLER
from foldspec.definition.torch_private import tree_leaves, tree_map_only
from foldspec.numerics.error_state import ErrorState, as_real

# So few runs mostly find too small a variance, which a chain of operations would compound.
_RUNS, _FEW_RUNS = 6, 1.3
# float64's own rounding would drown a smaller step.
_LEAST_STEP = 2.0**-44
# Of a result's largest element. So large a change is a jump, which a smaller step would not make smaller.
_JUMP = 1e-3
# Past this share the value is arbitrary, as the singular vectors of equal values are.
_ARBITRARY = 0.1
# Even a matrix of zeros must move, for that to show.
_NEARLY_ZERO = 1e-200
# LAPACK's iterations stop at up to a hundred roundoffs, which a tolerance of so many norms holds.
_ITERATIVE = 12
_ON_MATRICES = ("linalg", "cholesky", "lu_", "triangular_solve", "ormqr", "geqrf")
_WIDE = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_NARROW = {wide: narrow for narrow, wide in _WIDE.items()}


def is_interpolation(name: str) -> bool:
    """Written out, these round their coordinates down, which would seem ambiguous although the result is smooth."""
    return "grid_sampler" in name or ("upsample" in name and "nearest" not in name)


def measured(errors: ErrorState, op: Any, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """A variance for each of its results."""
    results, given = tree_leaves(result), (args, kwargs)
    operands = [each for each in tree_leaves(given) if isinstance(each, Tensor)]
    if any(errors.ambiguous(each) is not None for each in operands):
        return [_ambiguous(errors, each) for each in results]
    coarseness = max((errors.coarseness_of(x) for x in results if _is_inexact(x)), default=1.0)
    step = max(errors.step * coarseness, _LEAST_STEP)
    on_matrices, random = any(word in op.__name__ for word in _ON_MATRICES), torch.Generator().manual_seed(0)
    # An interpolation rounds each coordinate at the length of its axis.
    grids = [x for x in (*operands, *results) if isinstance(x, Tensor) and is_interpolation(op.__name__)]
    coordinate = max((size for x in grids for size in x.shape[2:]), default=0)
    deviations = {id(x): _deviation(errors, x, coarseness, on_matrices, coordinate) for x in operands if _is_inexact(x)}

    def run(change: Callable[[Tensor], Tensor]) -> list[Any]:
        # Copies, since a normalisation updates its statistics without saying so.
        changed = tree_map_only(Tensor, lambda x: change(x) if _is_inexact(x) else x, given)
        return tree_leaves(op(*changed[0], **changed[1]))

    def moved(x: Tensor) -> Tensor:
        copy, deviation = _converted(x, _WIDE), deviations[id(x)]
        as_real(copy).addcmul_(deviation, torch.randn(deviation.shape, generator=random), value=step / coarseness)
        return copy

    try:
        plain, runs = run(lambda x: _converted(x, _WIDE)), [run(moved) for _ in range(_RUNS)]
    except RuntimeError:
        return [_ambiguous(errors, each) for each in results]
    narrow, rank = plain, max(operands[0].dim(), 2) if on_matrices else math.inf
    with suppress(RuntimeError):
        narrow = run(lambda x: _converted(x, _NARROW))
    return [
        _variance(errors, *each, step=step, coarseness=coarseness, matrix_rank=rank)
        for each in zip(plain, narrow, *runs, strict=True)
    ]


def _variance(
    errors: ErrorState, right: Any, narrow: Any, *runs: Any, step: float, coarseness: float, matrix_rank: float
) -> Tensor | None:
    """A result with `matrix_rank` axes holds matrices."""
    if not isinstance(right, Tensor) or not right.numel():
        return None
    if any(each.shape != right.shape for each in runs):
        errors.conditioning = math.inf
        return _ambiguous(errors, right)
    if not _is_inexact(right):
        return errors.as_ambiguous(torch.stack([each != right for each in runs]).any(0))
    sizes = right.abs().double()
    sizes.masked_fill_(~(sizes < FILLER), 0)
    changes = torch.stack([(each - right).abs().masked_fill_(each == right, 0) for each in runs]).double()
    largest = changes.amax(0)
    passed = changes.div_(step).square_().mean(0).mul_(_FEW_RUNS)
    is_arbitrary = largest > _ARBITRARY * sizes.max()
    if right.dim() >= matrix_rank:
        is_arbitrary = is_arbitrary.any((-2, -1), keepdim=True)
    largest = largest.where(~is_arbitrary, 2 * largest.maximum(sizes.max()))
    jumps = (2 * largest / errors.step / coarseness).square_()
    variance = passed.where(largest <= _JUMP * sizes.max(), jumps).addcmul_(sizes, sizes, value=4)
    if narrow.shape == right.shape:
        # What float32 does to the operation's own constants, such as the places at which it interpolates.
        own = (narrow - right).abs().double()
        own = own.where(own < _JUMP * sizes.max(), 0).div_(max(FLOAT32.unit, errors.unit)).square_()
        variance.add_(own).add_(own.mean(-1, keepdim=True) if own.dim() else 0)
    if (ambiguity := errors.as_ambiguous(~variance.isfinite())) is not None:
        variance.add_(ambiguity)
    variance.mul_(coarseness**2)
    return variance[..., None].expand(*right.shape, 2) if right.is_complex() else variance


def _deviation(errors: ErrorState, x: Tensor, coarseness: float, on_matrices: bool, coordinate: int) -> Tensor:
    """Each part of a complex number is known to the whole, and an element of a matrix to its norm."""
    squares = x.abs().double().square_()
    squares.masked_fill_(~(squares < FILLER**2), 0)
    if on_matrices and x.dim():
        of_a_row = squares.sum((-2, -1) if x.dim() > 1 else -1, keepdim=True) / max(x.shape[-1], 1)
        squares = squares + of_a_row * _ITERATIVE**2 + _NEARLY_ZERO
    if coordinate and x.dim() > 2:
        squares = squares + squares.mean(tuple(range(2, x.dim())), keepdim=True) * coordinate**2
    squares *= coarseness**2
    if x.is_complex():
        return (errors.variance_or_zeros(x) + squares[..., None]).sqrt_()
    return (errors.as_rounded(x).double().where(x.abs() < FILLER, 0) + squares).sqrt_()  # type: ignore[no-any-return]


def _converted(x: Tensor, dtypes: dict[torch.dtype, torch.dtype]) -> Tensor:
    return x.to(dtypes.get(x.dtype, x.dtype), copy=True).resolve_conj()


def _is_inexact(x: object) -> bool:
    return isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())


def _ambiguous(errors: ErrorState, x: object) -> Tensor | None:
    return errors.as_ambiguous(torch.ones(as_real(x).shape, dtype=torch.bool)) if isinstance(x, Tensor) else None
