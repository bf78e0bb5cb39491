"""A case's results and their tolerances at any size, from an exercise's plain torch reference."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from foldspec.definition import tensors
from foldspec.definition.case import GRADIENT, UNIT_ROUNDOFF, Case, Expected
from foldspec.definition.packing import Cycle, Packed, narrowed, unpacked
from foldspec.definition.sketch import FILLER
from foldspec.numerics.kinks import has_kink
from foldspec.numerics.ledger import SAFETY, Ledger, is_short
from foldspec.numerics.rounding import Rounding

Reference = Callable[..., Any]
Tensors = Mapping[str, torch.Tensor]

# Past this share of the scale on which a function bends, rounding alone decides its value.
_STRAIN_LIMIT = 0.5
# Divisors stay so near 1 that their cubes are in range, and results so far from overflow that their sums are.
_REACH = {"float32": 1e10, "float64": 1e100}
_LARGEST = {"float32": 1e30, "float64": 1e150}
# Below these, a value or its variance underflows.
_FLOOR = {"float32": SAFETY * 2.0**-126, "float64": 1e-150}
_UNDERFLOW = 1e-140
# Each element gets this share of its column's mean variance: a solution may find a small one as a difference.
_POOLED = 1 / 16
# A float32 case with more of an output in doubt says more in float64.
_MOST_IN_DOUBT = 0.02


class _Unfused(torch.overrides.TorchFunctionMode):
    """cdist rounds by its sizes, and its gradient has no formula in torch."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def cdist(x1: torch.Tensor, x2: torch.Tensor, p: float = 2.0, *_: object, **__: object) -> Any:
            return torch.linalg.vector_norm(x1[..., :, None, :] - x2[..., None, :, :], p, dim=-1)

        return (cdist if function is torch.cdist else function)(*args, **(kwargs or {}))


@contextmanager
def unfused() -> Iterator[None]:
    with sdpa_kernel(SDPBackend.MATH), _Unfused():
        yield


def derive(reference: Reference, case: Case, *, is_proven: bool = False) -> Expected | None:
    """None for a case too ill-conditioned to say anything in its dtype. Inputs that are passed twice count apart.

    Unless the reference `is_proven`, it may use fused kernels, and must meet its own tolerances in the case's dtype.
    """
    inputs, setting = inputs_of(case), nullcontext if is_proven else unfused
    rounding = Rounding(UNIT_ROUNDOFF[case.dtype])
    results = results_of(reference, case, inputs, setting(), rounding)
    floats = [each for each in inputs.values() if each.is_floating_point()]
    if rounding.ledger.has_doubts and (not floats or any(is_short(each).all() for each in floats)):
        rounding = Rounding(UNIT_ROUNDOFF[case.dtype], follows_exactness=True)
        results = results_of(reference, case, inputs, setting(), rounding)
    ledger = rounding.ledger
    # Another formula may reach a zero as a difference, and then errs at the scale of the result or of the inputs.
    scale = None if is_proven else max((float(each.abs().max()) for each in floats), default=0)
    tolerances = {name: _tolerance(name, each, ledger, case.dtype, scale) for name, each in results.items()}
    if ledger.has_ties and case.differentiated:
        gradients = {name: each for name, each in results.items() if name.startswith(GRADIENT)}
        slack = {name: torch.as_tensor(0 if (x := tolerances[name]) is None else x) for name in gradients}
        if has_kink(partial(results_of, reference, case), inputs, gradients, slack):
            tolerances |= {name: torch.full_like(each, math.inf) for name, each in gradients.items()}
    expected = _expected(case, ledger, results, {name: x for name, x in tolerances.items() if x is not None})
    return expected if expected and (is_proven or _meets(reference, case, expected)) else None


def inputs_of(case: Case) -> dict[str, torch.Tensor]:
    with torch.inference_mode(False):
        return {name: _widened(case.stored[name]) for name in case.arrays}


def results_of(
    reference: Reference,
    case: Case,
    given: Tensors,
    setting: AbstractContextManager[Any] | None = None,
    rounding: Rounding | None = None,
) -> dict[str, torch.Tensor]:
    """Its outputs and gradients, in the dtype of the `given` inputs."""
    with torch.inference_mode(False), torch.enable_grad():
        inputs = {name: each.detach().requires_grad_(name in case.differentiated) for name, each in given.items()}
        cotangents = {name: _widened(values) for name, values in case.cotangents.items()}
        with setting or nullcontext(), rounding or nullcontext():
            returned = reference(**tensors.arguments(inputs, case.signature.interface, case.options))
            outputs = tensors.named(returned, case.output_shapes)
            tensors.backward(outputs, cotangents)
    results = {name: outputs[name].detach() for name in case.output_shapes}
    for name in case.differentiated:
        gradient = inputs[name].grad
        results[GRADIENT + name] = torch.zeros_like(inputs[name]) if gradient is None else gradient
    return results


def _expected(case: Case, ledger: Ledger, results: Tensors, bounds: Tensors) -> Expected | None:
    values, tolerances, largest = {}, {name: each.numpy() for name, each in bounds.items()}, 0.0
    for name, result in results.items():
        if result.shape != case.shape_of(name):
            return None
        known = result.numpy()
        if result.is_floating_point() and not (size := max(known.max(), -known.min())) < FILLER:
            # What the reference sets to infinity or to finfo.max marks a masked place, and is no overflow.
            is_set = (np.abs(known) >= FILLER) & (tolerances.get(name, 0) == 0)
            size = np.abs(known).max(where=~is_set, initial=0)
            if case.dtype == "float32":
                known = np.where(is_set & np.isfinite(known), np.sign(known) * np.finfo(np.float32).max, known)
        if result.is_floating_point():
            sizes = [largest, size]
            if name in tolerances:
                sizes.append(
                    tolerances[name].max(where=tolerances[name] < np.inf, initial=0)
                    if ledger.has_doubts or ledger.has_ties
                    else tolerances[name].max()
                )
            # Unlike max, this keeps a NaN.
            largest = float(reduce(np.maximum, sizes))
        values[name] = known if name in tolerances else narrowed(known)

    def says_something_in(dtype: str) -> bool:
        linear = SAFETY * UNIT_ROUNDOFF[dtype] * ledger.strain < _STRAIN_LIMIT
        return linear and ledger.reach < _REACH[dtype] and largest < _LARGEST[dtype]

    in_doubt = (
        np.isinf(tolerances[name]).mean() for name in case.output_shapes if ledger.has_doubts and name in tolerances
    )
    if not says_something_in(case.dtype) or (
        case.float_names and case.dtype == "float32" and max(in_doubt, default=0) > _MOST_IN_DOUBT
    ):
        return None
    return Expected(values, tolerances, ledger.was_coarse or not says_something_in("float32"))


def _meets(reference: Reference, case: Case, expected: Expected) -> bool:
    own = results_of(reference, case, {name: tensors.tensor_of(each) for name, each in case.stored.items()})
    return all(expected.accepts(name, each.numpy()).all() for name, each in own.items())


def _widened(stored: Packed) -> torch.Tensor:
    if isinstance(stored, Cycle):
        stored = stored._replace(pattern=_widened(stored.pattern).numpy())
    values = unpacked(stored)
    dtype = np.float64 if values.dtype.kind == "f" else values.dtype
    return torch.from_numpy(values.astype(dtype, "C", copy=not values.flags.writeable))


def _tolerance(name: str, result: torch.Tensor, ledger: Ledger, dtype: str, scale: float | None) -> torch.Tensor | None:
    """With no `scale`, a zero that nothing rounded must be exact."""
    variance = ledger.variance(result)
    if variance is None or not result.is_floating_point():
        return None if ledger.doubt(result) is None else ledger.variance_or_zeros(result).nan_to_num(math.inf)
    columns = variance.reshape(-1, variance.shape[-1] if variance.dim() > 1 else 1)
    pooled = (columns.nan_to_num(0) if ledger.has_doubts else columns).mean(0).squeeze()
    tolerance = variance.add(pooled, alpha=_POOLED).sqrt_().mul_(SAFETY * UNIT_ROUNDOFF[dtype]).add_(_FLOOR[dtype])
    if ledger.has_doubts:
        tolerance.nan_to_num_(math.inf)
    if (scale is None and name.startswith(GRADIENT)) or variance.all():
        return tolerance
    unrounded = variance == 0
    if scale is not None:
        typical = float(pooled.mean().sqrt()) / 4 or scale
        tolerance.masked_fill_(unrounded & (result == 0), SAFETY * UNIT_ROUNDOFF[dtype] * typical + _FLOOR[dtype])
    return tolerance.masked_fill_(unrounded & ((result.abs() > _UNDERFLOW) | ((result == 0) & (scale is None))), 0)
