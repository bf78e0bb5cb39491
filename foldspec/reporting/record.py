"""The result of checking one candidate on one exercise. Text, JSON, CSV and the rest are views of it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from foldspec import __version__
from foldspec.judging.examination import Count

Verdict = Literal["pass", "incomplete", "fail", "timeout", "invalid"]


@dataclass
class Failure:
    """One broken clause. `evidence` shows the case, with expected beside actual; a private case has none."""

    clause: str
    message: str
    rule: str = ""
    evidence: list[str] = field(default_factory=list)
    traceback: str = ""
    private: bool = False
    script: str | None = None
    case_file: str | None = None
    printed: str = ""
    trace_command: str | None = None


@dataclass
class Diagnosis:
    """A known mistake that the candidate behaves like. `also` holds a second one, if it makes two.

    Its `clause` may be narrower than any that the results alone show to be broken.
    """

    mistake: str
    hint: str
    also: list["Diagnosis"] = field(default_factory=list)
    clause: str = ""
    further_hints: list[str] = field(default_factory=list)

    @property
    def each(self) -> list["Diagnosis"]:
        return [self, *self.also]


@dataclass
class Example:
    """One public case. Values are nested lists by result, and `error` says why any are missing."""

    name: str
    passed: bool
    expected: dict[str, Any]
    actual: dict[str, Any]
    printed: str = ""
    error: str = ""


@dataclass
class Record:
    """`coverage` counts the cases that could have shown each clause broken, and `cases` those of each kind.

    `unjudged` names clauses that an earlier failure hides. `observations` say where and when the results go wrong.
    Where nothing was wrong, `largest` gives the largest size judged of each axis, and of some products of axes, and
    `never_ran` the lines of each file that no case reached. `points` gives each clause's points earned and possible.
    `unused` counts the standard cases for which the reference gave no answer, by cause. `declaration` is the one that
    `compare` inferred.
    """

    candidate: str
    exercise: str | None
    verdict: Verdict
    failures: list[Failure] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    observations: list[str] = field(default_factory=list)
    cases: dict[str, Count] = field(default_factory=dict)
    coverage: dict[str, int] = field(default_factory=dict)
    unjudged: list[str] = field(default_factory=list)
    waived: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seed: int | None = None
    largest: dict[str, int] = field(default_factory=dict)
    never_ran: list[str] = field(default_factory=list)
    unused: dict[str, int] = field(default_factory=dict)
    score: float | None = None
    points: dict[str, list[float]] = field(default_factory=dict)
    examples: list[Example] = field(default_factory=list)
    declaration: str = ""
    student: str | None = None
    suite_sha256: str | None = None
    foldspec_version: str = __version__

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `assert foldspec.fuzz(solution)` cannot pass a wrong solution."""
        return self.passed

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
