"""One case put to a function in this process, for users' own tests and for the scripts that `fuzz` saves."""

import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from foldspec import registry
from foldspec.case_file import read_cases
from foldspec.errors import FoldspecError
from foldspec.formatting import printable
from foldspec.judging.causes import Finding
from foldspec.judging.evidence import failure_of
from foldspec.judging.examination import Examination, check_waivers, waivers_for
from foldspec.rendering import failure_lines
from foldspec.runner import loading
from foldspec.runner.local import LocalSession
from foldspec.runner.policy import CPU_SECONDS
from foldspec.runner.statements import NotLoaded
from foldspec.spec.case import Case
from foldspec.spec.validity import validate
from foldspec.submission import read_submission
from foldspec.trials import promoted, trial_of


class IllConditioned(FoldspecError):
    """Rounding alone would decide the case, even in float64."""


def mismatch(function: Callable[..., Any], cases: Sequence[Case], waived: Collection[str]) -> str | None:
    """The first failure among the calls, as text."""
    spec = registry.spec(cases[0].signature.name)
    check_waivers(waived, registry.specs())
    examination = Examination(spec, LocalSession(function), waivers_for(spec, waived))
    for position, case in enumerate(cases):
        trial = trial_of(validate(spec, case)) or trial_of(promoted(case))
        if trial is None:
            raise IllConditioned("rounding alone would decide this case, even in float64")
        attempt = examination.attempt(trial) if examination.admits(trial) else None
        if attempt and attempt.violations:
            clause = spec.roots(each.clause for each in attempt.violations)[0]
            violation = next(each for each in attempt.violations if each.clause == clause)
            failure = failure_of(Finding(clause, attempt, violation, earlier=tuple(cases[:position])))
            return "\n".join(map(printable, failure_lines(failure)))
    return None


def replay(solution: str, case_file: Path, waived: Collection[str] = ()) -> None:
    """The body of a saved script. The solution runs unconfined, so that print and a debugger work."""
    try:
        cases, submission = read_cases(case_file), read_submission(Path(solution))
        if submission.unreadable:
            raise FoldspecError(submission.unreadable)
        name, package = cases[0].signature.name, loading.open_neighbours(Path(submission.path).parent)[1]
        # A notebook may write files, which must not replace the user's own.
        with TemporaryDirectory() as scratch, chdir(scratch):
            module, _ = loading.load(
                submission.path, submission.content, submission.form, [name], package=package, seconds=CPU_SECONDS / 2
            )
            if not hasattr(module, name):
                raise FoldspecError(f"{solution} defines no function named {name}")
            found = mismatch(getattr(module, name), cases, waived)
    except (FoldspecError, NotLoaded) as error:
        found = f"foldspec: {printable(str(error))}"
    if found:
        sys.exit(found)
    print("This case passes.")
