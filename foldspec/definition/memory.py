"""One run's memory, over all of its processes. It decides the jobs and the extra cases, and never a verdict."""

import re
from dataclasses import dataclass

from foldspec.definition.cost import LARGE
from foldspec.support.errors import FoldspecError
from foldspec.support.parallel import cores

# The most bytes that were measured for a unit of cost: in a reference, whose rounding is followed, and in a solution.
_IN_A_REFERENCE, _IN_A_SOLUTION = 144, 45
# The checker with its cases, and the fork server with torch; and a candidate's process between large cases.
_AT_REST, _A_PROCESS = 480 * 10**6, 60 * 10**6
_LEAST, _MOST_EXTRA = 10**9, 2**26
# In fuzz, one part in so many is kept for the jobs.
_JOBS_SHARE = 7
_UNITS = {"MB": 10**6, "GB": 10**9, "TB": 10**12, "MIB": 2**20, "GIB": 2**30, "TIB": 2**40}


@dataclass(frozen=True)
class Memory:
    total: int = 2 * 10**9

    @staticmethod
    def parse(given: str | int) -> "Memory":
        """From text such as 2GB or 1.5 GiB, or a number of bytes."""
        match = re.fullmatch(r"(\d{1,9}(?:[.,]\d{1,2})?) *([MGT]I?)B?", str(given).strip().upper())
        if not match and type(given) is not int:
            raise FoldspecError(f"memory: write a number and a unit, as in 2GB or 1500MB; not {given!r:.40}")
        total = int(float(match[1].replace(",", ".")) * _UNITS[match[2] + "B"]) if match else int(given)
        if total < _LEAST:
            raise FoldspecError("memory: a run needs at least 1GB")
        return Memory(total)

    @property
    def for_references(self) -> int:
        """The cost of the cases that may be worked out at once. A case that costs more goes alone."""
        return (self.total - _AT_REST) // 3 // _IN_A_REFERENCE

    @property
    def for_suites(self) -> int:
        """The bytes in which a catalogue's suites are kept open."""
        return self.total // 5

    @property
    def for_an_extra_case(self) -> int:
        """Its answer is worked out first and its call made after that, while the other jobs run cheap cases."""
        return min(max((self.total - _AT_REST - self.total // _JOBS_SHARE) // _IN_A_REFERENCE, LARGE), _MOST_EXTRA)

    def jobs(self, wanted: int | None, largest: int, *, reference: int = 0) -> int:
        """For cases that cost up to `largest`, beside references that work on cases of so much cost in all."""
        free = self.total - _AT_REST - _IN_A_REFERENCE * reference
        return max(min(wanted or cores(), free // _job(largest)), 1)

    def jobs_of_fuzz(self, wanted: int | None) -> int:
        """Only one at a time has a case that costs more than LARGE."""
        return self.jobs(wanted, LARGE, reference=self.for_an_extra_case)

    @staticmethod
    def needed_for(cost: int) -> str:
        total = (_AT_REST + cost * _IN_A_REFERENCE) * _JOBS_SHARE // (_JOBS_SHARE - 1)
        return f"{-(-total // 10**9)}GB" if cost <= _MOST_EXTRA else ""


def _job(largest: int) -> int:
    return _A_PROCESS + _IN_A_SOLUTION * largest
