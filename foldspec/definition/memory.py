"""One run's memory, over all of its processes. It decides the jobs and the extra cases, and never a verdict."""

import re
from dataclasses import dataclass

from foldspec.definition.cost import STANDARD
from foldspec.support.errors import FoldspecError
from foldspec.support.parallel import cores

# For each unit of a case's cost: in the reference, which follows its rounding too, and in an ordinary solution.
BYTES_PER_ELEMENT, _IN_A_SOLUTION = 64, 28
# The checker with its cases, and the fork server with torch; and a candidate's process before its first large case.
_AT_REST, _A_PROCESS = 520 * 10**6, 50 * 10**6
_LEAST, _MOST_EXTRA = 10**9, 2**26
# So many cases are worked out at once, at most.
_AHEAD = 4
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
        return (self.total - _AT_REST) // 3 // BYTES_PER_ELEMENT

    @property
    def for_an_extra_case(self) -> int:
        """Its reference and its solution may run beside another candidate's standard cases."""
        free = self.total - _AT_REST - 2 * _A_PROCESS - STANDARD * _IN_A_SOLUTION
        return min(max(free // (BYTES_PER_ELEMENT + _IN_A_SOLUTION), 10**6), _MOST_EXTRA)

    def jobs(self, wanted: int | None, largest: int = STANDARD, *, reference: int = STANDARD) -> int:
        """For cases that cost up to `largest`, beside a reference that works on one of that cost."""
        free = self.total - _AT_REST - BYTES_PER_ELEMENT * max(reference, min(_AHEAD * reference, self.for_references))
        return max(min(wanted or cores(), free // (_A_PROCESS + _IN_A_SOLUTION * largest)), 1)

    @staticmethod
    def needed_for(cost: int) -> str:
        total = _AT_REST + 2 * _A_PROCESS + STANDARD * _IN_A_SOLUTION + cost * (BYTES_PER_ELEMENT + _IN_A_SOLUTION)
        return f"{-(-total // 10**9)}GB" if cost <= _MOST_EXTRA else ""
