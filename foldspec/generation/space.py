"""All the factors of one exercise, and the case that a level of each stands for."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import combinations, islice, product
from typing import Any

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.axes import names_in
from foldspec.definition.calls import with_cotangents
from foldspec.definition.case import SMALL, Case
from foldspec.definition.cost import LARGE, cost_at, huge_weights
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Draft, Factor, Rng, constants
from foldspec.definition.precision import FLOAT64, PRECISIONS
from foldspec.definition.signature import Sizes, size_of
from foldspec.generation import call_factors, size_factors
from foldspec.generation.covering import Levels
from foldspec.generation.drawing import draw_each

DTYPE, LEFT_OUT = "dtype", "left out"
# Ordinary code may write a product as a broadcast, and holds several tensors of that size.
_MOST_BROADCAST_BYTES = 420 * 10**6


class Space:
    def __init__(self, exercise: Exercise) -> None:
        self.spec, self.generator, self.admits = exercise.spec, exercise.generator, exercise.admits
        signature, axes = self.signature, self.axes = self.spec.signature, self.generator.axes
        self.options = [
            replace(x, levels={**x.levels, LEFT_OUT: st.just(LEFT_OUT)}) if x.name in signature.omissible else x
            for x in self.generator.options
        ]
        self.settings = [Factor(DTYPE, constants({name: name for name in signature.float_dtypes})), *self.options]
        self.common = [*self.settings, *self.generator.factors, *call_factors.OF_INPUTS, *call_factors.OF_BACKWARD]
        self.small = size_factors.small_sizes(axes)
        self.shape, self.growth = size_factors.shape_factor(axes), size_factors.growth_factors(signature, axes)
        self.factors = {factor.name: factor for factor in (*self.common, self.shape, *self.growth)}
        self.baseline = {factor.name: factor.baseline for factor in self.common}
        self.regular = {factor.name: factor.most_regular for factor in (*self.options, *self.generator.factors)}
        self.unusual = {each.name: [*each.levels][:2][-1] for each in self.options if not each.expensive}
        self.unmasked = {each.name: "whole" for each in self.generator.factors if "nothing" in each.levels}
        self.defaults = dict.fromkeys(signature.omissible, LEFT_OUT)
        self.low = [name for name in signature.float_dtypes if PRECISIONS[name].is_low]
        # A low precision would cost as much to judge, and show less.
        full = [name for name in signature.float_dtypes if name not in self.low]
        self.cheapest = {DTYPE: full[-1] if full else self.low[0]}
        self.batch = next(iter(axes)) if len(axes) > 1 else None
        named = [Counter(name for axis in shape for name in names_in(axis)) for shape in signature.shapes]
        pairs = product((x for x in named if self.batch in x), named[: len(signature.inputs)])
        self._broadcasts = {tuple((x | y).elements()) for x, y in pairs if x & y}

    @cached_property
    def shortest(self) -> Levels:
        """For each option, the level at which the axes that it decides are shortest."""

        def tied(name: str, level: str) -> int:
            return sum(self.with_tied({}, {name: level}).values())

        deciding = {name for _, formula in self.signature.tied for name in names_in(formula)}
        return {x.name: min(x.levels, key=partial(tied, x.name)) for x in self.options if x.name in deciding}

    def fits(self, sizes: Sizes, most: int, dtype: str = FLOAT64.name, *, gradients: bool = True) -> bool:
        """A limit of up to SMALL is on the elements themselves."""
        if most <= SMALL:
            return sum(self.signature.elements(sizes)) <= most
        itemsize = np.dtype(PRECISIONS[dtype].held_as).itemsize
        broadcast = max((size_of(each, sizes) for each in self._broadcasts), default=0) * itemsize
        return broadcast <= _MOST_BROADCAST_BYTES and cost_at(self.signature, sizes, gradients=gradients) <= most

    def cut(self, sizes: Sizes, most: int, dtype: str = FLOAT64.name, kept: Collection[str] = ()) -> Sizes:
        """The longest axes give way until it fits. Those that are to be `kept` do only where no other saves much."""
        while not self.fits(sizes, most, dtype):
            if not (longer := [name for name, axis in self.axes.items() if sizes[name] > axis.least]):
                break
            others = (name for name in longer if kept and name not in kept)
            spare = [
                x for x in others if cost_at(self.signature, {**sizes, x: 1}) < 0.8 * cost_at(self.signature, sizes)
            ]
            name = max(spare or longer, key=sizes.__getitem__)
            sizes = {**sizes, name: max(sizes[name] * 15 // 16, self.axes[name].least)}
        return sizes

    def draft(
        self, rng: Rng, levels: Levels, given: Sizes | None = None, most: int | None = None, **settings: Any
    ) -> Draft:
        """Sizes and options are those given, or else what the levels say. Other axes are small."""
        small, *values = draw_each([self.small, *(self.factors[x].levels[level] for x, level in levels.items())], rng)
        drawn = dict(zip(levels, values, strict=True))
        options = {each.name: drawn[each.name] for each in self.options if drawn[each.name] != LEFT_OUT} | settings
        sizes = {**drawn.get(size_factors.SHAPE, small), **(given or {}), **self.signature.tied_sizes(options)}
        if drawn.get(size_factors.GROWN) and not given:
            is_expensive = any(level in self.factors[name].expensive for name, level in levels.items())
            limit = min(most or LARGE, LARGE // 10) if is_expensive else most or LARGE
            sizes = dict(size_factors.grown_sizes(rng, self.signature, self.axes, sizes, drawn, limit, self.fits))
        elif most or not given:
            sizes = dict(self.cut(sizes, most or SMALL, drawn[DTYPE]))
        return self.resized(Draft(sizes, drawn[DTYPE], options, drawn | options), sizes)

    def resized(self, draft: Draft, sizes: Sizes) -> Draft:
        """Options that depend on the sizes follow them."""
        sizes = {**sizes, **{x: int(min(max(sizes[x], axis.least), axis.most)) for x, axis in self.axes.items()}}
        options = {name: value(sizes) if callable(value := draft.drawn[name]) else value for name in draft.options}
        return replace(draft, sizes=sizes, options=options)

    def build(self, rng: Rng, draft: Draft, levels: Levels, *, freezes: bool = True) -> Case:
        """It `freezes` the weights whose gradients would cost more than all the rest."""
        case = self.generator.build(rng, draft)
        for factor in call_factors.OF_INPUTS:
            edited = draft.drawn[factor.name](case, rng)
            case = edited if edited is case or self.admits(edited) else case
        case = with_cotangents(case, rng, self.generator.outputs(case))
        for factor in call_factors.OF_BACKWARD:
            case = draft.drawn[factor.name](case, rng)
        if case.company == "before_another_call" and case.is_small and rng.integers(2):
            others = {name: value for each in self.other_options(rng, case) for name, value in each.items()}
            case = replace(case, other_options=others)
        if freezes and case.cotangents and (huge := huge_weights(self.signature, case.sizes)):
            frozen = tuple(name for name in case.trainable if name in (*case.frozen, *huge))
            case = replace(case, frozen=frozen, cotangents=case.cotangents if len(frozen) < len(case.trainable) else {})
        return replace(case, levels=levels).packed()

    def case(self, rng: Rng, levels: Levels, given: Sizes | None = None, most: int | None = None) -> Case:
        return self.build(rng, self.draft(rng, levels, given, most), levels)

    def at_options(self, rng: Rng, levels: Levels, options: dict[str, Any], most: int) -> Case | None:
        """A case of small sizes, if these values are valid and it can be made to fit."""
        case = self.case(rng, self.baseline)
        sizes: Sizes = {**case.sizes, **self.signature.tied_sizes({**case.options, **options})}
        if min(sizes.values(), default=1) < 1 or not self.fits(sizes := self.cut(sizes, most), most):
            return None
        for name, value in options.items():
            case = self.generator.with_option(case, name, value)
        given = {axis: sizes[axis] for axis in self.axes}
        return self.build(rng, self.draft(rng, levels, given, **options), levels) if self.admits(case) else None

    def with_tied(self, sizes: Sizes, levels: Levels | None = None) -> Sizes:
        """Every other axis at its shortest small size, or as the options at these levels decide."""
        tied = self.draft(np.random.default_rng(0), {**self.baseline, **(levels or {})}).sizes
        return {**tied, **{name: axis.small[0] for name, axis in self.axes.items()}, **sizes}

    def other_options(self, rng: Rng, case: Case) -> list[dict[str, Any]]:
        """Changes that leave the tensors valid: of each option alone, and of two that make up for each other."""
        names = list(case.signature.defaults)
        choices = [
            [{name: x} for x in self.option_values(rng, name, case.sizes) if x != case.option(name)] for name in names
        ]
        for pair in combinations((name for name in names if type(case.option(name)) is int), 2):
            steps = (zip(pair, each, strict=True) for each in product((-2, -1, 1, 2), repeat=2))
            choices.append([{name: case.option(name) + step for name, step in each} for each in steps])
        valid = ((each for each in changes if self.admits(case.with_options(**each))) for changes in choices)
        return [found for each in valid for found in islice(each, 1)]

    def option_values(self, rng: Rng, name: str, sizes: Sizes) -> list[Any]:
        """One from each level."""
        drawn = draw_each([each for level, each in self.factors[name].levels.items() if level != LEFT_OUT], rng)
        return [value(sizes) if callable(value) else value for value in drawn]


@cache
def space_of(exercise: Exercise) -> Space:
    return Space(exercise)
