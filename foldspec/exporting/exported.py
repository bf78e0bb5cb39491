"""Grading from inside an export, where this package stands beside the suite."""

import json
from collections.abc import Callable
from pathlib import Path

import foldspec
from foldspec.grading.grader import Grader
from foldspec.report import Report
from foldspec.runner.confinement import obstacle
from foldspec.runner.launcher import Launcher
from foldspec.runner.policy import Policy
from foldspec.submission import Submission
from foldspec.suites.storage import read_suite

HOME = Path(foldspec.__file__).resolve().parent.parent


def grade(choose: Callable[[str], Submission], *, fallback_user: str | None = None) -> Report:
    """`choose` gets the exercise's name. The submission is confined where possible, and else run as `fallback_user`."""
    confined = not obstacle()
    policy = Policy(confined, torch_only=True, hidden=(str(HOME),), user=None if confined else fallback_user)
    with Launcher(policy) as launcher:
        suite, settings = read_suite(HOME / "suite"), json.loads((HOME / "settings.json").read_bytes())
        return Grader(launcher, suite, settings["waived"]).grade(choose(suite.spec.name))
