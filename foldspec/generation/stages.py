"""The standard cases, as a table of stages in the order of their calls. A seed fixes them all."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from foldspec.definition.calls import named
from foldspec.definition.case import Case
from foldspec.definition.cost import LARGE, cost
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Rng
from foldspec.definition.signature import CUDA, size_of
from foldspec.generation import shapes
from foldspec.generation.baseline import Baseline, Shape
from foldspec.generation.space import DTYPE, Space, space_of
from foldspec.generation.variations import calls, levels, sequences, values

Variation = Callable[[Baseline], Iterable[Case]]
Rule = Callable[[Space, Rng], Iterable[Shape]]


class Stage(NamedTuple):
    """At each shape that its rules give, the first `most` cases of its variation."""

    name: str
    variation: Variation
    rules: Sequence[Rule]
    most: int | None = None


# A suite holds all four parts, and a small suite a sample of the first two. fuzz runs the first three, and the last
# where the code shows a threshold of size. The first shows most mistakes, and is what diagnosis compares.
STAGES = {
    "first": [
        Stage("plain", levels.plain_calls, [shapes.any_small], 60),
        Stage("strided", calls.all_strided, [shapes.small_float32]),
        Stage("forward-sequence", sequences.one_change_at_a_time, [shapes.small_float32]),
        Stage("square", calls.all_strided, [shapes.two_equal], 2),
    ],
    "small": [
        Stage("pairs", levels.pairs, [shapes.any_small], 120),
        Stage("combinations", levels.combinations, [shapes.each_small], 500),
        Stage("levels", levels.each_level, [shapes.medium]),
        Stage("degenerate", levels.degenerate, [shapes.small]),
        Stage("layouts", calls.each_layout, [shapes.small]),
        Stage("far-apart", calls.far_apart, [shapes.three_rows_on_a_gpu]),
        Stage("aliases", calls.aliases, [shapes.cube], 30),
        Stage("like-rows", calls.like_rows, [shapes.medium]),
        Stage("cotangents", calls.cotangent_patterns, [shapes.small]),
        Stage("unmasked-cotangents", calls.cotangent_patterns, [shapes.small_regular], 14),
        Stage("special", values.special_floats, [shapes.small]),
        Stage("surrounded", calls.surrounding_calls, [shapes.small]),
        Stage("calls", calls.ways_of_calling, [shapes.small]),
        Stage("sequence", partial(sequences.one_change_at_a_time, gradients=True), [shapes.small]),
        Stage("near-duplicates", sequences.near_duplicates, [shapes.medium]),
        Stage("extreme-ids", values.ids_at_the_ends_of_types, [shapes.small_regular_defaults]),
        Stage("carrying-ids", values.ids_that_carry, [shapes.medium_regular]),
        Stage("large-options", values.large_options, [shapes.small]),
        Stage("medium", levels.unmasked_pairs, [shapes.any_medium], 24),
        Stage("mostly-regular", partial(levels.one_irregularity, share=0.7), [shapes.medium_regular]),
        Stage("nearly-regular", levels.one_irregularity, [shapes.regular]),
    ],
    "large": [
        Stage("large", levels.pairs, [shapes.any_large]),
        Stage("two-large", levels.unmasked_pairs, [shapes.any_two_large], 8),
        Stage("like-terms", values.like_terms, [shapes.long_sums]),
        Stage("real", levels.real_calls, [shapes.declared, shapes.each_longest]),
    ],
    "long": [
        Stage("long-calls", calls.ways_of_calling, [shapes.each_long_batched, shapes.long_square]),
        Stage("long-cotangents", calls.cotangent_patterns, [shapes.each_long_batched, shapes.long_square], 6),
        Stage("long-rows", calls.like_rows, [shapes.long_square], 12),
        Stage("long-like-rows", calls.like_rows, [shapes.long_lengths], 6),
        Stage("long-duplicates", sequences.near_duplicates, [shapes.long_lengths]),
        Stage("long-special", values.special_floats, [shapes.long_lengths], 4),
        Stage("long-ids", values.distinct_ids, [shapes.long_row]),
        Stage("long-levels", levels.each_level, [shapes.each_long]),
        Stage("long-pairs", levels.with_and_without_options, [shapes.each_pair_long]),
        Stage("long-aliases", calls.aliases, [shapes.each_pair_long], 1),
        Stage("masked-tiles", levels.far_from_zero_past_masked_tiles, [shapes.several_tiles], 12),
        Stage("long-regular", levels.two_irregularities, [shapes.long_regular]),
        Stage("largest", levels.real_calls, [shapes.byte_lengths, shapes.full_batch, shapes.huge_outputs]),
    ],
}
BY_NAME = {stage.name: stage for part in STAGES.values() for stage in part}
# No standard cases: of these, only those that catch a surviving mutant are used.
SEARCHED = Stage("searched", values.on_thresholds, [shapes.each_small], 400)
# Nor these, which stand in for the larger cases where a kernel is interpreted.
INTERPRETED = Stage("tiles", levels.with_and_without_options, [shapes.each_past_tiles])
_REDRAWS = 3
_IN_ANY_ORDER = (levels.pairs, levels.unmasked_pairs, levels.combinations)


class StandardCases:
    def __init__(self, exercise: Exercise, seed: int) -> None:
        self.space, self._seed = space_of(exercise), seed
        self._made: dict[str, list[Case]] = {}

    def rng(self, purpose: str) -> Rng:
        return np.random.default_rng([self._seed, *purpose.encode()])

    def of(self, stage: Stage) -> Iterator[Case]:
        """Each rule and each shape has a random stream of its own, so adding one redraws no other."""
        number = 0
        for rule in stage.rules:
            purpose = f"{stage.name} {rule.__name__}"
            for place, shape in enumerate(rule(self.space, self.rng(purpose))):
                cases = stage.variation(Baseline(self.space, self.rng(f"{purpose} {place}"), shape))
                for case in islice(filter(self.space.admits, cases), stage.most):
                    yield named(f"{stage.name}-{(number := number + 1)}", case.packed(), stage.name)

    @cached_property
    def examples(self) -> list[Case]:
        """What a solution makes once and keeps is made under inference_mode, as when a model is first tried out."""
        examples = self.space.spec.examples.items()
        return [replace(x, name=name, autograd="" if x.cotangents else "inference_mode") for name, x in examples]

    @property
    def first(self) -> list[Case]:
        return self._part("first")

    @property
    def small(self) -> list[Case]:
        return list(self.small_as_made())

    def small_as_made(self) -> Iterator[Case]:
        """Stage by stage, so that their answers can be begun."""
        return (case for stage in STAGES["small"] for case in self._kept(stage) if case.is_small)

    @cached_property
    def large(self) -> list[Case]:
        """The cheapest first."""
        cases = [*(case for case in self._part("small") if not case.is_small), *self._part("large")]
        return [*self._records_after_inference(sorted(cases, key=cost))]

    @property
    def long(self) -> list[Case]:
        return self._part("long")

    def _part(self, name: str) -> list[Case]:
        return [case for stage in STAGES[name] for case in self._kept(stage)]

    def _kept(self, stage: Stage) -> list[Case]:
        if stage.name not in self._made:
            self._made[stage.name] = cases = list(self.of(stage))
            if self.space.signature.device == CUDA and stage.variation in _IN_ANY_ORDER:
                # A kernel is compiled or tuned for each dtype and shape.
                cases.sort(key=lambda case: (case.dtype, *case.sizes.values()))
        return self._made[stage.name]

    def _records_after_inference(self, cases: list[Case]) -> Iterator[Case]:
        """A buffer that grows with the largest call so far must not stay one of inference_mode."""
        records = dict.fromkeys(self.space.signature.products, 0)
        for case in cases:
            beaten = {x: size for x, most in records.items() if (size := size_of(x, case.sizes)) > 2 * most}
            records |= beaten
            is_free = not case.company and case.cotangents and cost(case) <= LARGE
            yield replace(case, company="after_inference_mode") if beaten and is_free else case


def is_drawn(case: Case) -> bool:
    """Whether it stands for a row of levels, and is no edit of one case."""
    variation = BY_NAME[case.kind].variation if case.kind in BY_NAME else None
    return getattr(variation, "func", variation).__module__ == levels.__name__ if variation else False


def redrawn(exercise: Exercise, case: Case) -> Iterator[Case]:
    """Other draws, in the widest dtype, of a large row that is ill-conditioned. No other row has its pairs.

    Merely widened, it would keep magnitudes that are meant for float32, and are mild in float64.
    """
    if case.kind in ("large", "two-large"):
        rng = np.random.default_rng([zlib.crc32(each.flat[:99].tobytes()) for each in case.arrays.values()])
        space, row = space_of(exercise), {**case.levels, DTYPE: case.signature.float_dtypes[0]}
        for _ in range(_REDRAWS):
            other = space.build(rng, space.draft(rng, row, case.sizes, **case.options), row)
            yield replace(other, name=f"{case.name}-redrawn", kind=case.kind)
