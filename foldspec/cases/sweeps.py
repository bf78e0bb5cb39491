"""Runs of small calls that differ in one thing at a time: every layout, every frozen set, every part of a cache's key."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, product, zip_longest

import numpy as np

from foldspec.cases import manners
from foldspec.cases.space import Space
from foldspec.generators.calls import repeated, with_cotangents, with_layouts
from foldspec.generators.generator import Rng
from foldspec.spec.case import COTANGENT, Array, Case
from foldspec.spec.validity import is_valid, layouts_for


def all_strided(base: Case) -> Iterator[Case]:
    for layout in ("transposed", "sliced"):
        yield replace(base, layouts=dict.fromkeys(base.arrays, layout))


def layouts_and_frozen_sets(base: Case, rng: Rng) -> Iterator[Case]:
    """Each layout of each tensor alone, and each subset of inputs that need gradients. They share one answer."""
    tensors = {**base.arrays, **{COTANGENT + name: values for name, values in base.cotangents.items()}}
    layouts = [(name, layout) for name, values in tensors.items() for layout in _distinct_layouts(values.ndim)]
    names = base.float_names
    subsets = [each for count in range(len(names)) for each in combinations(names, count)]
    subsets = [subsets[position] for position in rng.permutation(len(subsets))]
    for laid_out, _ in zip_longest(layouts, list(subsets)):
        # A tensor's layout may matter to its own gradient alone, and a cotangent's to any.
        fitting = (each for each in subsets if not laid_out or laid_out[0] not in each)
        frozen = next(fitting, None)
        subsets = [each for each in subsets if each != frozen]
        yield replace(base, layouts=dict([laid_out] if laid_out else []), frozen=frozen or ())
    yield from (replace(base, frozen=frozen) for frozen in subsets)


def repeating_inputs(space: Space, base: Case) -> Iterator[Case]:
    """Stride 0 along each axis of each tensor, each tensor that can be passed twice, and like rows."""
    cases = [with_layouts(base, {name: "expanded"}, axis) for name in base.arrays for axis in range(base[name].ndim)]
    for name, values in base.cotangents.items():
        expanded = ({**base.cotangents, name: repeated(values, axis)} for axis in range(values.ndim))
        cases += [replace(base, cotangents=each, layouts={COTANGENT + name: "expanded"}) for each in expanded]
    cases += [manners.with_alias(base, name, other) for name, other in manners.twins(base)]
    cases += [manners.with_like_rows(base, name) for name in manners.row_inputs(base)]
    return (case for case in cases if is_valid(space.spec, case))


def one_change_at_a_time(space: Space, base: Case, rng: Rng, *, gradients: bool) -> Iterator[Case]:
    """Consecutive calls of one shape, so that a cache goes stale whichever part its key leaves out.

    With gradients, an input keeps its sum and its ends, which defeats a key that holds only those.
    """
    case = base if gradients else replace(base, cotangents={})
    yield case
    yield replace(case)
    for twin in _of_the_same_contents(space, case, rng):
        yield from (twin, replace(case))
    other = space.case(rng, base.levels, base.sizes)
    for name in base.arrays:
        changes = (case.with_arrays(**{name: values}) for values in _other_values(case[name], other[name], gradients))
        case = next((each for each in changes if is_valid(space.spec, each)), case)
        yield case
    for name in case.signature.defaults:
        values = (value for value in space.option_values(rng, name, case.sizes) if value != case.option(name))
        case = next((space.generator.with_option(case, name, value) for value in values), case)
        yield case
    yield case.with_dtype("float32" if case.dtype == "float64" else "float64")
    yield case
    yield from _of_the_same_contents(space, case, rng)


def each_two_equal(space: Space, rng: Rng) -> Iterator[Case]:
    """Square tensors, in which one axis can be taken for another. One of the two may be an axis that options decide."""
    axes, array = space.generator.axes, space.array_at_given_sizes(rng)
    for pair in combinations(space.spec.signature.axes, 2):
        row = array.row({name: level for name, level in space.plain.items() if name not in space.option_names})
        row = row if axes.keys() >= set(pair) else space.plain
        draft = space.draft(rng, row)
        size = max(draft.sizes[axis] for axis in set(pair) - axes.keys() or pair)
        sizes = {**draft.sizes, **{axis: size for axis in pair if axis in axes}}
        yield space.build(rng, space.resized(draft, sizes), row)


def _of_the_same_contents(space: Space, case: Case, rng: Rng) -> Iterator[Case]:
    """Other calls with the same flat contents: in another shape, and with two options that make up for each other."""
    if (folded := _other_shape(case)) and is_valid(space.spec, folded):
        yield with_cotangents(folded, rng, case.cotangents)
    for names in combinations((name for name, value in case.options.items() if type(value) is int), 2):
        steps = (dict(zip(names, each, strict=True)) for each in product((-2, -1, 1, 2), repeat=2))
        changed = (case.with_options(**{name: case.option(name) + step[name] for name in names}) for step in steps)
        yield from islice((each for each in changed if is_valid(space.spec, each)), 1)


def _other_values(values: Array, other: Array, keeping_sum: bool) -> Iterator[Array]:
    inner = values.flatten()
    inner[1:-1] = np.roll(inner[1:-1], 1)
    choices = [inner.reshape(values.shape), *([other] if other.shape == values.shape else [])]
    return (each for each in choices[:: 1 if keeping_sum else -1] if not np.array_equal(each, values))


def _other_shape(case: Case) -> Case | None:
    """The same flat contents, with the sizes of the two leading axes exchanged."""
    leading = case.signature.inputs[0].axes[:2]
    names = [field.name for field in case.signature.inputs if field.axes[:2] == leading]
    swapped = {name: case[name].reshape(*case[name].shape[1::-1], *case[name].shape[2:]) for name in names}
    return replace(case.with_arrays(**swapped), cotangents={}) if len(leading) == 2 else None


def _distinct_layouts(rank: int) -> list[str]:
    """Those that keep any values, and that differ from each other at this rank."""
    same_as_others = {0: layouts_for(0), 1: ["transposed", "padded", "stepped"]}.get(rank, [])
    return [layout for layout in layouts_for(rank) if layout not in ("expanded", *same_as_others)]
