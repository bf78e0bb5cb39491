"""How a case is put to a solution: which gradients are taken, and how the inputs lie in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Rng
from foldspec.definition.packing import PERIOD, as_arrays
from foldspec.definition.values import floats

_SLICES_TRIED = 16
# Large cotangents repeat one of so many patterns, each of which a suite stores once.
_PATTERNS = 16


def with_cotangents(case: Case, rng: Rng, outputs: Iterable[str], scale: float = 1.0) -> Case:
    """Cotangents of either sign that stay clear of zero, so that no element's gradient is hidden."""

    def values(dtype: str, count: int) -> Array:
        source = np.random.default_rng(rng.integers(_PATTERNS)) if count == PERIOD else rng
        spread = source.uniform(-1.5, 1.5, count)
        return (scale * (spread + np.copysign(0.5, spread))).astype(dtype)

    dtypes = {name: case.signature.output[name].dtype(case.dtype) for name in outputs}
    cotangents = {name: floats(partial(values, dtype), case.output_shapes[name]) for name, dtype in dtypes.items()}
    return replace(case, cotangents=as_arrays(cotangents))


def repeated(values: Array, axis: int = 0, position: int = 0) -> Array:
    """One slice along an axis, in place of every other."""
    return np.broadcast_to(values.take([position], axis), values.shape) if values.ndim else values


def _spread(values: Array, axis: int) -> Array:
    """From the first slice that varies, if one does. A constant tensor would hide which axis was expanded."""
    if values.ndim < 2:
        return repeated(values)
    axis = min(axis, values.ndim - 1)
    slices = enumerate(np.moveaxis(values, axis, 0)[:_SLICES_TRIED])
    return repeated(values, axis, next((position for position, each in slices if (each != each.flat[0]).any()), 0))


def with_layouts(case: Case, layouts: Mapping[str, str], axis: int = 0) -> Case:
    """An expanded input must repeat itself, which it then does along `axis`, or along its last."""
    expanded = (name for name, layout in layouts.items() if layout == "expanded")
    arrays = {name: _spread(case[name], axis) for name in expanded}
    return replace(case.with_arrays(**arrays) if arrays else case, layouts={**case.layouts, **layouts})


def named(name: str, case: Case, kind: str = "") -> Case:
    return replace(case, name=f"{name}-{case.dtype}", kind=kind)
