"""Consecutive calls that differ in one thing, so that a cache goes stale whichever part its key leaves out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from foldspec.cases.manners import row_inputs
from foldspec.cases.space import Space
from foldspec.definition.calls import with_cotangents
from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Rng

_SHORT_ROW = 64


def one_change_at_a_time(space: Space, base: Case, rng: Rng, *, gradients: bool) -> Iterator[Case]:
    """With gradients, an input keeps its sum and its ends, which defeats a key that holds only those."""
    case = base if gradients else replace(base, cotangents={})
    yield from (case, replace(case))
    for twin in _of_the_same_contents(space, case, rng):
        yield from (twin, replace(case))
    other = space.case(rng, base.levels, base.sizes)
    for name in base.arrays:
        changes = (case.with_arrays(**{name: values}) for values in _other_values(case[name], other[name], gradients))
        case = next((each for each in changes if space.admits(each)), case)
        yield case
    for name in case.signature.defaults:
        values = (value for value in space.option_values(rng, name, case.sizes) if value != case.option(name))
        case = next(filter(space.admits, (space.generator.with_option(case, name, value) for value in values)), case)
        yield case
    yield from (case.with_dtype("float32" if case.dtype == "float64" else "float64"), case)
    yield from _of_the_same_contents(space, case, rng)


def slightest_changes(space: Space, base: Case, rng: Rng) -> Iterator[Case]:
    """For a key that is a hash, a sample, or a comparison within a tolerance. Python hashes -1 and -2 alike."""
    case = replace(base, cotangents={})
    yield case
    for field in base.signature.inputs:
        values = case[field.name]
        inner = np.arange(values.size).reshape(values.shape) == rng.integers(1, max(values.size - 1, 2))
        if field.kind == "int":
            places = np.arange(values.size).reshape(values.shape)
            steps = [np.where(places % 3, -1, values), np.where(places % 3, -(places % 3), values)]
        else:
            steps = [values ^ inner if field.kind == "bool" else values * (1 + 1e-7 * inner)]
        for step in steps:
            if space.admits(changed := case.with_arrays(**{field.name: step})):
                case = changed
                yield case


def twins_in_turn(space: Space, base: Case, rng: Rng) -> Iterator[Case]:
    """For a key that holds the contents, and leaves out the shape, the dtype or an option."""
    case = replace(base, cotangents={})
    others = [case.with_options(**options) for options in space.other_options(rng, case)]
    others += [case.with_dtype(each) for each in case.signature.float_dtypes if each != case.dtype]
    for other in (*others, *filter(None, [_other_shape(case)])):
        yield from (replace(case), other)


def rearrangements(space: Space, base: Case) -> Iterator[Case]:
    """For a key that holds sums along an axis, samples, or a set of rows. It needs long rows to show."""
    case = replace(base, cotangents={})
    yield case
    discrete = [field.name for field in base.signature.inputs if field.kind != "float" and field.axes]
    masks = [name for name in discrete if base[name].dtype == bool and base[name].ndim > 1 and len(base[name]) > 1]
    steps: list[tuple[list[str], Callable[[Array], Array]]] = [
        *(([name], _moved_between_samples) for name in discrete),
        *(([name], _switched) for name in masks),
        (row_inputs(base), partial(np.roll, shift=1, axis=0)),
    ]
    for names, move in steps:
        if space.admits(moved := case.with_arrays(**{name: move(case[name]) for name in names if case[name].ndim})):
            case = moved
            yield case


def _moved_between_samples(values: Array) -> Array:
    """Within each row. In a long one, every second, third, fifth and seventh place keeps its value."""
    places = np.arange(values.shape[-1])
    if len(places) > _SHORT_ROW:
        places = places[np.gcd(places, 2 * 3 * 5 * 7) == 1]
    moved = values.copy()
    moved[..., places] = np.roll(values[..., places], 1, axis=-1)
    return moved


def _switched(mask: Array) -> Array:
    """The first two rows trade as many True elements as they can, so that each row and each column keeps its count."""
    rows = mask.reshape(len(mask), -1).copy()
    sides = np.flatnonzero(rows[0] > rows[1]), np.flatnonzero(rows[0] < rows[1])
    for places in sides:
        rows[:2, places[: min(map(len, sides))]] ^= True
    return rows.reshape(mask.shape)


def _of_the_same_contents(space: Space, case: Case, rng: Rng) -> Iterator[Case]:
    """Other calls with the same flat contents: in another shape, and with two options that make up for each other."""
    if (folded := _other_shape(case)) and space.admits(folded):
        yield with_cotangents(folded, rng, case.cotangents)
    yield from (case.with_options(**options) for options in space.other_options(rng, case) if len(options) > 1)


def _other_values(values: Array, other: Array, keeping_sum: bool) -> Iterator[Array]:
    inner = values.flatten()
    inner[1:-1] = np.roll(inner[1:-1], 1)
    choices = [inner.reshape(values.shape), *([other] if other.shape == values.shape else [])]
    return (each for each in choices[:: 1 if keeping_sum else -1] if not np.array_equal(each, values))


def _other_shape(case: Case) -> Case | None:
    """The same flat contents, with the sizes of the two leading axes exchanged."""
    leading = case.signature.inputs[0].axes[:2]
    if len(leading) < 2:
        return None
    names = [field.name for field in case.signature.inputs if field.axes[:2] == leading]
    swapped = {name: case[name].reshape(*case[name].shape[1::-1], *case[name].shape[2:]) for name in names}
    return replace(case.with_arrays(**swapped), cotangents={})
