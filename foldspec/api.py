"""The Python interface."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldspec.definition.case import Case
from foldspec.fuzzing.launching import campaign
from foldspec.fuzzing.settings import Settings
from foldspec.runner.sandbox.policy import CANDIDATE_MARK, Policy
from foldspec.support.errors import FoldspecError

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from foldspec.authoring.registry import Named
    from foldspec.reporting.report import Report

Candidate = Callable[..., Any] | str | os.PathLike[str]


def fuzz(
    candidate: Candidate,
    *,
    exercise: "Named | None" = None,
    seed: int | None = None,
    seconds: float = 0,
    exhaustive: bool = False,
    waive: Collection[str] = (),
    sandbox: bool = True,
    size: str | Mapping[str, int] | None = None,
    layout: Collection[str] = (),
    hints: int = 1,
    memory: str | int = "2GB",
    dtypes: Any = (),
    only: Collection[str] = (),
    device: str = "cpu",
) -> "Report":
    """Checks a function in this process, or a file in a process of its own.

    For a file that defines several exercises, the report is the first that does not pass, if there is one.
    Raises FoldspecError for a fault of usage or set-up, never for a wrong solution.
    """
    waived, moves = _listed(waive), _listed(layout)
    settings = Settings(exercise, seed, seconds, exhaustive, waived, size, moves, hints, memory, dtypes, only, device)
    reports = fuzz_each(candidate, settings, sandbox=sandbox)
    return next((report for report in reports if not report.passed), reports[0])


def assert_conforms(candidate: Candidate, **options: Any) -> None:
    """Raises AssertionError with the report unless the candidate passes. Takes the options of `fuzz`."""
    __tracebackhide__ = True
    report = fuzz(candidate, **options)
    if not report.passed:
        raise AssertionError(str(report))


def compare(reference: Callable[..., Any], candidate: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Report":
    """Fuzzes a function or module against another, from the arguments of one example call and no declaration."""
    from foldspec.comparing import comparison

    return comparison.compare(reference, candidate, args, kwargs)


def cases(exercise: "Named") -> "SearchStrategy[Case]":
    """A hypothesis strategy for small valid calls of any exercise: by its name, its file or its decorated function."""
    from foldspec.authoring import registry
    from foldspec.generation.space import space_of
    from foldspec.generation.strategy import cases_in

    return cases_in(space_of(registry.exercise(exercise)))


def assert_matches(
    function: Callable[..., Any],
    case: Case,
    *,
    exercise: "Named | None" = None,
    waive: Collection[str] = (),
    layout: Collection[str] = (),
    only: Collection[str] = (),
    device: str = "cpu",
) -> None:
    """Raises AssertionError unless one call is right by the case's own tolerances, gradients included.

    Inside a hypothesis test, a case that rounding alone would decide is rejected; elsewhere it raises FoldspecError.
    """
    __tracebackhide__ = True
    import hypothesis

    from foldspec.authoring import registry
    from foldspec.definition.scope import Scope
    from foldspec.fuzzing.one_case import IllConditioned, mismatch

    if not callable(function) or not isinstance(case, Case):
        raise FoldspecError("assert_matches takes a function and a case, such as one from foldspec.cases(exercise)")
    try:
        whole, scope = registry.exercise_of(case, exercise), Scope.parse((), only, device)
        found = mismatch(whole, function, [case], _listed(waive), _listed(layout), scope)
    except IllConditioned:
        if hypothesis.currently_in_test_context():
            hypothesis.reject()
        raise
    if found:
        raise AssertionError(found)


def replay(
    solution: str,
    case_file: Path,
    *,
    waive: Collection[str] = (),
    layout: Collection[str] = (),
    exercise: str | None = None,
    only: Collection[str] = (),
    device: str = "cpu",
) -> None:
    """The body of a script that `fuzz` saves. It exits with the failure, if the solution still fails the case."""
    from foldspec.definition.scope import Scope
    from foldspec.fuzzing import one_case

    one_case.replay(solution, case_file, waive, layout, exercise, Scope.parse((), only, device))


def fuzz_each(candidate: Candidate, settings: Settings, *, sandbox: bool = True) -> "list[Report]":
    if CANDIDATE_MARK in os.environ:
        raise FoldspecError(
            'a file that is being checked cannot run foldspec; put that under `if __name__ == "__main__":`'
        )
    from foldspec.fuzzing.candidates import fuzz_function, fuzz_submission
    from foldspec.runner.sandbox.confinement import obstacle
    from foldspec.runner.submission import read_submission

    if callable(candidate):
        with campaign(Policy(confined=False), settings, is_for_one=True) as started:
            return [fuzz_function(started, candidate)]
    submission = read_submission(Path(candidate))
    if submission.missing:
        raise FoldspecError(submission.unreadable)
    with campaign(Policy(confined=sandbox), settings, is_for_one=True) as started:
        reports = fuzz_submission(started, submission)
    if sandbox and (reason := obstacle()):
        for report in reports:
            report.notes.append(f"It was not fully confined: {reason}.")
    return reports


def _listed(given: Collection[str]) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{key}={value}" for key, value in given.items()]
    return [given] if isinstance(given, str) else list(given)
