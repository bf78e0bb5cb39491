"""A case's results and their tolerances at any size, from an exercise's plain torch reference."""

from collections.abc import Callable, Mapping

import numpy as np
import torch

from foldspec.numerics.rounding import SAFETY, Rounding
from foldspec.spec import tensors
from foldspec.spec.case import GRADIENT, UNIT_ROUNDOFF, Array, Case, Expected
from foldspec.spec.packing import Cycle, Packed, narrowed, unpacked

Reference = Callable[..., Mapping[str, torch.Tensor]]

# Past this share of the scale on which a function bends, rounding alone decides its value.
_STRAIN_LIMIT = 0.5
# Divisors stay so near 1 that their cubes are in range, and results so far from overflow that their sums are.
_REACH = {"float32": 1e10, "float64": 1e100}
_LARGEST = {"float32": 1e30, "float64": 1e150}
# Below these, a value or its variance underflows.
_FLOOR = {"float32": SAFETY * 2.0**-126, "float64": 1e-150}
# Each element gets this share of its column's mean variance: a solution may find a small one as a difference.
_POOLED = 1 / 16


def derive(reference: Reference, case: Case) -> Expected | None:
    """None for a case too ill-conditioned to say anything in its dtype. Inputs that are passed twice count apart."""
    rounding = Rounding(UNIT_ROUNDOFF[case.dtype])
    results = _results(reference, case, rounding)
    values, tolerances, largest = {}, {}, 0.0
    for name, result in results.items():
        variance = rounding.variance(result)
        if variance is None:
            values[name] = narrowed(result.numpy())
            continue
        values[name], tolerances[name] = result.numpy(), _tolerance(variance, case.dtype, name)
        # np.max, unlike max, keeps a NaN.
        largest = float(np.max([largest, values[name].max(), -values[name].min(), tolerances[name].max()]))

    def says_something_in(dtype: str) -> bool:
        linear = SAFETY * UNIT_ROUNDOFF[dtype] * rounding.strain < _STRAIN_LIMIT
        return linear and rounding.reach < _REACH[dtype] and largest < _LARGEST[dtype]

    return Expected(values, tolerances, not says_something_in("float32")) if says_something_in(case.dtype) else None


def _results(reference: Reference, case: Case, rounding: Rounding) -> dict[str, torch.Tensor]:
    with torch.inference_mode(False), torch.enable_grad():
        inputs = {name: _widened(case.stored[name]).requires_grad_(name in case.differentiated) for name in case.arrays}
        cotangents = {name: _widened(values) for name, values in case.cotangents.items()}
        with rounding:
            outputs = reference(**tensors.nest(inputs, case.signature.groups), **case.options)
            tensors.backward(outputs, cotangents)
    results = {name: outputs[name].detach() for name in case.output_shapes}
    for name in case.differentiated:
        gradient = inputs[name].grad
        results[GRADIENT + name] = torch.zeros_like(inputs[name]) if gradient is None else gradient
    return results


def _widened(stored: Packed) -> torch.Tensor:
    if isinstance(stored, Cycle):
        stored = stored._replace(pattern=_widened(stored.pattern).numpy())
    values = unpacked(stored)
    return torch.from_numpy(
        np.require(values, np.dtype(np.float64) if values.dtype.kind == "f" else values.dtype, ["C", "W"])
    )


def _tolerance(variance: torch.Tensor, dtype: str, name: str) -> Array:
    pooled = variance.reshape(-1, variance.shape[-1] if variance.dim() > 1 else 1).mean(0).squeeze()
    tolerance = (variance + _POOLED * pooled).sqrt_().mul_(SAFETY * UNIT_ROUNDOFF[dtype]).add_(_FLOOR[dtype])
    # An output that the reference sets and does not compute, such as a masked zero, must be exact.
    return (tolerance if name.startswith(GRADIENT) else tolerance.masked_fill_(variance == 0, 0)).numpy()
