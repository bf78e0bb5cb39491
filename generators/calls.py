"""How a case is put to a solution: which gradients are taken, and how the inputs lie in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from foldspec.generators.generator import Rng
from foldspec.generators.values import floats
from foldspec.spec.case import Array, Case


def with_cotangents(case: Case, rng: Rng, outputs: Iterable[str], scale: float = 1.0) -> Case:
    """Cotangents of either sign that stay clear of zero, so that no element's gradient is hidden."""

    def values(count: int) -> Array:
        spread = rng.uniform(-1.5, 1.5, count)
        return (scale * (spread + np.copysign(0.5, spread))).astype(case.dtype)

    return replace(case, cotangents={name: floats(values, case.output_shapes[name]) for name in outputs})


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
