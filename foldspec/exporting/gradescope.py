"""The program behind an exported run_autograder. Its argument is the folder that holds submission/ and results/."""

import json
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from foldspec.exporting.exported import HOME, grade
from foldspec.grading.classes.choosing import submission_from
from foldspec.grading.classes.trees import in_folder
from foldspec.reporting.report import Report
from foldspec.reporting.text import advice_lines, failure_lines, report_text
from foldspec.runner.submission import Submission
from foldspec.suites.storage import SMALL_NOTE
from foldspec.support.formatting import printable

# The score is given out of this many.
_POINTS = 10


def choose(folder: Path, exercise: str) -> Submission:
    """Where several files might be meant, the student is told so at once, and can hand in one."""
    return replace(submission_from(list(in_folder(folder)), exercise), rivals=())


def results(report: Report) -> dict[str, Any]:
    """The public cases are shown at once, and the score only with the marks."""
    public, private = report.cases["public"], report.cases["private"]
    shown = [failure for failure in report.failures if not failure.private]
    hidden = [line for failure in report.failures if failure.private for line in failure_lines(failure)]
    # Whether a private case failed or hung must not show through the public part.
    verdict = "pass" if public.passed == public.total else "fail" if public.ran else report.verdict
    visible = Report(report.candidate, report.exercise, verdict, shown, cases={"public": public})
    visible.notes = [f"The score also depends on {private.total} private cases, whose result comes with the marks."]
    visible.notes += [
        note for note in report.notes if note == SMALL_NOTE or note.startswith("Skipped") or " was marked" in note
    ]
    summary = (
        f"{report.verdict.upper()}: {private.ran} of {private.total} private cases ran, and {private.passed} passed."
    )
    return {
        "stdout_visibility": "hidden",
        "tests": [
            _test("Public cases", visible.passed, 0, 0, report_text(visible), "visible"),
            _test(
                "Private cases",
                report.passed,
                _POINTS * (report.score or 0),
                _POINTS,
                "\n".join([summary, *hidden, *advice_lines(report)]),
                "after_published",
            ),
        ],
    }


def _test(name: str, passed: bool, score: float, points: int, output: str, visibility: str) -> dict[str, Any]:
    scoring = {"score": round(score, 3), "max_score": points, "status": "passed" if passed else "failed"}
    return {"name": name, **scoring, "output": output, "output_format": "text", "visibility": visibility}


def main() -> None:
    root = Path(sys.argv[1])
    target = root / "results" / "results.json"
    as_root = os.geteuid() == 0
    # submission_metadata.json, for one, holds earlier results. Only Python itself stays readable.
    for secret in (HOME, *root.iterdir()) if as_root else ():
        if not secret.is_symlink() and secret.name not in ("venv", "python"):
            secret.chmod(secret.stat().st_mode & 0o700)
    try:
        report = grade(partial(choose, root / "submission"), fallback_user="nobody" if as_root else None, tight=True)
    except Exception as error:
        # run_autograder has already written a result that says so, and it stands.
        sys.exit(f"foldspec: {printable(str(error))}")
    target.with_suffix(".part").write_text(json.dumps(results(report), indent=1), encoding="utf-8")
    target.with_suffix(".part").replace(target)


if __name__ == "__main__":
    main()
