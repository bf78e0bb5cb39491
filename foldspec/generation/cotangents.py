"""The gradients that a caller's own loss sends back. Each function is an edit of a case that has cotangents."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from math import prod

import numpy as np

from foldspec.definition.case import COTANGENT, Array, Case
from foldspec.definition.generator import Rng


def from_sum(case: Case, rng: Rng) -> Case:
    ones = {name: np.broadcast_to(np.ones((), each.dtype), each.shape) for name, each in case.cotangents.items()}
    return laid_out(replace(case, cotangents=ones), lambda rank: "expanded")


def from_sum_over(axes: Collection[int], case: Case) -> Case:
    def spread(values: Array) -> Array:
        # From the first values, so that a large one still repeats its pattern.
        core = [1 if axis in axes else size for axis, size in enumerate(values.shape)]
        return np.broadcast_to(values.reshape(-1)[: prod(core)].reshape(core), values.shape)

    return laid_out(_changed(case, spread), lambda rank: "expanded")


def from_partial_sum(case: Case, rng: Rng) -> Case:
    return from_sum_over(rng.permutation(rank(case))[: rng.integers(1, max(rank(case), 2))].tolist(), case)


def cancelling_along(axis: int, case: Case) -> Case:
    """As from a difference. The values are whole, so that they cancel exactly in any order and take a byte each."""

    def cancelling(values: Array) -> Array:
        if not values.ndim:
            return values
        whole = np.round(2 * values)
        return np.asarray(whole - np.flip(whole, min(axis, values.ndim - 1)))

    return _changed(case, cancelling)


def contrast_along(axis: int, case: Case) -> Case:
    """As from the difference of the last two elements. It cancels under any mask that keeps those."""

    def contrast(values: Array) -> Array:
        found = np.zeros_like(values)
        line = np.moveaxis(found, min(axis, values.ndim - 1), -1)[(-1,) * (values.ndim - 1)]
        line[-2:] = [-1, 1][-len(line) :]
        return found

    return _changed(case, contrast)


def sparse(case: Case, rng: Rng) -> Case:
    """Whole rows of zeros, as from a caller's own mask, and else signs alone, zeros alone or a single element."""
    style = rng.integers(4)

    def thinned(values: Array) -> Array:
        kept = values * (rng.random((*values.shape[:-1], 1)[: values.ndim]) < 0.6)
        single = values * (np.arange(values.size) == values.size - 1).reshape(values.shape)
        return np.asarray((kept, np.sign(kept), single, values * (rng.random() < 0.5))[style])

    return _changed(case, thinned)


def of_one_sign(case: Case, rng: Rng) -> Case:
    sign = rng.choice([-1, -1, 1])
    return _changed(case, lambda values: sign * np.abs(values))


def laid_out(case: Case, layout: Callable[[int], str]) -> Case:
    shapes = {name: case.output_shapes[name] for name in case.cotangents}
    layouts: Mapping[str, str] = {COTANGENT + name: layout(len(shape)) for name, shape in shapes.items() if shape}
    return replace(case, layouts={**case.layouts, **layouts})


def rank(case: Case) -> int:
    return max((len(case.output_shapes[name]) for name in case.cotangents), default=0)


def _changed(case: Case, change: Callable[[Array], Array]) -> Case:
    return replace(
        case, cotangents={name: np.asarray(change(each), each.dtype) for name, each in case.cotangents.items()}
    )
