"""A case together with its right answer."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foldspec.runner.protocol import Request
from foldspec.spec import general
from foldspec.spec.case import CONNECTED, Array, Case, Expected
from foldspec.spec.exercise import Region, Spec

# An element is evidence only if its tolerance is below this share of its tensor's scale.
_INFORMATIVE = 0.01
_SMALL = 20_000


@dataclass(frozen=True, eq=False)
class Trial:
    spec: Spec = field(repr=False)
    case: Case
    expected: Expected
    private: bool = False

    @cached_property
    def request(self) -> Request:
        return Request(self.case)

    @cached_property
    def regions(self) -> list[Region]:
        return [
            region for region in self.spec.regions(self.case, self.expected) if region.result in self.expected.values
        ]

    @property
    def is_small(self) -> bool:
        return self.case.elements <= _SMALL

    @cached_property
    def clauses(self) -> frozenset[str]:
        """The clauses that this case could show to be broken, when called by itself."""
        found = {general.INTERFACE, general.RETURNS, general.OUTPUTS, general.UNTOUCHED}
        found |= {general.DEFAULTS} if self.case.left_out else set()
        found |= {general.STRIDED} if self.case.layouts else set()
        found |= {general.FLOAT64} if self.case.dtype == "float64" else set()
        for region in self.regions:
            if region.clause not in found and np.any(region.where & self._informative(region.result)):
                found |= {region.clause, *region.stages}
        return frozenset(found)

    def presumes(self, clause: str) -> bool:
        """Whether a solution that breaks only that clause would seem to break others here.

        One that rounds to float32 is far off where float64 is needed, and a write to an expanded tensor raises.
        """
        if clause == general.UNTOUCHED:
            return "expanded" in self.case.layouts.values()
        return clause == general.FLOAT64 and self.expected.needs_float64

    def follows_its_twin(self, earlier: "Trial | None") -> bool:
        return earlier is not None and earlier.case.sizes == self.case.sizes

    def _informative(self, result: str) -> Array | bool:
        if result == CONNECTED or result not in self.expected.tolerances:
            return True
        return np.asarray(self.expected.tolerances[result] <= _INFORMATIVE * np.abs(self.expected.values[result]).max())
