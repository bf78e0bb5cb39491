"""Which cases fit a solution's time and memory. The statements ask for no speed, so a misfit is no fault."""

import math
from collections.abc import Iterator
from operator import truediv

from foldspec.definition.case import Case
from foldspec.runner.protocol import Kind, Outcome

# Up to this many elements, a case is always run.
_TINY = 3000
# No case is begun that is expected to take more than this share of the time that is left.
_SHARE = 1 / 3
_QUICK = 1e-3
# A call that is stopped after this many times its expected time has hung.
_HUNG = 300


class Pace:
    """Small cases get `seconds` of CPU time, and large ones so many `shares` of as much. A call is expected to take
    as much longer than an earlier one as the tensor that has grown the most."""

    def __init__(self, seconds: float, shares: int = 1) -> None:
        self._seconds, self._shares = seconds, {"small": 1, "large": shares}
        self._spent = {"small": 0.0, "large": 0.0}
        self._times: dict[tuple[int, ...], float] = {}
        self._slowest_small = 0.0
        self._too_large: list[tuple[int, ...]] = []
        # The cases that were left out, by what they would not have fitted.
        self.unfit: dict[str, list[Case]] = {"time": [], "memory": []}

    def renew(self, seconds: float) -> None:
        self._seconds, self._spent = seconds, dict.fromkeys(self._spent, 0.0)

    def shortage(self, case: Case) -> str | None:
        """What the case is expected not to fit, if anything."""
        if case.elements <= _TINY:
            return None
        if any(all(map(int.__ge__, case.tensor_sizes, each)) for each in self._too_large):
            return "memory"
        left = self._shares[case.size_class] * self._seconds - self._spent[case.size_class]
        # No small case can have grown enough to matter while every small call is quick.
        is_quick = case.is_small and self._slowest_small < _QUICK * self._seconds and left > 0
        return None if is_quick or any(each <= _SHARE * left for each in self._estimates(case)) else "time"

    def learn(self, case: Case, outcome: Outcome, limit: float) -> str | None:
        """Returns what the call did not fit, if anything. `limit` is the time that it had."""
        if case.elements > _TINY and outcome.had(Kind.OUT_OF_MEMORY, Kind.KILLED):
            self._too_large.append(case.tensor_sizes)
            return "memory"
        if case.elements > _TINY and outcome.had(Kind.TIMED_OUT) and _HUNG * min(self._estimates(case)) > limit:
            self._spent[case.size_class] += limit
            return "time"
        if case.is_small:
            self._slowest_small = max(self._slowest_small, outcome.seconds)
        if not outcome.problems:
            self._times[case.tensor_sizes] = min(outcome.seconds, self._times.get(case.tensor_sizes, math.inf))
        self._spent[case.size_class] += outcome.seconds if case.elements > _TINY else 0
        return None

    def _estimates(self, case: Case) -> Iterator[float]:
        """By each earlier call, the latest first. The least is what is expected."""
        for sizes, seconds in reversed(self._times.items()):
            yield seconds * max(map(truediv, case.tensor_sizes, sizes))
        if not self._times:
            yield 0
