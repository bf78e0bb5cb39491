"""How a case is put to a solution: which gradients are taken, and how the inputs lie in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from foldspec.generators.generator import Rng
from foldspec.spec.case import Case


def with_cotangents(case: Case, rng: Rng, outputs: Iterable[str], scale: float = 1.0) -> Case:
    """Cotangents of either sign that stay clear of zero, so that no element's gradient is hidden."""

    def cotangent(shape: tuple[int, ...]) -> np.ndarray:
        return np.asarray(rng.choice([-scale, scale], shape) * rng.uniform(0.5, 2, shape), dtype=case.dtype)

    return replace(case, cotangents={name: cotangent(case.output_shapes[name]) for name in outputs})


def with_layouts(case: Case, layouts: Mapping[str, str]) -> Case:
    """An expanded input must repeat itself, so its first slice replaces the others."""
    repeated = {
        name: np.broadcast_to(case[name][:1], case[name].shape).copy()
        for name, layout in layouts.items()
        if layout == "expanded"
    }
    return replace(case.with_arrays(**repeated), layouts=dict(layouts))


def reshaped(case: Case, first: str, second: str) -> Case:
    """The same flat contents, with the sizes of two leading axes exchanged. The case must have no cotangents."""
    fields = (field for field in case.signature.inputs if field.axes[:2] == (first, second))
    sizes = case.sizes[second], case.sizes[first]
    return case.with_arrays(
        **{each.name: case[each.name].reshape(sizes + case[each.name].shape[2:]) for each in fields}
    )


def named(name: str, case: Case) -> Case:
    return replace(case, name=f"{name}-{case.dtype}")
