"""Ways to make a case simpler, boldest first."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldspec import registry
from foldspec.spec.case import Array, Case

Family = Callable[[Case], Iterator[Case]]
_MOST_EDITED_SINGLY = 12


def families(case: Case) -> list[Family]:
    """Each family offers alternatives, and is asked again after one of them succeeds."""
    generator = registry.generator(case.signature.name)
    axes = sorted(generator.free_axes, key=lambda axis: -case.sizes[axis])
    inputs = [entry.name for entry in case.signature.inputs]
    return [
        _plainer_calls,
        *(partial(_shorter, axis) for axis in axes),
        lambda case: iter(generator.simpler(case)),
        *(partial(_plainer_input, name) for name in inputs),
        _plainer_cotangents,
    ]


def without_gradients(case: Case) -> Case:
    return replace(case, cotangents={})


def with_round_floats(case: Case) -> Case:
    rounded = case.with_arrays(**{name: _rounded(case[name], 1) for name in case.float_names})
    return replace(rounded, cotangents={name: np.ones_like(values) for name, values in case.cotangents.items()})


def _plainer_calls(case: Case) -> Iterator[Case]:
    yield from (replace(case, cotangents=kept) for kept in _none_or_one(case.cotangents))
    yield from (replace(case, layouts=kept) for kept in _none_or_one(case.layouts))
    if case.dtype == "float32":
        yield case.with_dtype("float64")
    for name in case.options:
        # Still passed: left out, it could fail for another reason, a wrong default.
        yield case.with_options(**{name: case.signature.defaults[name]})


def _none_or_one(parts: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{}, *({name: part} for name, part in parts.items())] if parts else []


def _shorter(axis: str, case: Case) -> Iterator[Case]:
    size = case.sizes[axis]
    positions = np.arange(size)
    lengths = sorted({1, 2, *(size - (size >> shift) for shift in range(1, size.bit_length()))} & set(range(1, size)))
    for length in lengths:
        yield case.take(axis, positions[:length])
        yield case.take(axis, positions[-length:])
    if size <= 4 * _MOST_EDITED_SINGLY:
        yield from (case.take(axis, np.delete(positions, position)) for position in range(1, size - 1))


def _plainer_input(name: str, case: Case) -> Iterator[Case]:
    return (case.with_arrays(**{name: values}) for values in _plainer(case[name]))


def _plainer_cotangents(case: Case) -> Iterator[Case]:
    for name, cotangent in case.cotangents.items():
        plainer = (values for values in _plainer(cotangent) if values.any())
        yield from (replace(case, cotangents={**case.cotangents, name: values}) for values in plainer)


def _plainer(values: Array) -> Iterator[Array]:
    """Arrays that are plainer than `values`, the plainest first. It ends on reaching `values` itself."""
    blank = np.full_like(values, values.dtype == bool)
    ladder = [blank]
    if values.dtype.kind == "f":
        count = np.arange(values.size).reshape(values.shape)
        ladder += [np.eye(*values.shape)] if values.ndim == 2 else []
        ladder += [np.ones_like(values), count, *(_rounded(values, digits) for digits in (1, 2, 4))]
    for rung in ladder:
        plain = np.asarray(rung, dtype=values.dtype)
        if np.array_equal(plain, values):
            break
        yield plain
    if values.dtype.kind != "f" and values.size <= _MOST_EDITED_SINGLY:
        for place in np.flatnonzero(values != blank):
            yield np.where(np.arange(values.size).reshape(values.shape) == place, blank, values)


def _rounded(values: Array, digits: int) -> Array:
    """To so many digits of the largest element."""
    places = digits - 1 - int(np.floor(np.log10(np.abs(values).max() or 1)))
    return np.reshape([round(value, places) + 0.0 for value in values.ravel().tolist()], values.shape)
