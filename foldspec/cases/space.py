"""All the factors of one exercise, and the case that a level of each stands for."""

from dataclasses import replace
from functools import cache
from itertools import combinations, islice, product
from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st

from foldspec.cases import manners, sizes
from foldspec.cases.covering import CoveringArray, Levels
from foldspec.cases.drawing import draw, draw_each
from foldspec.definition.calls import with_cotangents
from foldspec.definition.case import SMALL, Case
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Draft, Factor, Rng, constants
from foldspec.definition.signature import Sizes

DTYPE, LEFT_OUT = "dtype", "left out"
# The most elements in a large case that must meet every level.
LARGE = 3_500_000
MEDIUM, _COSTLY = 20_000, 2**18


class Space:
    def __init__(self, exercise: Exercise) -> None:
        self.spec, self.generator, self.admits = exercise.spec, exercise.generator, exercise.admits
        generator, signature = self.generator, self.spec.signature
        options = [
            replace(each, levels={**each.levels, LEFT_OUT: st.just(LEFT_OUT)})
            if each.name in signature.omissible
            else each
            for each in generator.options
        ]
        self.settings = [Factor(DTYPE, constants({name: name for name in signature.float_dtypes})), *options]
        self.common = [*self.settings, *generator.factors, *manners.INPUT_FACTORS, *manners.BACKWARD_FACTORS]
        self.shape = sizes.shape_factor(generator.axes)
        self.growth = sizes.large_factors(self.spec.signature, generator.axes)
        self.factors = {factor.name: factor for factor in (*self.common, self.shape, *self.growth)}
        self.option_names = [factor.name for factor in options]
        self.cheap_options = [factor.name for factor in options if not factor.costly]
        # Each at its second level, where it has one.
        self.unusual_options = {name: [*self.factors[name].levels][:2][-1] for name in self.cheap_options}
        self.thin = sizes.thin_sizes(generator.axes)
        self.plain = {factor.name: next(iter(factor.levels)) for factor in self.common}

    def regular(self, rng: Rng, share: float) -> Levels:
        """Each of the exercise's own factors, with this chance, at its regular level or else its plainest."""
        return {each.name: each.most_regular for each in self.generator.factors if rng.random() < share}

    def small_array(self, rng: Rng) -> CoveringArray:
        return CoveringArray([self.shape, *self.common], rng)

    def large_array(self, rng: Rng) -> CoveringArray:
        return CoveringArray([*self.growth, *self.common], rng, large=True)

    def array_at_given_sizes(self, rng: Rng, *, large: bool = True) -> CoveringArray:
        return CoveringArray(self.common, rng, large=large)

    def draft(
        self, rng: Rng, levels: Levels, given: Sizes | None = None, most_elements: int = LARGE, **settings: Any
    ) -> Draft:
        """Sizes and options are those given, or else what the levels say. Other axes are thin."""
        strategies = (self.factors[name].levels[level] for name, level in levels.items())
        thin, *values = draw_each([self.thin, *strategies], rng)
        drawn = dict(zip(levels, values, strict=True))
        options = {each.name: drawn[each.name] for each in self.generator.options if drawn[each.name] != LEFT_OUT}
        options |= settings
        found = {**drawn.get(sizes.SHAPE, thin), **(given or {}), **self.spec.signature.tied_sizes(options)}
        if drawn.get(sizes.GROWN) and not given:
            if any(level in self.factors[name].costly for name, level in levels.items()):
                most_elements = min(most_elements, _COSTLY)
            found = dict(sizes.grown_sizes(rng, self.spec.signature, self.generator.axes, found, drawn, most_elements))
        elif not given:
            found = dict(sizes.cut_to_fit(self.spec.signature, self.generator.axes, found, SMALL))
        return self.resized(Draft(found, drawn[DTYPE], options, drawn | options), found)

    def resized(self, draft: Draft, at: Sizes) -> Draft:
        """Options that depend on the sizes follow them."""
        options = {name: value(at) if callable(value := draft.drawn[name]) else value for name in draft.options}
        return replace(draft, sizes=at, options=options)

    def weight(self, at: Sizes) -> int:
        """The elements, of which those of an output without gradients cost the reference a quarter as much."""
        cheap = (field for field in self.spec.signature.outputs if not field.differentiable)
        return self.elements(at) - 3 * sum(prod(field.shape(at)) for field in cheap) // 4

    def elements(self, at: Sizes) -> int:
        return sum(self.spec.signature.elements(at))

    def build(self, rng: Rng, draft: Draft, levels: Levels) -> Case:
        case = self.generator.build(rng, draft)
        for factor in manners.INPUT_FACTORS:
            edited = draft.drawn[factor.name](case, rng)
            case = edited if edited is case or self.admits(edited) else case
        case = with_cotangents(case, rng, self.generator.outputs(case))
        for factor in manners.BACKWARD_FACTORS:
            case = draft.drawn[factor.name](case, rng)
        if case.company == "before_another_call" and rng.integers(2):
            case = replace(
                case, other_options={k: v for each in self.other_options(rng, case) for k, v in each.items()}
            )
        return replace(case, levels=levels).packed()

    def case(self, rng: Rng, levels: Levels, given: Sizes | None = None, most_elements: int = LARGE) -> Case:
        return self.build(rng, self.draft(rng, levels, given, most_elements), levels)

    def middling(self, rng: Rng, levels: Levels) -> Case:
        """Every axis is past the first tile, as far as a small case allows."""
        return self.fitting(rng, levels, {name: axis.middling for name, axis in self.generator.axes.items()})

    def fitting(self, rng: Rng, levels: Levels, wanted: Sizes) -> Case:
        """A small case, as near to those sizes as it can be."""
        draft = self.draft(rng, levels, wanted)
        fitting = sizes.cut_to_fit(self.spec.signature, self.generator.axes, draft.sizes, SMALL)
        return self.build(rng, self.resized(draft, fitting), levels)

    def any_case(self, rng: Rng, rows: CoveringArray) -> Case:
        """From the exercise's strategy for whole cases, if it has one, and else from the next of the rows."""
        return draw(self.generator.strategy, rng) if self.generator.strategy is not None else self.case(rng, rows.row())

    def least_sizes(self, given: Sizes) -> Sizes:
        """Every other axis as short as it can be with the plainest options."""
        tied = self.draft(np.random.default_rng(0), self.plain).sizes
        return {**tied, **{name: axis.least for name, axis in self.generator.axes.items()}, **given}

    def other_options(self, rng: Rng, case: Case) -> list[dict[str, Any]]:
        """Changes that leave the tensors valid: of each option alone, and of two that make up for each other."""
        names = list(case.signature.defaults)
        choices = [
            [{name: x} for x in self.option_values(rng, name, case.sizes) if x != case.option(name)] for name in names
        ]
        for pair in combinations((name for name in names if type(case.option(name)) is int), 2):
            steps = product((-2, -1, 1, 2), repeat=2)
            choices.append(
                [{name: case.option(name) + x for name, x in zip(pair, each, strict=True)} for each in steps]
            )
        valid = ((each for each in changes if self.admits(case.with_options(**each))) for changes in choices)
        return [found for each in valid for found in islice(each, 1)]

    def option_values(self, rng: Rng, name: str, at: Sizes) -> list[Any]:
        """One from each level."""
        drawn = draw_each([each for level, each in self.factors[name].levels.items() if level != LEFT_OUT], rng)
        return [value(at) if callable(value) else value for value in drawn]


@cache
def space_of(exercise: Exercise) -> Space:
    return Space(exercise)
