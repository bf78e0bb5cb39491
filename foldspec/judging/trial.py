"""A case together with its right answer."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import CONNECTED, Array, Case, Expected
from foldspec.definition.precision import FLOAT64
from foldspec.definition.spec import Region, Spec
from foldspec.runner.protocol import Request


@dataclass(frozen=True, eq=False)
class Trial:
    """One from a suite has its clauses stored and, unless the suite is an older one, its regions.

    With `checks_kernels`, what torch itself gets wrong on the case's strides, or in its long sums, is put right.
    """

    spec: Spec = field(repr=False)
    case: Case
    expected: Expected
    private: bool = False
    stored_clauses: frozenset[str] = frozenset()
    stored_regions: tuple[Region, ...] | None = None
    checks_kernels: bool = False

    @cached_property
    def request(self) -> Request:
        return Request(self.case, self.expected.sketches, checks_kernels=self.checks_kernels)

    def regions(self, result: str | None = None) -> list[Region]:
        """Of one result, or all. For a sketch, `where` is its cover."""
        wanted = [result] if result else self.expected.values
        # Those of a large case are not kept: they can be as large as its results.
        if self.is_small or self.stored_regions is not None:
            return [region for region in self._kept_regions if region.result in wanted]
        return self._regions_of(wanted)

    @cached_property
    def _kept_regions(self) -> Sequence[Region]:
        return self._regions_of(self.expected.values) if self.stored_regions is None else self.stored_regions

    def _regions_of(self, wanted: Collection[str]) -> list[Region]:
        return [*self._covering(each for each in self.spec.regions(self.case, self.expected) if each.result in wanted)]

    def _covering(self, regions: Iterable[Region]) -> Iterator[Region]:
        """An element belongs to the first region that holds it, so a later one must not cover the runs around it."""
        taken: dict[str, Array] = {}
        for region in regions:
            if sketch := self.expected.sketches.get(region.result):
                earlier = taken.get(region.result, np.array(False))
                taken[region.result], own = earlier | region.where, ~earlier & region.where
                yield replace(region, where=sketch.cover(np.broadcast_to(own, self.case.shape_of(region.result))))
            else:
                yield region

    @cached_property
    def joined(self) -> tuple[list[str], Array, Array]:
        """The names of the results that have tolerances, and their values and tolerances in one row each."""
        names = list(self.expected.tolerances)
        parts = self.expected.values, self.expected.tolerances
        values, tolerances = (np.concatenate([[], *(each[name] for name in names)], axis=None) for each in parts)
        return names, values, tolerances

    @property
    def may_fault_torch(self) -> bool:
        return bool(self.case.layouts or self.case.precision.half)

    @property
    def is_small(self) -> bool:
        return self.case.is_small

    @cached_property
    def clauses(self) -> frozenset[str]:
        """The clauses that this case could show to be broken, when called by itself."""
        found = set() if self.case.is_tiny else {general.REAL_SIZES}
        if self.stored_clauses:
            return self.stored_clauses | found
        found |= {general.INTERFACE, general.RETURNS, general.OUTPUTS, general.UNTOUCHED}
        found |= {general.FORBIDDEN} & self.spec.clause.keys()
        found |= {general.STATELESS} if self.case.company else set()
        found |= {general.DEFAULTS} if self.case.left_out else set()
        found |= {general.STRIDED} if self.case.strided_inputs else set()
        found |= {general.FLOAT64} & self.spec.clause.keys() if self.case.precision == FLOAT64 else set()
        informative = cache(self._informative)
        # A sketch's cover is not needed for this.
        for region in self.spec.regions(self.case, self.expected) if self.expected.sketches else self.regions():
            if not found.issuperset((region.clause, *region.stages)) and _overlap(
                region.where, informative(region.result)
            ):
                found |= {region.clause, *region.stages}
        return frozenset(found)

    def presumes(self, clause: str) -> bool:
        """Whether a solution that breaks only that clause would seem to break others here.

        One that rounds to float32 is far off where float64 is needed. A write to an expanded tensor raises, and
        one to a tensor that is used twice spoils its other use.
        """
        if clause == general.UNTOUCHED:
            case = self.case
            shares = not {"expanded", "shared"}.isdisjoint(case.strided_inputs.values())
            return shares or bool(case.aliases) or case.company.startswith("after")
        return clause == general.FLOAT64 and self.expected.needs_float64

    def has_the_sizes_of(self, earlier: "Trial | None") -> bool:
        return earlier is not None and earlier.case.sizes == self.case.sizes

    def _informative(self, result: str) -> Array | bool:
        if result not in self.expected.values:
            return False
        if result == CONNECTED or result not in self.expected.tolerances or result in self.expected.sketches:
            return True
        return np.asarray(self.expected.tolerances[result] <= self.expected.informative * self.expected.scale(result))


def _overlap(first: Array | bool, second: Array | bool) -> bool:
    return bool(np.any(first if second is True else first & second))
