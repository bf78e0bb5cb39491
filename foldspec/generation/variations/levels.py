"""Cases that differ in the levels of their factors."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, product

import numpy as np

from foldspec.definition.case import SMALL, Case
from foldspec.definition.cost import STANDARD, cost
from foldspec.definition.generator import Factor
from foldspec.generation import call_factors
from foldspec.generation.baseline import Baseline
from foldspec.generation.call_factors import GRADIENTS, SURROUNDING_CALLS
from foldspec.generation.covering import Levels
from foldspec.generation.derived.floats import CHOSEN, VALUES
from foldspec.generation.edits import PERTURBATIONS, perturbed
from foldspec.generation.size_factors import SHAPE
from foldspec.generation.space import DTYPE

_AFTER_INFERENCE, _ORDINARY = 4, 10
# The most that the calls at one size cost together, unless the author has asked for that size.
_SPENT_ON_A_SIZE = 7_000_000


def plain_calls(at: Baseline) -> Iterator[Case]:
    """The most ordinary first. What a solution makes once and keeps is made under inference_mode."""
    settings = [factor.name for factor in at.space.settings]
    ordinary = {name: level for name, level in at.space.baseline.items() if name not in settings} | {SHAPE: "distinct"}
    for number in count():
        case = at.with_levels(at.array.row(ordinary if number < _ORDINARY else call_factors.BASELINE))
        yield replace(case, company="after_inference_mode") if number < _AFTER_INFERENCE else case


def pairs(at: Baseline) -> Iterator[Case]:
    return map(at.with_levels, at.array.rows_until_covered())


def unmasked_pairs(at: Baseline) -> Iterator[Case]:
    return (at.with_levels(at.array.row(may_mask=False)) for _ in count())


def combinations(at: Baseline) -> Iterator[Case]:
    """Of the factors that the generator crosses, in each dtype."""
    for names in ([*group, DTYPE] for group in at.space.generator.crossed if group):
        for levels in product(*(at.space.factors[name].levels for name in names)):
            yield at.with_any_settings(dict(zip(names, levels, strict=True)))


def each_level(at: Baseline) -> Iterator[Case]:
    """Alone, so that no other can hide it. All draw alike, so a suite stores little.

    Long cases are in the narrowest dtype, whose range a long sum leaves first.
    """
    space, seed, is_small = at.space, at.rng.integers(2**63), at.shape.most == SMALL
    long = {name for name, size in at.shape.sizes.items() if name in space.axes and size > space.axes[name].medium}
    dtype = {DTYPE: space.baseline[DTYPE]} if is_small else space.cheapest
    for factor in (x for x in space.generator.factors if is_small or not x.axes or long & set(x.axes)):
        for level in _other_levels(factor, factor.baseline):
            yield at.with_any_settings({**dtype, factor.name: level}, np.random.default_rng(seed))


def with_and_without_options(at: Baseline) -> Iterator[Case]:
    yield from (at.case, at.with_levels({**at.space.defaults, **at.space.shortest, **at.space.cheapest}))


def _other_levels(factor: Factor, level: str) -> list[str]:
    return [each for each in factor.levels if each not in (level, *factor.masking)]


def far_from_zero_past_masked_tiles(at: Baseline) -> Iterator[Case]:
    """A tiled softmax or maximum goes wrong where the first tiles are masked, and the rest lie far from zero."""
    space, chosen = at.space, at.space.factors.get(CHOSEN)
    masks = [field.name for field in space.signature.inputs if field.kind == "bool" and field.axes]
    if masks and chosen and any(space.axes[name].is_length for name in space.axes.keys() & set(chosen.axes)):
        for names, kind in product(chosen.levels, ("far below", "far above")):
            case = at.with_any_settings({VALUES: kind, CHOSEN: names})
            later = {x: case[x] & (2 * np.arange(case[x].shape[-1]) > case[x].shape[-1]) for x in masks}
            yield case.with_arrays(**later)


def degenerate(at: Baseline) -> Iterator[Case]:
    """Where there is little to compute, a solution may hand out a constant. Twice in training, twice not, and once
    with gradients on and nothing to train. One that must stay connected also has each input as the only one trained.
    """
    for factor in (*at.space.generator.factors, at.space.shape):
        for level in factor.masking:
            case = at.with_levels({factor.name: level})
            yield from (replace(case, cotangents=each) for each in (case.cotangents, {}) for _ in range(2))
            yield replace(case, cotangents={}, autograd="forward_only", frozen=(*case.trainable,))
            names = case.trainable if at.space.spec.needs_graph(case) else []
            yield from (replace(case, frozen=tuple(x for x in names if x != name)) for name in names)


def one_irregularity(at: Baseline, share: float = 1) -> Iterator[Case]:
    """A shortcut is taken when all else is regular, and goes wrong by one level or one element that is not.

    Pairs of levels miss that. With a `share` below 1, each other factor is regular only by that chance.
    """
    changes = [*_irregular(at, low_priority=False), {GRADIENTS: "of all"}, {GRADIENTS: "none"}]
    for change in changes if _with_regular_levels(at) else ():
        others = {x.name: x.baseline for x in at.space.generator.factors if at.rng.random() > share}
        yield at.with_any_settings({**others, **change})
    for kind in PERTURBATIONS if share == 1 else ():
        yield from _with_one_element_off(at, {}, kind)
    for factor in _with_regular_levels(at) if share == 1 else ():
        yield from (x for level in factor.regular[1:] for x in _with_one_element_off(at, {factor.name: level}, "inner"))


def two_irregularities(at: Baseline) -> Iterator[Case]:
    """The low-priority levels too, and each other regular level of the first factor with each further change.

    Those pairs are many, and so are called in the cheapest way.
    """
    yield from (case for kind in ("inner", "stray") for case in _with_one_element_off(at, {}, kind))
    yield from map(at.with_any_settings, _irregular(at, low_priority=True))
    changes = [*_irregular(at, low_priority=False), *_irregular(at, low_priority=True)]
    for each in (option for option in at.space.generator.options if option.expensive):
        levels = _other_levels(each, each.most_regular)
        changes += [{each.name: x} for x in levels if x not in (*each.expensive, *each.low_priority)]
    for first in _with_regular_levels(at)[:1]:
        for level, change in product(first.regular[1:], changes):
            if first.name not in change:
                yield replace(at.with_any_settings({**at.space.cheapest, first.name: level, **change}), cotangents={})


def _with_regular_levels(at: Baseline) -> list[Factor]:
    return [factor for factor in at.space.generator.factors if factor.regular]


def _irregular(at: Baseline, *, low_priority: bool) -> Iterator[Levels]:
    for factor in _with_regular_levels(at):
        levels = _other_levels(factor, factor.most_regular)
        yield from ({factor.name: level} for level in levels if (level in factor.low_priority) == low_priority)


def _with_one_element_off(at: Baseline, levels: Levels, kind: str) -> Iterator[Case]:
    for field in (each for each in at.space.signature.inputs if each.kind != "float" and _with_regular_levels(at)):
        case = at.with_any_settings(levels)
        if not np.array_equal(values := perturbed(case[field.name], kind, at.rng), case[field.name]):
            yield case.with_arrays(**{field.name: values})


def real_calls(at: Baseline) -> Iterator[Case]:
    """Training in each dtype, and then evaluation, as far as they fit. Each size comes once, so nothing may hide it."""
    space, spent, given = at.space, 0, at.shape.levels
    is_declared = any(each.items() <= at.shape.sizes.items() for each in space.generator.sizes)
    # A second call would double what the very largest cases need.
    has_room = space.fits(space.with_tied(at.shape.sizes, given), STANDARD * 2 // 3, space.cheapest[DTYPE])
    other = {SURROUNDING_CALLS: "before another call"} if has_room else {}
    for call in (
        {**given, **other, GRADIENTS: "of all, twice"},
        {**space.defaults, **space.unusual, **given, **other, **space.cheapest},
        {**space.defaults, **space.unusual, **given, **space.cheapest, GRADIENTS: "none"},
    ):
        for row in ({**space.baseline, **call, **options} for options in ({}, space.shortest)):
            most = STANDARD if is_declared or not spent else _SPENT_ON_A_SIZE - spent
            if space.fits(space.with_tied(at.shape.sizes, row), most, row[DTYPE], gradients=row[GRADIENTS] != "none"):
                yield (case := space.case(at.rng, row, at.shape.sizes))
                spent += cost(case)
                break
