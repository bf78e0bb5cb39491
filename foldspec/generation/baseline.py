"""A shape, and the ordinary case at it from which each variation departs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from foldspec.definition.case import SMALL, Case
from foldspec.definition.generator import Factor, Rng
from foldspec.definition.signature import Sizes
from foldspec.generation.covering import CoveringArray, Levels
from foldspec.generation.space import Space


@dataclass(frozen=True)
class Shape:
    """Axes without `sizes` are drawn from the `factors`, or are small. A case that would cost more than `most` is cut.

    `levels` take the place of the baseline's, and `options` that of what their levels draw.
    """

    sizes: Sizes = field(default_factory=dict)
    levels: Levels = field(default_factory=dict)
    most: int = SMALL
    factors: Sequence[Factor] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def with_levels(self, levels: Levels) -> "Shape":
        options = {name: value for name, value in self.options.items() if name not in levels}
        return replace(self, levels={**self.levels, **levels}, options=options)


@dataclass(frozen=True)
class Baseline:
    """`found` is a case that fuzz has seen to take some branch, and stands in for the drawn one."""

    space: Space
    rng: Rng
    shape: Shape
    found: Case | None = None

    @cached_property
    def case(self) -> Case:
        """Every option is given, every input has a part, and the tolerances are tight."""
        return self.found or self.with_levels({})

    @cached_property
    def array(self) -> CoveringArray:
        is_large = self.shape.most != SMALL
        return CoveringArray([*self.shape.factors, *self.space.common], self.rng, large=is_large)

    def with_levels(self, levels: Levels, rng: Rng | None = None) -> Case:
        space, shape, rng = self.space, self.shape.with_levels(levels), rng or self.rng
        row = {**space.baseline, **shape.levels}
        return space.build(rng, space.draft(rng, row, shape.sizes, shape.most, **shape.options), row)

    def with_any_settings(self, levels: Levels, rng: Rng | None = None) -> Case:
        """The dtype and the options that cost nothing go on covering their pairs with these levels."""
        free = [each.name for each in self.space.settings if not each.expensive]
        pinned = {
            name: level for name, level in {**self.space.baseline, **self.shape.levels}.items() if name not in free
        }
        return self.with_levels(self.array.row({**pinned, **levels}, may_mask=False), rng)
