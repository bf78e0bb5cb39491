"""How a case is put to a solution: which gradients are taken, and how the inputs lie in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Rng
from foldspec.definition.values import floats


def with_cotangents(case: Case, rng: Rng, outputs: Iterable[str], scale: float = 1.0) -> Case:
    """Cotangents of either sign that stay clear of zero, so that no element's gradient is hidden."""

    def values(dtype: str, count: int) -> Array:
        spread = rng.uniform(-1.5, 1.5, count)
        return (scale * (spread + np.copysign(0.5, spread))).astype(dtype)

    dtypes = {name: case.signature.output[name].dtype(case.dtype) for name in outputs}
    return replace(case, cotangents={x: floats(partial(values, dtypes[x]), case.output_shapes[x]) for x in dtypes})


def repeated(values: Array, axis: int = 0) -> Array:
    """The first slice along an axis, in place of every other."""
    return np.broadcast_to(values.take([0], axis), values.shape) if values.ndim else values


def with_layouts(case: Case, layouts: Mapping[str, str], axis: int = 0) -> Case:
    """An expanded input must repeat itself, which it then does along `axis`, or along its last."""
    expanded = (name for name, layout in layouts.items() if layout == "expanded")
    arrays = {name: repeated(case[name], min(axis, case[name].ndim - 1)) for name in expanded}
    return replace(case.with_arrays(**arrays) if arrays else case, layouts={**case.layouts, **layouts})


def named(name: str, case: Case) -> Case:
    return replace(case, name=f"{name}-{case.dtype}")
