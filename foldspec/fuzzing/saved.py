"""Failures kept in .foldspec/, to be reproduced, traced, and retried first by the next run."""

import hashlib
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from foldspec import files
from foldspec.case_file import case_text, read_cases
from foldspec.errors import FoldspecError
from foldspec.judging.causes import Finding
from foldspec.report import Failure
from foldspec.spec.case import Case
from foldspec.submission import Submission

FOLDER = Path(".foldspec")
_SCRIPT = '''"""Fails while the solution breaks the clause {clause} on the case beside this file."""

import sys
from pathlib import Path

from foldspec.matching import replay

solution = sys.argv[1] if len(sys.argv) > 1 else {path!a}
replay(solution, Path(__file__).with_suffix(".json"), waived={waived})
'''


class SavedFailures:
    def __init__(self, submission: Submission, exercise: str) -> None:
        self._submission, self._exercise = submission, exercise
        self._stem = re.sub(r"\W+", "_", Path(submission.path).stem)[:40]
        # Many people call their file solution.py.
        self._tag = hashlib.sha256(os.fsencode(submission.path) + exercise.encode()).hexdigest()[:6]

    def cases(self) -> list[Case]:
        found: list[Case] = []
        for path in sorted(FOLDER.glob(f"{self._stem}-*-{self._tag}.json")):
            # An edited or damaged file must not stand in the way of a verdict.
            with suppress(FoldspecError):
                found += read_cases(path, self._exercise)
        return found

    def save(self, finding: Finding, failure: Failure, waived: Collection[str]) -> None:
        base = FOLDER / f"{self._stem}-{failure.clause}-{self._tag}"
        script, case_file = base.with_suffix(".py"), base.with_suffix(".json")
        files.write_text(case_file, case_text(finding.attempt.trial.case, finding.earlier))
        files.write_text(script, _SCRIPT.format(clause=failure.clause, path=self._submission.path, waived=[*waived]))
        failure.script, failure.case_file = str(script), str(case_file)
