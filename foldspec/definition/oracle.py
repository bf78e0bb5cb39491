"""What the engine needs of an exercise's right and wrong answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from foldspec.definition.case import Arrays, Case
from foldspec.definition.mistake import Edits, Mistake, apply_edits
from foldspec.definition.table import Table


class NoAnswer(StrEnum):
    """Why a case has no right answer to judge by."""

    ILL_CONDITIONED = "rounding or overflow would decide the result"
    IMPRECISE = "the reference misses its own tolerance"
    RAISES = "the reference raises"
    OUT_OF_MEMORY = "the reference runs out of memory"
    NOT_FOLLOWED = "the reference's rounding could not be followed"


@dataclass(frozen=True)
class Oracle:
    """`solutions` are whole sources that need no foldspec. The one named reference gives the tolerances, and is what
    mistakes and mutants are edits of. `detours` are edits of it that change no value, but add a rounding that a right
    solution may have.

    `exact` gives outputs and perhaps gradients, for each case that it `affords`. The reference gives the rest.
    `equivalent` gives the reason for each mutant that no valid input can tell from the reference; with None, there
    are no mutants. One that `is_calibrated` has tolerances without the allowances for unknown formulas.
    """

    solutions: Mapping[str, str]
    mistakes: Mapping[str, Mistake]
    detours: Edits
    exact: Callable[[Case], Arrays]
    affords: Callable[[Case], bool]
    trace: Callable[[Case], list[Table]]
    equivalent: Mapping[str, str] | None
    is_calibrated: bool

    @property
    def reference(self) -> str:
        return self.solutions["reference"]

    @cached_property
    def reference_with_detours(self) -> str:
        return apply_edits(self.reference, self.detours)
