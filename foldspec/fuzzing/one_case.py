"""One case put to a function in this process, for users' own tests and for the scripts that `fuzz` saves."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from foldspec.authoring import registry
from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.definition.case_file import read_cases
from foldspec.definition.exercise import Exercise
from foldspec.definition.layout import laid_out
from foldspec.definition.precision import dtypes_named
from foldspec.definition.scope import Scope, adopted
from foldspec.definition.signature import CUDA
from foldspec.definition.validity import validate
from foldspec.judging.causes import Cause
from foldspec.judging.examination import Examination, check_waivers, waivers_for
from foldspec.judging.expecting import trials_here
from foldspec.reporting.evidence import failure_of
from foldspec.reporting.text import failure_lines
from foldspec.runner.inside import devices, loading
from foldspec.runner.inside.statements import NotLoaded
from foldspec.runner.local import LocalSession
from foldspec.runner.sandbox.policy import CPU_SECONDS
from foldspec.runner.sandbox.processes import WITHOUT_A_GPU
from foldspec.runner.submission import read_submission
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import printable


class IllConditioned(FoldspecError):
    """Rounding alone would decide the case, even in the widest dtype."""


def mismatch(
    exercise: Exercise,
    function: Callable[..., Any],
    cases: Sequence[Case],
    waived: Collection[str],
    layout: Collection[str],
    scope: Scope,
) -> str | None:
    """The first failure among the calls, as text. Each is made in its own dtype."""
    check_waivers(waived, [exercise.spec] if exercise.file else registry.specs())
    if not (dtypes := {case.dtype for case in cases}).issubset(exercise.spec.signature.float_dtypes):
        scope = replace(scope, dtypes=dtypes_named(dtypes))
    exercise = scope.exercise(exercise)
    cases = [adopted(exercise.spec.signature, case) for case in cases]
    spec = replace(exercise.spec, signature=laid_out(exercise.spec.signature, layout))
    examination = Examination(spec, LocalSession(function, spec.signature), waivers_for(spec, waived))
    for position, case in enumerate(cases):
        trial = next(trials_here(exercise, [validate(spec, case)]), None)
        if trial is None:
            raise IllConditioned(f"rounding alone would decide this case, even in {spec.signature.float_dtypes[0]}")
        attempt = examination.attempt(trial) if examination.admits(trial) else None
        if attempt and attempt.violations:
            clause = spec.roots(each.clause for each in attempt.violations)[0]
            violation = next(each for each in attempt.violations if each.clause == clause)
            failure = failure_of(spec, Cause(clause, attempt, violation, earlier=tuple(cases[:position])))
            return "\n".join(map(printable, failure_lines(failure)))
        if attempt and attempt.shortage and general.REAL_SIZES not in waived:
            return f"The call ran out of {attempt.shortage} at {case.sizes_text}, so its results were not all judged."
    return None


def replay(
    solution: str, case_file: Path, waived: Collection[str], layout: Collection[str], named: str | None, scope: Scope
) -> None:
    """The body of a saved script. The solution runs unconfined, so that print and a debugger work."""
    try:
        own = registry.exercise(named) if named else None
        cases, submission = (
            read_cases(case_file, [own.spec] if own else registry.specs()),
            read_submission(Path(solution)),
        )
        if submission.unreadable:
            raise FoldspecError(submission.unreadable)
        name, package = cases[0].signature.name, loading.open_neighbours(Path(submission.path).parent)[1]
        # A notebook may write files, which must not replace the user's own.
        with TemporaryDirectory() as scratch, chdir(scratch):
            os.environ |= {} if scope.device == CUDA else WITHOUT_A_GPU
            with devices.running_on(scope.device):
                source = submission.path, submission.content, submission.form
                module, _ = loading.load(*source, [name], package=package, seconds=CPU_SECONDS / 2)
            if not hasattr(module, name):
                raise FoldspecError(f"{solution} defines no function named {name}")
            found = mismatch(own or registry.exercise(name), getattr(module, name), cases, waived, layout, scope)
    except (FoldspecError, NotLoaded) as error:
        found = f"foldspec: {printable(str(error))}"
    if found:
        sys.exit(found)
    print("This case passes.")
