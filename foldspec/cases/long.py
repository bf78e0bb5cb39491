"""The sweeps again, past the sizes at which code tends to take another path.

In a row of the large array, one level can hide what another would show. Here nothing does.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from foldspec.cases import cotangents, manners
from foldspec.cases.covering import Levels
from foldspec.cases.space import DTYPE, Space
from foldspec.definition.case import COTANGENT, Case
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Sizes
from foldspec.definition.validity import layouts_for

_HEAVIEST = 600_000
# Two axes of this size make over 2^14 positions.
_SQUARE = 131
# As many as a word has bits or a byte has values, and one more.
_COUNTS = (32, 33, 64, 65, 128, 129, 256, 257)
_MOST_ORDERS, _MOST_ALONE = 7, 8


def long_sizes(space: Space) -> list[Sizes]:
    """Each axis alone, and then the two leading ones at the same size."""
    axes, leading = space.generator.axes, space.spec.signature.inputs[0].axes[:2]
    grown = [{name: axis.long_size} for name, axis in axes.items()]
    grown += [dict.fromkeys(leading, _SQUARE)] if len(axes.keys() & set(leading)) == 2 else []
    return [fitted(space, each) for each in grown]


def fitted(space: Space, grown: Sizes) -> Sizes:
    """The other axes are thin. Where that is too heavy the batch gives way, and then the grown axes do."""
    axes = space.generator.axes
    at = {**{name: max(axis.thin[0], axis.least) for name, axis in axes.items()}, **grown}
    batch = next(iter(axes), None)
    while space.weight(space.least_sizes(at)) > _HEAVIEST:
        if batch and batch not in grown and at[batch] > axes[batch].least:
            at[batch] = axes[batch].least
        elif (shorter := {name: max(7 * at[name] // 8, axes[name].least) for name in grown}).items() <= at.items():
            break
        else:
            at |= shorter
    return at


def with_a_batch(space: Space, at: Sizes) -> Sizes:
    """The batch is back, where it has given way: a long path may take one row for all, or join the rows wrongly."""
    return {**at, **{name: max(at[name], axis.thin[0]) for name, axis in islice(space.generator.axes.items(), 1)}}


def telling_case(space: Space, rng: Rng, at: Sizes, changes: Levels | None = None) -> Case:
    """Every input has a part in it, and its tolerances are tight."""
    return space.case(rng, {**space.plain, **(changes or {})}, at)


def in_every_manner(base: Case) -> Iterator[Case]:
    """Manners that cannot hide each other go together. All of these share one answer."""
    if base.cotangents:
        yield replace(base, company="after_inference_mode", autograd="backward_twice")
        yield replace(base, company="before_another_call", autograd="upstream")
        yield replace(base, company="after_other_contents", autograd="as_parameters")
    rank = max(len(each.shape) for each in base.stored.values())
    orders = [each for each in layouts_for(rank) if each.startswith(("transposed", "permuted"))]
    names = base.trainable if base.cotangents and len(base.trainable) > 1 else []
    for layout, alone in zip_longest([*orders[:_MOST_ORDERS], "sliced", "padded"], names[:_MOST_ALONE]):
        frozen = tuple(name for name in names if alone not in (None, name))
        yield replace(base, layouts=_layouts_like(layout, base) if layout else {}, frozen=frozen)
    evaluation = replace(base, cotangents={}, frozen=(*base.trainable,))
    yield replace(evaluation, autograd="no_grad", company="after_other_contents", frozen=())
    yield replace(evaluation, autograd="no_grad", company="after_no_grad", layouts=_layouts_like("offset", evaluation))
    transposed = _layouts_like("transposed", evaluation)
    yield replace(evaluation, autograd="forward_only", company="after_other_contents", layouts=transposed)
    yield replace(evaluation, autograd="forward_only", company="before_many_calls")
    for layout in ("transposed-offset", "transposed-padded"):
        yield replace(evaluation, autograd="forward_only", layouts=_layouts_like(layout, evaluation))


def _layouts_like(layout: str, case: Case) -> dict[str, str]:
    shapes = {name: case.stored[name].shape for name in manners.small_enough_to_lay_out(case)}
    shapes |= {COTANGENT + name: case.output_shapes[name] for name in case.cotangents}
    return {name: layout if layout in layouts_for(len(each)) else "transposed" for name, each in shapes.items() if each}


def from_plain_losses(base: Case, rng: Rng) -> Iterator[Case]:
    """The cotangents of a sum, and of differences along a row and along the last axis."""
    if tensors := {name: each for name, each in base.cotangents.items() if each.ndim}:
        case = replace(base, cotangents=tensors)
        yield cotangents.from_sum(case, rng).packed()
        # Each output alone, since another's gradient would fill what cancels.
        yield from (cotangents.cancelling_along(1, replace(base, cotangents={x: tensors[x]})).packed() for x in tensors)
        yield cotangents.cancelling_along(cotangents.rank(case) - 1, case).packed()
        yield cotangents.contrast_along(cotangents.rank(case) - 1, case).packed()


def like_rows(many: Iterable[Case], long: Iterable[Case]) -> Iterator[Case]:
    """Rows that differ in one input alone. Where they are many, with stride 0 too, and in evaluation."""
    for base in many:
        for name in manners.row_inputs(base):
            case = manners.with_like_rows(base, name, expanded=True).packed()
            yield from (case, replace(case, layouts={}), replace(case, cotangents={}, autograd="no_grad", layouts={}))
    for base in long:
        yield from (manners.with_like_rows(base, x, expanded=False).packed() for x in manners.row_inputs(base))


def with_distinct_ids(base: Case, rng: Rng) -> Iterator[Case]:
    """Each tensor of ids holds exactly so many values, for code that ranks them and packs the ranks."""
    names = [field.name for field in base.signature.inputs if field.kind == "int"]
    for count in _COUNTS:
        ids = {x: rng.permutation(base[x].size).reshape(base[x].shape) % count for x in names if base[x].size >= count}
        yield from [replace(base, cotangents={}).with_arrays(**ids).packed()] if ids else []


def each_level(space: Space, rng: Rng, at: Sizes) -> Iterator[Case]:
    """Each level of the exercise's own factors, fine or not, alone. All draw alike, so a suite stores little.

    They are in the narrowest dtype, whose range a long sum leaves first.
    """
    array, seed = space.array_at_given_sizes(rng), rng.integers(2**63)
    plain = {name: level for name, level in space.plain.items() if name not in space.cheap_options}
    plain[DTYPE] = space.spec.signature.float_dtypes[-1]
    for factor in space.generator.factors:
        for level in (each for each in list(factor.levels)[1:] if each not in factor.narrowing or each in factor.fine):
            yield space.case(np.random.default_rng(seed), {**array.row(plain), factor.name: level}, at)


def each_regular(space: Space, rng: Rng, at: Sizes) -> Iterator[Case]:
    """Each level that invites a shortcut, alone."""
    seed = rng.integers(2**63)
    for factor in space.generator.factors:
        for level in (each for each in factor.regular if each != space.plain[factor.name]):
            yield space.case(np.random.default_rng(seed), {**space.plain, factor.name: level}, at)
