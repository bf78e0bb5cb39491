"""Ways to make a case simpler, boldest first."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Generator
from foldspec.definition.packing import PERIOD

Family = Callable[[Case], Iterator[Case]]
_MOST_EDITED_SINGLY = 12
# A longer axis is cut by bisection.
LONGEST_THINNED = 4 * _MOST_EDITED_SINGLY


def families(generator: Generator, case: Case) -> list[Family]:
    """Each family offers alternatives, and is asked again after one of them succeeds."""
    axes = sorted(generator.axes, key=lambda axis: -case.sizes[axis])
    inputs = sorted(case.signature.inputs, key=lambda entry: entry.kind == "float")
    return [
        partial(_plainer_calls, generator),
        *(partial(_shorter, generator, axis) for axis in axes),
        lambda case: iter(generator.simpler(case)),
        *(partial(_plainer_input, entry.name) for entry in inputs),
        _plainer_cotangents,
    ]


def ends(generator: Generator, case: Case, axis: str, length: int) -> Iterator[Case]:
    """The first positions of an axis, and then the last."""
    positions = np.arange(case.sizes[axis])
    return (generator.take(case, axis, kept) for kept in (positions[:length], positions[-length:]))


def without_gradients(case: Case) -> Case:
    return replace(case, cotangents={}, frozen=())


def with_round_floats(case: Case) -> Case:
    rounded = case.with_arrays(**{name: _rounded(case[name], 1) for name in case.float_names})
    return replace(rounded, cotangents={name: np.ones_like(values) for name, values in case.cotangents.items()})


def _plainer_calls(generator: Generator, case: Case) -> Iterator[Case]:
    plain = case.with_plain_call()
    yield from (replace(case, **{key: vars(plain)[key]}) for key in case.manner)
    yield from (replace(case, cotangents=kept) for kept in _none_or_one(case.cotangents))
    yield from (replace(case, layouts=kept) for kept in _none_or_one(case.layouts)[1:])
    yield from (replace(case, frozen=tuple(each for each in case.frozen if each != name)) for name in case.frozen)
    if case.float_names and case.dtype == "float32":
        yield case.with_dtype("float64")
    defaults = case.signature.defaults
    for name in (name for name in case.options if name in defaults):
        # Still passed: left out, it could fail for another reason, a wrong default.
        simpler = generator.with_option(case, name, defaults[name])
        if simpler.elements <= case.elements:
            yield simpler


def _none_or_one(parts: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{}, *({name: parts[name]} for name in parts)] if parts else []


def _shorter(generator: Generator, axis: str, case: Case) -> Iterator[Case]:
    size, take = case.sizes[axis], generator.take
    if size > LONGEST_THINNED:
        return
    lengths = sorted({1, 2, *(size - (size >> shift) for shift in range(1, size.bit_length()))} & set(range(1, size)))
    for length in lengths:
        yield from ends(generator, case, axis, length)
    yield from (take(case, axis, np.delete(np.arange(size), position)) for position in range(1, size - 1))


def _plainer_input(name: str, case: Case) -> Iterator[Case]:
    twins = [each for each in case.arrays if case.aliases.get(each, each) == case.aliases.get(name, name)]
    return (case.with_arrays(**dict.fromkeys(twins, values)) for values in _plainer(case[name]))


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
        if values.size > LONGEST_THINNED:
            # Counting would reach sizes that hide the rest, and only a repeating pattern keeps the saved case short.
            ladder += [np.ones_like(values), count % PERIOD % 7 - 3, _rounded(values, 1)]
        else:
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
    distinct, which = np.unique(np.round(values.astype(np.float64), places + 1), return_inverse=True)
    return np.array([round(value, places) + 0.0 for value in distinct.tolist()])[which].reshape(values.shape)
