"""The cases of every run of `fuzz` and of every suite, in the order of their calls. A seed fixes them all."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, islice, permutations, product
from math import prod

import numpy as np

from foldspec.cases import long, manners, sequences, sizes, sweeps
from foldspec.cases.covering import Levels
from foldspec.cases.nearly_regular import NearlyRegular
from foldspec.cases.space import DTYPE, LARGE, MEDIUM, space_of
from foldspec.definition.calls import named
from foldspec.definition.case import Case
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Rng
from foldspec.definition.signature import size_of

_OPENING_ROWS, _ORDINARY_ROWS, _PLAIN_ROWS, _LARGER_ROUNDS = 4, 6, 50, 4
_REDRAWS, _MEDIUM_ROUNDS = 3, 2
# The most elements in a case with two large axes.
_TWO_LARGE_AXES = 360_000
# In a peak, a larger input is frozen: its gradient would cost more than all the rest.
_LARGEST_DIFFERENTIATED = 2**23
_DRAWN: tuple[str, ...] = ("plain", "square", "combined", "crossed", "single", "nearly-regular", "medium", "drawn")
_DRAWN += ("fine", "large", "larger", "long-level", "long-square", "long-regular")


class StandardCases:
    def __init__(self, exercise: Exercise, seed: int) -> None:
        self.space, self._seed = space_of(exercise), seed
        self._small = self.space.small_array(self.rng("small array"))

    def rng(self, purpose: str) -> Rng:
        return np.random.default_rng([self._seed, *purpose.encode()])

    @cached_property
    def examples(self) -> list[Case]:
        """What a solution makes once and keeps is made under inference_mode, as when a model is first tried out."""
        examples = self.space.spec.examples.items()
        return [replace(x, name=name, autograd="" if x.cotangents else "inference_mode") for name, x in examples]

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
        base = self._base(rng, space.spec.signature.float_dtypes[-1])
        return [
            *self._named("plain", cases),
            *self._named("strided", sweeps.all_strided(base)),
            *self._named("forward-sequence", sequences.one_change_at_a_time(space, base, rng, gradients=False)),
            *self._named("square", sweeps.each_two_equal(space, rng)),
            *space.generator.by_hand(rng),
        ]

    @cached_property
    def pairs(self) -> list[Case]:
        """The rest of the pairs of those levels that large cases have too."""
        rng = self.rng("pairs")
        self.first  # noqa: B018
        return self._named(
            "combined", [self.space.case(rng, row) for row in self._small.rows_until_covered(fine=False)]
        )

    @cached_property
    def crossed(self) -> list[Case]:
        return self._named("crossed", self._crossed(self.rng("crossed")))

    @cached_property
    def swept(self) -> list[Case]:
        return [case for case in self._swept if case.is_small]

    @property
    def small(self) -> list[Case]:
        return self.pairs + self.crossed + self.swept

    @cached_property
    def _swept(self) -> list[Case]:
        """Each level alone, the sweeps, and the sizes between small and large."""
        space, rng = self.space, self.rng("small")
        base, regular = self._base(rng, space.plain[DTYPE]), self._base(rng, space.plain[DTYPE], space.regular(rng, 1))
        return [
            *self._named("single", self._each_level_alone(rng)),
            *self._named("narrow", sweeps.narrowest_twice(space, rng)),
            *self._named("layout", sweeps.layouts_and_frozen_sets(base, rng)),
            *self._named("repeating", sweeps.repeating_inputs(space, base, rng)),
            *self._named("cotangent", sweeps.cotangent_patterns(base, regular)),
            *self._named("special", [*sweeps.special_values(base, rng), *sweeps.newly_made(base)]),
            *self._named("company", sweeps.in_company(space, base, rng)),
            *self._named("manner", long.in_every_manner(base)),
            *self._named("sequence", sequences.one_change_at_a_time(space, base, rng, gradients=True)),
            *self._named("slight", sequences.slightest_changes(space, base, rng)),
            *self._named("moved", sequences.rearrangements(space, space.middling(rng, base.levels))),
            *self._named("medium", self._medium(rng)),
            *self._named("nearly-regular", NearlyRegular(space, rng).standard()),
        ]

    @cached_property
    def large(self) -> list[Case]:
        """In rounds, each of which climbs through every kind of size, so that a slow solution meets them all."""
        space, rng = self.space, self.rng("large")
        rounds = {level: count() for level in space.factors[sizes.GROWN].levels}
        cases = [self._large(rng, row, _TWO_LARGE_AXES) for row in space.large_array(rng).rows_until_covered()]
        cases = self._named("large", sorted(cases, key=lambda case: case.elements))
        turns = {case: next(rounds[case.levels[sizes.GROWN]]) for case in sorted(cases, key=self._says_little)}
        turns |= dict.fromkeys(self._peaks(rng, costly=False), 2)
        turns |= {case: 1 + place // 8 for place, case in enumerate(x for x in self._swept if not x.is_small)}
        return [*self._records_after_inference(sorted(turns, key=lambda case: (turns[case], case.elements)))]

    @cached_property
    def long(self) -> list[Case]:
        """For code whose thresholds are not known: every manner and every level, with each axis long in turn."""
        space, rng = self.space, self.rng("long")
        shapes, count = long.long_sizes(space), len(space.generator.axes)
        regular_sizes = space.generator.regular_sizes
        at = long.fitted(space, {name: 2 * size if size > 2 else size for name, size in regular_sizes.items()})
        bases = [long.telling_case(space, rng, long.with_a_batch(space, each)) for each in shapes]
        regular, scattered = (long.telling_case(space, rng, at, each) for each in (space.regular(rng, 1), {}))
        long_rows = next(iter(bases[1:2]), scattered)
        return [
            *self._named("long-manner", (x for base in (*bases, regular) for x in long.in_every_manner(base))),
            *self._named("long-loss", (x for base in (*bases, regular) for x in long.from_plain_losses(base, rng))),
            *self._named("long-rows", long.like_rows(many=bases[count:], long=bases[1:2])),
            *self._named("long-slight", (x.packed() for x in sequences.slightest_changes(space, scattered, rng))),
            *self._named("long-twin", (x.packed() for x in sequences.twins_in_turn(space, long_rows, rng))),
            *self._named("long-moved", (x.packed() for x in sequences.rearrangements(space, long_rows))),
            *self._named("long-count", long.with_distinct_ids(scattered, rng)),
            *self._named("long-level", (x for each in shapes[:count] for x in long.each_level(space, rng, each))),
            *self._named("long-square", (x for each in shapes[count:] for x in long.each_regular(space, rng, each))),
            *self._named("long-regular", NearlyRegular(space, rng).from_every_base(at)),
            *self._peaks(rng, costly=True),
        ]

    @cached_property
    def larger(self) -> list[Case]:
        """More than a suite can afford: other rows, with two large axes at their full sizes."""
        space, rng = self.space, self.rng("larger")
        array = space.large_array(rng)
        pairs = [level for level in space.factors[sizes.GROWN].levels if level not in space.generator.axes]
        rows = [array.row({sizes.GROWN: level}, may_narrow=False) for level in pairs * _LARGER_ROUNDS]
        return self._named("larger", [self._large(rng, row, LARGE) for row in rows])

    def extra(self, *, costly: bool) -> list[Case]:
        return list(self._peaks(self.rng("extra"), costly=costly, extra=True))

    @cached_property
    def fine_pairs(self) -> list[Case]:
        """The rest of all pairs."""
        rng = self.rng("fine pairs")
        self.pairs  # noqa: B018
        return self._named("fine", [self.space.case(rng, row) for row in self._small.rows_until_covered()])

    def more_small(self, number: int) -> list[Case]:
        """Rows with new triples, and draws from the exercise's strategy."""
        space, rng = self.space, self.rng("more small")
        self.fine_pairs  # noqa: B018
        turns = ((space.case(rng, self._small.row()), space.any_case(rng, self._small)) for _ in count())
        return self._named("drawn", islice((case for turn in turns for case in turn), number))

    def more_medium(self) -> list[Case]:
        rng = self.rng("more medium")
        cases = (case for _ in range(_MEDIUM_ROUNDS) for case in self._medium(rng) if case.is_small)
        return [named(f"more-medium-{n}", case, "medium") for n, case in enumerate(cases, start=1)]

    def _base(self, rng: Rng, dtype: str, changes: Levels | None = None) -> Case:
        """An ordinary case with every option given, in which every input has a part."""
        return self.space.case(rng, {**self.space.plain, **(changes or {}), DTYPE: dtype, sizes.SHAPE: "distinct"})

    def _says_little(self, case: Case) -> bool:
        """Whether a level hides the others, or has cut the sizes short."""
        factors = self.space.factors
        return any(level in (*factors[name].narrowing, *factors[name].costly) for name, level in case.levels.items())

    def _large(self, rng: Rng, row: Levels, most_for_two_axes: int) -> Case:
        return self.space.case(
            rng, row, None, LARGE if row[sizes.GROWN] in self.space.generator.axes else most_for_two_axes
        )

    def _each_level_alone(self, rng: Rng) -> Iterator[Case]:
        """No other level can hide it. All draw alike, so a suite stores little."""
        space, array, seed = self.space, self.space.array_at_given_sizes(rng, large=False), rng.integers(2**63)
        plain = {name: level for name, level in space.plain.items() if name not in space.cheap_options}
        for factor in space.generator.factors:
            for level in (each for each in list(factor.levels)[1:] if each not in factor.narrowing):
                row = array.row(plain | {factor.name: level}, may_narrow=False)
                yield space.middling(np.random.default_rng(seed), row)

    def _medium(self, rng: Rng) -> Iterator[Case]:
        """Each kind of size with each remainder, and each long axis beside each other axis at its least."""
        space, array, axes = self.space, self.space.large_array(rng), self.space.generator.axes
        for grown, remainder in product(*(space.factors[name].levels for name in (sizes.GROWN, sizes.REMAINDER))):
            row = array.row({sizes.GROWN: grown, sizes.REMAINDER: remainder}, may_narrow=False)
            yield space.case(rng, row, None, MEDIUM)
        for grown, least in permutations(axes, 2):
            row = array.row({sizes.GROWN: grown, **manners.PLAIN_CALL}, may_narrow=False)
            draft = space.draft(rng, row, None, MEDIUM)
            yield space.build(rng, space.resized(draft, {**draft.sizes, least: axes[least].least}), row)

    def _records_after_inference(self, cases: list[Case]) -> Iterator[Case]:
        """A buffer that grows with the largest call so far must not stay one of inference_mode."""
        records = dict.fromkeys(self.space.spec.signature.products, 0)
        for case in cases:
            beaten = {x: size for x, most in records.items() if (size := size_of(x, case.sizes)) > 2 * most}
            records |= beaten
            is_free = not case.company and case.cotangents and case.elements <= LARGE
            yield replace(case, company="after_inference_mode") if beaten and is_free else case

    def _peaks(self, rng: Rng, *, costly: bool, extra: bool = False) -> Iterator[Case]:
        """In plain calls: each size comes once, so nothing may hide it."""
        array = self.space.array_at_given_sizes(rng)
        for name, peak in (
            (x, y) for x, y in self.space.generator.peaks.items() if (y.is_costly, y.is_extra) == (costly, extra)
        ):
            broad = {key: level for key, level in peak.levels.items() if level not in self.space.factors[key].fine}
            # A workspace may be shared only past a size, and one more forward pass shows it.
            call = manners.PLAIN_CALL | ({manners.COMPANY: "before another call"} if costly else {})
            row = {**array.row(call | broad, may_narrow=False), **peak.levels}
            case = self.space.build(rng, self.space.draft(rng, row, peak.sizes, **peak.options), row)
            huge = [each for each in case.trainable if prod(case.stored[each].shape) > _LARGEST_DIFFERENTIATED]
            yield named(name, replace(case, frozen=tuple(huge if case.cotangents else case.trainable)))

    def _crossed(self, rng: Rng) -> Iterator[Case]:
        """In plain calls, so that nothing else hides what the combination shows."""
        space, array = self.space, self.space.array_at_given_sizes(rng, large=False)
        ordinary = {name: level for name, level in space.plain.items() if name not in space.option_names}
        for group in filter(None, space.generator.crossed):
            names = [*group, DTYPE]
            for levels in product(*(space.factors[name].levels for name in names)):
                yield space.case(rng, array.row(ordinary | dict(zip(names, levels, strict=True))))

    def _named(self, kind: str, cases: Iterable[Case]) -> list[Case]:
        """Without those that an edit has made invalid."""
        numbered = enumerate(cases, start=1)
        return [named(f"{kind}-{n}", case, kind) for n, case in numbered if kind in _DRAWN or self.space.admits(case)]


def redrawn(exercise: Exercise, case: Case) -> Iterator[Case]:
    """Other draws, in float64, of a row of the large array that says nothing. No other row has its pairs.

    Merely widened, it would keep magnitudes that are meant for float32, and are mild in float64.
    """
    if case.kind in ("large", "larger") and "float64" in case.signature.float_dtypes:
        rng = np.random.default_rng([zlib.crc32(each.flat[:99].tobytes()) for each in case.arrays.values()])
        space, levels = space_of(exercise), {**case.levels, DTYPE: "float64"}
        at = {axis: case.sizes[axis] for axis in space.generator.axes}
        for _ in range(_REDRAWS):
            other = space.build(rng, space.draft(rng, levels, at, **case.options), levels)
            yield replace(other, name=f"{case.name}-redrawn", kind=case.kind)


def is_drawn(case: Case) -> bool:
    """Whether all of it was drawn from strategies, unlike a sweep's cases, a peak, or one written by hand."""
    return case.kind in _DRAWN


def dispensability(case: Case) -> int:
    """A long case's level is met again at other sizes. A row has pairs that no other has, and a peak has a size."""
    return is_drawn(case) + (case.kind in ("long-level", "long-regular"))
