"""The cases of every run of `fuzz` and of every suite, in the order of their calls. A seed fixes them all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from math import prod

import numpy as np

from foldspec.cases import manners, sizes, sweeps
from foldspec.cases.drawing import draw
from foldspec.cases.space import DTYPE, MEDIUM, space_of
from foldspec.generators.calls import named
from foldspec.generators.generator import Rng
from foldspec.spec.case import SMALL, Case

_OPENING_ROWS, _ORDINARY_ROWS, _PLAIN_ROWS = 4, 6, 50
# In a peak, a larger input is frozen: its gradient would cost more than all the rest.
_LARGEST_DIFFERENTIATED = 2**23


class StandardCases:
    def __init__(self, exercise: str, seed: int) -> None:
        self.space, self._seed = space_of(exercise), seed
        self._small = self.space.small_array(self.rng("small array"))

    def rng(self, purpose: str) -> Rng:
        return np.random.default_rng([self._seed, *purpose.encode()])

    @cached_property
    def examples(self) -> list[Case]:
        """Whatever a solution makes once and keeps is made under inference_mode, as in a model that is first tried out."""
        examples = self.space.spec.examples.items()
        return [
            replace(case, name=name, autograd="" if case.cotangents else "inference_mode") for name, case in examples
        ]

    @cached_property
    def first(self) -> list[Case]:
        """Plain calls, the most ordinary first. They show most mistakes, and are what diagnosis compares."""
        space, rng = self.space, self.rng("first")
        settings = [factor.name for factor in space.settings]
        ordinary = {name: level for name, level in space.plain.items() if name not in settings}
        rows = [self._small.row(ordinary | {sizes.SHAPE: "distinct"}) for _ in range(_OPENING_ROWS + _ORDINARY_ROWS)]
        rows += [self._small.row(manners.PLAIN_CALL) for _ in range(_PLAIN_ROWS)]
        cases = [space.case(rng, row) for row in rows]
        cases[:_OPENING_ROWS] = [replace(case, company="after_inference_mode") for case in cases[:_OPENING_ROWS]]
        base = self._base(rng, "float32")
        sequence = sweeps.one_change_at_a_time(space, base, rng, gradients=False)
        swept = _named("strided", sweeps.all_strided(base)) + _named("forward-sequence", sequence)
        swept += _named("square", sweeps.each_two_equal(space, rng))
        return _named("plain", cases) + swept + list(space.generator.by_hand(rng))

    @cached_property
    def pairs(self) -> list[Case]:
        """The rest of the pairs of those levels that large cases have too."""
        rng = self.rng("pairs")
        self.first  # noqa: B018
        return _named("combined", [self.space.case(rng, row) for row in self._small.rows_until_covered(fine=False)])

    @cached_property
    def small(self) -> list[Case]:
        """`pairs`, more plain calls for the fine levels, the sweeps, and the sizes between small and large."""
        space, rng = self.space, self.rng("small")
        base, growing = self._base(rng, "float64"), space.large_array(rng)
        grown, remainders = (space.factors[name].levels for name in (sizes.GROWN, sizes.REMAINDER))
        medium = ({sizes.GROWN: axes, sizes.REMAINDER: remainder} for axes in grown for remainder in remainders)
        return [
            *self.pairs,
            *_named("fine", [space.case(rng, self._small.row(manners.PLAIN_CALL)) for _ in range(_PLAIN_ROWS)]),
            *_named("layout", sweeps.layouts_and_frozen_sets(base, rng)),
            *_named("repeating", sweeps.repeating_inputs(space, base)),
            *_named("sequence", sweeps.one_change_at_a_time(space, base, rng, gradients=True)),
            *_named("nearly-regular", self._nearly_regular(rng)),
            *_named("medium", [space.case(rng, growing.row(each, may_narrow=False), None, MEDIUM) for each in medium]),
        ]

    @cached_property
    def large(self) -> list[Case]:
        """In rounds, each of which climbs through every kind of size, so that a slow solution meets them all."""
        space, rng = self.space, self.rng("large")
        rounds = {level: count() for level in space.factors[sizes.GROWN].levels}
        cases = [space.case(rng, row) for row in space.large_array(rng).rows_until_covered()]
        cases = _named("large", sorted(cases, key=lambda case: case.elements))
        turns = {case: next(rounds[case.levels[sizes.GROWN]]) for case in cases}
        turns |= dict.fromkeys(self._peaks(rng), 2)
        return sorted(turns, key=lambda case: (turns[case], case.elements))

    def more_small(self, number: int) -> list[Case]:
        """The rest of all pairs. Then so many more: rows with new triples, and draws from the exercise's strategy."""
        space, rng = self.space, self.rng("more small")
        self.small  # noqa: B018
        rest = [space.case(rng, row) for row in self._small.rows_until_covered()]
        turns = ((space.case(rng, self._small.row()), draw(space.generator.strategy, rng)) for _ in count())
        return _named("drawn", [*rest, *islice((case for turn in turns for case in turn), number)])

    def _base(self, rng: Rng, dtype: str) -> Case:
        """An ordinary case with every option given, in which every input has a part."""
        return self.space.case(rng, self.space.plain | {DTYPE: dtype, sizes.SHAPE: "distinct"})

    def _nearly_regular(self, rng: Rng) -> Iterator[Case]:
        """A shortcut is taken when all else is regular, and goes wrong by one thing that is not. Pairs miss that."""
        space, array = self.space, self.space.large_array(rng)
        longest = max(space.generator.axes, key=lambda axis: space.generator.axes[axis].thin)
        fixed = {sizes.GROWN: longest, "rows": "unlike", "aliasing": "none"}
        fixed |= {name: space.plain[name] for name in space.option_names}
        for share in (1, 1, 0.7):
            for factor in (each for each in space.generator.factors if each.regular):
                for level in (each for each in factor.levels if each not in (*factor.fine, *factor.narrowing)):
                    row = array.row({**space.regular(rng, share), **fixed, factor.name: level}, may_narrow=False)
                    yield space.case(rng, row, None, int(rng.choice([SMALL, 4 * SMALL])))

    def _peaks(self, rng: Rng) -> Iterator[Case]:
        array = self.space.array_at_given_sizes(rng)
        plain = (manners.GRADIENTS, manners.OUTPUTS, manners.COMPANY, "rows", "input layout")
        whole = {name: manners.PLAIN_CALL[name] for name in plain}
        for name, peak in self.space.generator.peaks.items():
            case = self.space.case(rng, array.row(whole | dict(peak.levels), may_narrow=False), peak.sizes)
            huge = [each for each in case.float_names if prod(case.stored[each].shape) > _LARGEST_DIFFERENTIATED]
            yield named(name, replace(case, frozen=tuple(huge)))


def is_drawn(case: Case) -> bool:
    """Whether all of it was drawn from strategies, unlike a sweep's cases, a peak, or one written by hand."""
    return case.name.partition("-")[0] in ("plain", "combined", "fine", "nearly", "medium", "large", "drawn")


def _named(kind: str, cases: Iterable[Case]) -> list[Case]:
    return [named(f"{kind}-{number}", case) for number, case in enumerate(cases, start=1)]
