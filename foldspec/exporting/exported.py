"""Grading from inside an export, where this package stands beside the suite."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import foldspec
from foldspec.grading.grader import Grader
from foldspec.report import Report
from foldspec.runner.confinement import obstacle
from foldspec.runner.launcher import Launcher
from foldspec.runner.policy import Policy
from foldspec.submission import Submission
from foldspec.suites.storage import Suite, read_suite

HOME = Path(foldspec.__file__).resolve().parent.parent
# Of 768 MB, torch and the suite leave about this much for a large case.
_TIGHT_MEMORY, _TIGHT_ELEMENTS = 300 * 2**20, 2**22


def grade(choose: Callable[[str], Submission], *, fallback_user: str | None = None, tight: bool = False) -> Report:
    """`choose` gets the exercise's name. The submission is confined where possible, and else run as `fallback_user`.

    A `tight` run fits Gradescope's default container.
    """
    confined = not obstacle()
    policy = Policy(confined, torch_only=True, hidden=(str(HOME),), user=None if confined else fallback_user)
    with Launcher(policy) as launcher:
        suite, settings = read_suite(HOME / "suite"), json.loads((HOME / "settings.json").read_bytes())
        grader = Grader(launcher, suite, settings["waived"])
        if tight:
            grader = replace(grader, suite=for_gradescope(suite), memory_for_large=_TIGHT_MEMORY)
        return grader.grade(choose(suite.spec.name))


def for_gradescope(suite: Suite) -> Suite:
    return suite.up_to(_TIGHT_ELEMENTS, "Gradescope's default container")
