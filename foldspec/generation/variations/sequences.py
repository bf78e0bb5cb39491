"""Consecutive calls that differ in one thing, so that a cache goes stale whichever part its key leaves out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from foldspec.definition.calls import with_cotangents
from foldspec.definition.case import Array, Case
from foldspec.generation.baseline import Baseline
from foldspec.generation.call_factors import row_inputs

_SHORT_ROW = 64


def one_change_at_a_time(at: Baseline, *, gradients: bool = False) -> Iterator[Case]:
    """With gradients, an input keeps its sum and its ends, which defeats a key that holds only those."""
    space, case = at.space, at.case if gradients else replace(at.case, cotangents={})
    yield from (case, replace(case))
    for duplicate in _of_the_same_contents(at, case):
        yield from (duplicate, replace(case))
    other = space.case(at.rng, case.levels, case.sizes)
    for name in case.arrays:
        changes = (case.with_arrays(**{name: values}) for values in _other_values(case[name], other[name], gradients))
        yield (case := next(filter(space.admits, changes), case))
    for name in case.signature.defaults:
        values = (value for value in space.option_values(at.rng, name, case.sizes) if value != case.option(name))
        changes = (space.generator.with_option(case, name, value) for value in values)
        yield (case := next(filter(space.admits, changes), case))
    yield from (*case.in_other_dtypes(), case)


def near_duplicates(at: Baseline) -> Iterator[Case]:
    """For a key that holds the contents alone, or a hash, a sample or sums of them, or compares within a tolerance."""
    case = replace(at.case, cotangents={})
    yield case
    for names, change in _slight_changes(at, case):
        if at.space.admits(changed := case.with_arrays(**{name: change(case[name]) for name in names})):
            yield (case := changed)
    # The changed ids lie so close together that no option would show.
    case = replace(at.case, cotangents={})
    alike = [case.with_options(**options) for options in at.space.other_options(at.rng, case)]
    alike += case.in_other_dtypes()
    for duplicate in (*alike, *filter(None, [_other_shape(case)])):
        yield from (replace(case), duplicate)


def _slight_changes(at: Baseline, case: Case) -> Iterator[tuple[list[str], Callable[[Array], Array]]]:
    for field in case.signature.inputs:
        places = np.arange(case[field.name].size).reshape(case[field.name].shape)
        inner = places == at.rng.integers(1, max(places.size - 1, 2))
        if field.kind == "int":
            # Python hashes -1 and -2 alike.
            yield from (([field.name], partial(_where, places % 3 > 0, x)) for x in (-1, -(places % 3)))
        elif field.kind == "bool":
            yield [field.name], partial(np.logical_xor, inner)
        else:
            yield [field.name], partial(np.multiply, 1 + 1e-7 * inner)
    for field in (each for each in case.signature.inputs if each.kind != "float" and each.axes):
        yield [field.name], _moved_between_samples
        if field.kind == "bool" and len(field.axes) > 1 and len(case[field.name]) > 1:
            yield [field.name], _switched
    yield [name for name in row_inputs(case) if case[name].ndim], partial(np.roll, shift=1, axis=0)


def _where(chosen: Array, new: Array | int, values: Array) -> Array:
    return np.where(chosen, new, values)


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


def _of_the_same_contents(at: Baseline, case: Case) -> Iterator[Case]:
    """Other calls with the same flat contents: in another shape, and with two options that make up for each other."""
    if (folded := _other_shape(case)) and at.space.admits(folded):
        yield with_cotangents(folded, at.rng, case.cotangents)
    yield from (case.with_options(**options) for options in at.space.other_options(at.rng, case) if len(options) > 1)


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
