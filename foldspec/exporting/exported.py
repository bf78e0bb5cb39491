"""Grading from inside an export, where this package stands beside the suite."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import foldspec
from foldspec.grading.marking import Marker
from foldspec.reporting.report import Report
from foldspec.runner.sandbox.confinement import obstacle
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.submission import Submission
from foldspec.suites.storage import Suite, read_suite

HOME = Path(foldspec.__file__).resolve().parent.parent
# Gradescope's default is 768 MB, of which torch and the suite leave about this much, and ten minutes of half a core.
_TIGHT_MEMORY, _TIGHT_SECONDS, _TIGHT_ELEMENTS = 400 * 2**20, 4, 2**22


def grade(choose: Callable[[str], Submission], *, fallback_user: str | None = None, tight: bool = False) -> Report:
    """`choose` gets the exercise's name. The submission gets each guard that the system has, and where one is missing
    it runs as `fallback_user`. A `tight` run fits Gradescope's default container."""
    policy = Policy(confined=True, torch_only=True, hidden=(str(HOME),), user=fallback_user if obstacle() else None)
    with Launcher(
        replace(policy, memory_bytes=_TIGHT_MEMORY, cpu_seconds=_TIGHT_SECONDS) if tight else policy
    ) as launcher:
        suite, settings = read_suite(HOME / "suite"), json.loads((HOME / "settings.json").read_bytes())
        marker = Marker(launcher, for_gradescope(suite) if tight else suite, settings["waived"])
        return marker.grade(choose(suite.spec.name))


def for_gradescope(suite: Suite) -> Suite:
    return suite.up_to(_TIGHT_ELEMENTS, "Gradescope's default container")
