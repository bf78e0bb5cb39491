"""The Python interface."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from foldspec.errors import FoldspecError
from foldspec.report import Report
from foldspec.runner.policy import CANDIDATE_MARK, Policy
from foldspec.spec.case import Case

Candidate = Callable[..., Any] | str | os.PathLike[str]


def fuzz(
    candidate: Candidate,
    *,
    exercise: str | None = None,
    seed: int | None = None,
    seconds: float = 0,
    exhaustive: bool = False,
    waive: Collection[str] = (),
    sandbox: bool = True,
    size: str | Mapping[str, int] | None = None,
) -> Report:
    """Checks a function in this process, or a file in a process of its own.

    For a file that defines several exercises, the report is the first that does not pass, if there is one.
    Raises FoldspecError for a fault of usage or set-up, never for a wrong solution.
    """
    reports = fuzz_each(candidate, exercise, seed, seconds, exhaustive, waive, sandbox, size)
    return next((report for report in reports if not report.passed), reports[0])


def assert_conforms(candidate: Candidate, **options: Any) -> None:
    """Raises AssertionError with the report unless the candidate passes. Takes the options of `fuzz`."""
    __tracebackhide__ = True
    report = fuzz(candidate, **options)
    if not report.passed:
        raise AssertionError(str(report))


def assert_matches(function: Callable[..., Any], case: Case, *, waive: Collection[str] = ()) -> None:
    """Raises AssertionError unless one call is right by the case's own tolerances, gradients included.

    Inside a hypothesis test, a case that rounding alone would decide is rejected; elsewhere it raises FoldspecError.
    """
    __tracebackhide__ = True
    import hypothesis

    from foldspec.matching import IllConditioned, mismatch

    if not callable(function) or not isinstance(case, Case):
        raise FoldspecError("assert_matches takes a function and a case, such as one from foldspec.generators")
    try:
        found = mismatch(function, [case], [waive] if isinstance(waive, str) else waive)
    except IllConditioned:
        if hypothesis.currently_in_test_context():
            hypothesis.reject()
        raise
    if found:
        raise AssertionError(found)


def fuzz_each(
    candidate: Candidate,
    exercise: str | None = None,
    seed: int | None = None,
    seconds: float = 0,
    exhaustive: bool = False,
    waive: Collection[str] = (),
    sandbox: bool = True,
    size: str | Mapping[str, int] | None = None,
) -> list[Report]:
    if CANDIDATE_MARK in os.environ:
        raise FoldspecError(
            'a file that is being checked cannot run foldspec; put that under `if __name__ == "__main__":`'
        )
    from foldspec.fuzzing.candidates import fuzz_function, fuzz_submission
    from foldspec.fuzzing.starting import campaign
    from foldspec.runner.confinement import obstacle
    from foldspec.submission import read_submission

    waived = [waive] if isinstance(waive, str) else waive
    if callable(candidate):
        with campaign(Policy(confined=False), seed, seconds, exhaustive, waived, size) as started:
            return [fuzz_function(started, candidate, exercise)]
    submission = read_submission(Path(candidate))
    if submission.missing:
        raise FoldspecError(submission.unreadable)
    reason = obstacle() if sandbox else None
    with campaign(Policy(confined=sandbox), seed, seconds, exhaustive, waived, size) as started:
        reports = fuzz_submission(started, submission, exercise)
    for report in reports if reason else ():
        report.notes.append(f"It was not fully confined: {reason}.")
    return reports
