"""Small calls that differ from an ordinary one in one thing: every layout, frozen set, cotangent and special value."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, zip_longest
from typing import get_args

import numpy as np

from foldspec.cases import cotangents, manners
from foldspec.cases.space import LARGE, Space
from foldspec.definition.calls import with_layouts
from foldspec.definition.case import COTANGENT, Case, Company
from foldspec.definition.generator import Rng
from foldspec.definition.validity import layouts_for

# With more inputs, there are too many subsets.
_MOST_FROZEN_EVERY_WAY = 8
# In a smaller square, two masks or ids may decide the same by chance.
_SQUARE = 13


def all_strided(base: Case) -> Iterator[Case]:
    for layout in ("transposed", "sliced", "shared"):
        yield replace(base, layouts=dict.fromkeys(base.arrays, layout))


def each_two_equal(space: Space, rng: Rng) -> Iterator[Case]:
    """Square tensors, in which one axis can be taken for another. One of the two may be an axis that options decide."""
    axes, array = space.generator.axes, space.array_at_given_sizes(rng)
    for pair in (each for each in combinations(space.spec.signature.axes, 2) if axes.keys() & set(each)):
        row = array.row({name: level for name, level in space.plain.items() if name not in space.option_names})
        row = row if axes.keys() >= set(pair) else space.plain
        draft = space.draft(rng, row)
        size = max(draft.sizes[axis] for axis in set(pair) - axes.keys() or pair)
        at = {**draft.sizes, **{axis: size for axis in pair if axis in axes}}
        if space.elements(at) > LARGE:
            continue
        case = space.build(rng, space.resized(draft, at), row)
        yield from (case, replace(case, layouts=dict.fromkeys(case.arrays, "transposed")))


def layouts_and_frozen_sets(base: Case, rng: Rng) -> Iterator[Case]:
    """Each layout of each tensor alone, stride 0 along each axis among them, and each subset of frozen inputs."""
    tensors = {**base.arrays, **{COTANGENT + name: values for name, values in base.cotangents.items()}}
    changed = [replace(base, layouts={name: x}) for name, each in tensors.items() for x in _distinct_layouts(each.ndim)]
    changed += [with_layouts(base, {name: "expanded"}, axis) for name in base.arrays for axis in range(base[name].ndim)]
    names = base.trainable
    counts = [
        count
        for count in range(len(names))
        if len(names) <= _MOST_FROZEN_EVERY_WAY or count in (0, 1, 2, len(names) - 1)
    ]
    subsets = [each for count in counts for each in combinations(names, count)]
    subsets = [subsets[position] for position in rng.permutation(len(subsets))]
    for case, _ in zip_longest(changed, list(subsets)):
        # A tensor's layout may matter to its own gradient alone.
        frozen = next((each for each in subsets if not case or case.layouts.keys().isdisjoint(each)), None)
        subsets = [each for each in subsets if each != frozen]
        if case or frozen is not None:
            yield _with_frozen(case or base, frozen or ())
    yield from (_with_frozen(base, frozen) for frozen in subsets)


def _with_frozen(case: Case, frozen: tuple[str, ...]) -> Case:
    """What backward need not keep for a frozen input, it may overwrite, which a second pass shows."""
    return replace(case, frozen=frozen, autograd="backward_twice") if frozen and case.cotangents else case


def repeating_inputs(space: Space, base: Case, rng: Rng) -> Iterator[Case]:
    """Each tensor that can be passed twice, as itself or as a view, and rows that differ in one input alone."""
    square = space.fitting(rng, base.levels, dict.fromkeys(space.generator.axes, _SQUARE))
    cases = [manners.with_alias(base, name, other) for name, other in manners.twins(base) if name in base.float_names]
    cases += [replace(x, aliases={}, layouts=dict.fromkeys([*x.aliases, *x.aliases.values()], "shared")) for x in cases]
    cases += [manners.with_alias(square, x, y) for x, y in manners.twins(square) if x not in base.float_names]
    cases += [
        manners.with_like_rows(base, name, expanded=x) for x in (True, False) for name in manners.row_inputs(base)
    ]
    cases += _like_rows_that_tell(space, base, rng)
    for name, other in combinations((name for name, each in square.arrays.items() if each.ndim == 2), 2):
        if square[name].dtype == square[other].dtype and square[name].shape == square[other].T.shape:
            cases.append(with_layouts(square.with_arrays(**{name: square[other].T}), {name: "shared", other: "shared"}))
    return (case for case in cases if space.admits(case))


def _like_rows_that_tell(space: Space, base: Case, rng: Rng) -> Iterator[Case]:
    """The input that differs may decide nothing in short rows, under one setting, or if its rows agree on average."""
    long = space.middling(rng, {**base.levels, **space.unusual_options})
    for name in manners.row_inputs(long):
        values = long[name].copy()
        np.atleast_1d(values)[0] = values.flat[0]
        unlike = long.with_arrays(**{name: values})
        yield manners.with_like_rows(unlike if space.admits(unlike) else long, name, expanded=True)


def in_company(space: Space, base: Case, rng: Rng) -> Iterator[Case]:
    others = space.other_options(rng, base)
    for company in get_args(Company)[1:]:
        yield replace(base, company=company)
    yield from (replace(base, company="before_another_call", other_options=each) for each in others)


def narrowest_twice(space: Space, rng: Rng) -> Iterator[Case]:
    """Where there is little to compute, a solution may hand out a constant. Twice in training, twice not, and once
    with gradients on and nothing to train.

    One that must stay connected to the graph is also tried with each input as the only one that needs gradients.
    """
    for factor in (*space.generator.factors, space.shape):
        for level in factor.narrowing:
            case = space.case(rng, {**space.plain, space.shape.name: "distinct", factor.name: level})
            yield from (replace(case, cotangents=each) for each in (case.cotangents, {}) for _ in range(2))
            yield replace(case, cotangents={}, autograd="forward_only", frozen=(*case.trainable,))
            if space.spec.needs_graph(case):
                names = case.trainable
                yield from (replace(case, frozen=tuple(x for x in names if x != name)) for name in names)


def cotangent_patterns(base: Case, regular: Case) -> Iterator[Case]:
    """Each output alone; sums over each set of axes; differences along each axis, where no mask upsets them."""
    if not base.cotangents:
        return
    yield from (replace(base, cotangents={name: each}) for name, each in base.cotangents.items())
    axes = range(cotangents.rank(base))
    for case in _without_scalars(base):
        rank = cotangents.rank(case)
        sets = (each for count in range(rank) for each in combinations(range(rank), count + 1))
        yield from (cotangents.from_sum_over(each, case) for each in sets)
    # As from a hinge: zeros among values of one sign, so that a maximum or a minimum is zero.
    for hinge in (np.minimum, np.maximum):
        yield replace(base, cotangents={name: np.asarray(hinge(each, 0)) for name, each in base.cotangents.items()})
    uneven = {name: x * 1e-10 ** (np.arange(x.shape[-1]) % 3) for name, x in base.cotangents.items() if x.ndim}
    yield replace(base, cotangents=uneven).with_dtype(base.dtype)
    # Their squares leave float32's range.
    for scale in (1e-25, 1e21):
        yield replace(
            base, cotangents={name: np.asarray(each * scale) for name, each in base.cotangents.items()}
        ).with_dtype("float32")
    for case in _without_scalars(regular):
        for pattern in (cotangents.cancelling_along, cotangents.contrast_along):
            yield from (pattern(axis, case) for axis in axes[: cotangents.rank(case)])


def special_values(base: Case, rng: Rng) -> Iterator[Case]:
    """Each float input as a new or pruned model has it: all zeros, all ones, the identity, or with a slice of zeros."""
    for name in base.float_names:
        values = base[name]
        special = [np.zeros_like(values), np.ones_like(values), *([np.eye(*values.shape)] if values.ndim == 2 else [])]
        for axis, size in enumerate(values.shape):
            special.append(
                values * np.expand_dims(np.arange(size) != rng.integers(size), [*range(1, values.ndim - axis)])
            )
        yield from (base.with_arrays(**{name: each}) for each in special)


def newly_made(base: Case) -> Iterator[Case]:
    """One vector is a scale of ones, and the others are biases of zeros. All are trained, or either kind is."""
    vectors = [name for name in base.float_names if base[name].ndim == 1]
    for scale in vectors if len(vectors) > 1 else ():
        case = base.with_arrays(**{name: np.full_like(base[name], name == scale) for name in vectors})
        others = tuple(name for name in case.trainable if name != scale)
        yield from (replace(case, frozen=x) for x in ((), (scale,), others) if len(x) < len(case.trainable))


def _without_scalars(case: Case) -> Iterator[Case]:
    """A scalar's gradient would be added to another's, and hide its pattern. The last of the rest also goes alone."""
    names = [name for name, values in case.cotangents.items() if values.ndim]
    for kept in dict.fromkeys([tuple(names), tuple(names[-1:])] if names else []):
        yield replace(case, cotangents={name: case.cotangents[name] for name in kept})


def _distinct_layouts(rank: int) -> list[str]:
    """Those that keep any values, and that differ from each other at this rank."""
    same_as_others = {
        0: layouts_for(0),
        1: ["transposed", "padded", "stepped", "transposed-offset", "transposed-padded"],
    }.get(rank, [])
    found = [layout for layout in layouts_for(rank) if layout not in ("expanded", "shared", *same_as_others)]
    # Of the many orders of five axes or more, those that exchange two.
    return [x for x in found if rank < 5 or not x.startswith("permuted") or sum(map(str.__ne__, x[9:], "012345")) == 2]
