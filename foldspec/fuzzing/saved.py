"""Failures kept in .foldspec/, to be reproduced, traced, and retried first by the next run."""

import hashlib
import os
import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from foldspec.definition.case import Case
from foldspec.definition.case_file import case_text, read_cases
from foldspec.definition.exercise import Exercise
from foldspec.definition.signature import CPU
from foldspec.judging.causes import Cause
from foldspec.reporting.record import Failure
from foldspec.runner.submission import Submission
from foldspec.support import files
from foldspec.support.errors import FoldspecError

FOLDER = Path(".foldspec")
_SCRIPT = '''"""Fails while the solution breaks the clause {clause} on the case beside this file."""

import sys
from pathlib import Path

from foldspec import replay

solution = sys.argv[1] if len(sys.argv) > 1 else {path!a}
replay(solution, Path(__file__).with_suffix(".json"){settings})
'''


class SavedFailures:
    def __init__(self, submission: Submission, exercise: Exercise) -> None:
        self._submission, self._exercise = submission, exercise
        self._stem = re.sub(r"\W+", "_", Path(submission.path).stem)[:40]
        # Many people call their file solution.py.
        self._tag = hashlib.sha256(os.fsencode(submission.path) + exercise.name.encode()).hexdigest()[:6]

    def cases(self) -> list[Case]:
        found: list[Case] = []
        for path in sorted(FOLDER.glob(f"{self._stem}-*-{self._tag}.json")):
            # An edited or damaged file must not stand in the way of a verdict.
            with suppress(FoldspecError):
                found += read_cases(path, [self._exercise.spec])
        return [case for case in found if case.dtype in case.signature.float_dtypes]

    def save(self, cause: Cause, failure: Failure, waived: Collection[str], layout: Collection[str]) -> None:
        base = FOLDER / f"{self._stem}-{failure.clause}-{self._tag}"
        script, case_file = base.with_suffix(".py"), base.with_suffix(".json")
        files.write_text(case_file, case_text(cause.attempt.trial.case, cause.earlier))
        exercise = self._exercise
        named = f"{exercise.file}::{exercise.name}" if exercise.file else None
        given = {"waive": [*waived], "layout": [*layout], "exercise": named}
        signature = exercise.spec.signature
        given |= {"only": [*signature.only], "device": signature.device if signature.device != CPU else None}
        settings = "".join(f", {key}={value!a}" for key, value in given.items() if value)
        files.write_text(script, _SCRIPT.format(clause=failure.clause, path=self._submission.path, settings=settings))
        failure.script, failure.case_file = str(script), str(case_file)
        own = [os.path.relpath(exercise.file)] if exercise.file else []
        failure.trace_command = shlex.join(["foldspec", "explain", *own, "--case", str(case_file)])
