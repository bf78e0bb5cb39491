"""The time that a solution gets for its cases. Only time that it has really used counts against it."""

import math
from collections.abc import Sequence

from foldspec.definition.case import Case
from foldspec.runner.sandbox.policy import LOAD_TIME

# What each call adds to the budget, and each of its elements, as shares of the limit for one small call. By default
# that is 100 ms and 1 us, over 30 times what the built-in references take.
_PER_CALL, _PER_ELEMENT = 1e-2, 1e-7
# Room for work that the elements do not show, such as a product with an [L, L] matrix.
_LARGE_START = 6


class TimeBudget:
    """Small cases begin with `seconds`. Once a kind has overdrawn, no more of it is begun, and no larger case.

    A tiny case is always run. The longest single wait is forgiven, since it may be that for an import.
    """

    def __init__(self, seconds: float, *, is_extra: bool = False) -> None:
        self._seconds, self._left = seconds, {"small": seconds, "large": (1 if is_extra else _LARGE_START) * seconds}
        self._longest = 0.0

    def allows(self, case: Case) -> bool:
        return case.is_tiny or min(self._left["small"], self._left[case.size_class]) + self._longest > 0

    def charge(self, cases: Sequence[Case], seconds: float) -> None:
        """For calls that were timed together."""
        elements = sum(case.elements for case in cases)
        for case in (each for each in cases if not each.is_tiny):
            earned = self._seconds * (_PER_CALL + _PER_ELEMENT * case.elements)
            self._left[case.size_class] += earned - seconds * case.elements / elements
            self._longest = max(self._longest, min(seconds, LOAD_TIME * self._seconds))

    def exhaust(self, case: Case) -> None:
        """After a call that had to be stopped, since the next one may take as long."""
        self._left[case.size_class] = -math.inf
