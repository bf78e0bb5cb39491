"""A suite, or a folder of them, that stays open: for a site, a training loop or one run of `grade`."""

import os
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from foldspec.runner.sandbox import protection
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import CPU_SECONDS, Policy, files_of_exercise
from foldspec.runner.submission import CODE_SUFFIXES, Submission, from_source, read_submission
from foldspec.support.errors import FoldspecError
from foldspec.support.turns import Turns

if TYPE_CHECKING:
    from foldspec.authoring.registry import Named
    from foldspec.grading.marking import Marker
    from foldspec.reporting.report import Report
    from foldspec.suites.storage import Suite

Solution = str | os.PathLike[str] | Submission

_MOST_REVIVALS = 3


class Grader:
    """Confined, and safe to share between threads, of which `jobs` are served at once, as far as `memory` allows.

    A str is always source text, and never a path, since a student could name the file of a right solution. Nothing
    in `hidden` can be read by a solution. With `retry_alone`, one that timed out is tried again while all else waits.
    With the `exercise` that the suite was made of, diagnosis also finds the conditions of a failure.
    Over a folder of suites, each call names its exercise. A `device` takes the place of the suite's.
    """

    def __init__(
        self,
        suite: str | os.PathLike[str],
        *,
        jobs: int | None = None,
        memory: str | int = "2GB",
        diagnosis: bool = True,
        exercise: "Named | None" = None,
        hints: int = 1,
        waive: Collection[str] = (),
        cpu_limit: float = CPU_SECONDS,
        sandbox: protection.Sandbox = True,
        reveal: bool = False,
        hidden: Iterable[str | os.PathLike[str]] = (),
        retry_alone: bool = False,
        device: str | None = None,
    ) -> None:
        protection.require(sandbox)
        path = Path(suite)
        secrets = tuple(str(Path(each).resolve()) for each in (path.parent if path.is_file() else path, *hidden))
        secrets += files_of_exercise(exercise)
        self._policy = Policy(bool(sandbox), torch_only=True, hidden=secrets, cpu_seconds=cpu_limit)
        self._policy, self._lock = self._policy.on(device or ""), threading.Lock()
        self._diagnosis, self._is_closed, self._open = diagnosis, False, ExitStack()
        with self._open as opening:
            self._launcher = opening.enter_context(Launcher(self._policy))
            # Imported here, while the fork server imports torch on another core.
            from foldspec.definition.memory import Memory
            from foldspec.definition.scope import Scope
            from foldspec.grading.advice import require_the_suites
            from foldspec.grading.open_suites import OpenSuites
            from foldspec.judging.examination import check_waivers
            from foldspec.judging.workers import Workers
            from foldspec.suites.catalogue import is_catalogue
            from foldspec.suites.storage import read_suite

            self.folder, self.is_catalogue, self._memory = path, is_catalogue(path), Memory.parse(memory)
            self._workers = opening.enter_context(Workers(self._launcher, self._memory))
            self._device = device and Scope.parse(device=device).device
            self._exercise, self._reveal, self._hints = exercise, reveal, hints
            self._waived = [waive] if isinstance(waive, str) else list(waive)
            self.jobs = self._memory.jobs(jobs, 0)
            self._turns = Turns(self.jobs, alone=retry_alone)
            self._markers = OpenSuites(path, self._memory.for_suites, self._marker_for)
            self._only: Marker | None = None
            if self.is_catalogue:
                check_waivers(self._waived, None)
                if exercise:
                    raise FoldspecError(f"{path} holds several suites, and one exercise's file cannot serve them all")
            else:
                only = read_suite(path)
                check_waivers(self._waived, [only.spec])
                if exercise:
                    require_the_suites(only, exercise)
                self._only = self._marker_for(only)
            self._open = opening.pop_all()

    @property
    def suite(self) -> "Suite":
        return self.suite_of(None)

    def suite_of(self, exercise: str | None) -> "Suite":
        return self._living(exercise).suite

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._open.close()

    def run(self, solution: Solution, *, reply: bool = False, exercise: str | None = None) -> "Report":
        """The public cases, each of which is in the report's `examples`. With `reply`, the text is a model's."""
        submission = self._submission(solution, reply)
        return self._served(exercise, lambda marker: marker.run(_with_prompt(submission, marker)))

    def submit(self, solution: Solution, *, reply: bool = False, exercise: str | None = None) -> "Report":
        """All cases, and a score, as from `grade`."""
        submission = self._submission(solution, reply)
        return self._served(exercise, lambda marker: marker.grade(_with_prompt(submission, marker)))

    def _submission(self, solution: Solution, reply: bool) -> Submission:
        if isinstance(solution, Submission):
            return solution
        if isinstance(solution, str):
            given = from_source("solution.py", solution)
            if "\n" not in solution and solution.endswith(CODE_SUFFIXES):
                return replace(
                    given, unreadable="This is the name of a file, and not code. Give a file as a pathlib.Path."
                )
            return replace(given, form="reply") if reply else given
        if not isinstance(solution, os.PathLike):
            raise FoldspecError(f"a solution is source text or a pathlib.Path, not {type(solution).__name__}")
        if (submission := read_submission(Path(solution))).missing:
            raise FoldspecError(submission.unreadable)
        return submission

    def _served(self, exercise: str | None, work: "Callable[[Marker], Report]") -> "Report":
        for _ in range(_MOST_REVIVALS):
            marker = self._living(exercise)
            try:
                return work(marker)
            except (FoldspecError, RuntimeError, OSError):
                if not marker.launcher.has_died:
                    raise
        return work(self._living(exercise))

    def _living(self, exercise: str | None) -> "Marker":
        from foldspec.judging.workers import Workers

        with self._lock:
            if self._is_closed:
                raise FoldspecError("this Grader is closed")
            if self._launcher.has_died:
                self._open.close()
                self._launcher = self._open.enter_context(Launcher(self._policy))
                self._workers = self._open.enter_context(Workers(self._launcher, self._memory))
                self._only = self._only and self._marker_for(self._only.suite)
                self._markers.clear()
            if self._only and exercise not in (None, self._only.suite.spec.name):
                raise FoldspecError(
                    f"{self.folder} is the suite of {self._only.suite.spec.name}, and not of {exercise}"
                )
            return self._only or self._markers.get(exercise)

    def _marker_for(self, suite: "Suite") -> "Marker":
        """It also leaves no more jobs than the suite's largest case has room for."""
        from foldspec.definition.cost import cost
        from foldspec.definition.memory import Memory
        from foldspec.grading.advice import Adviser
        from foldspec.grading.marking import Marker

        suite = suite.on(self._device) if self._device else suite
        exercise = self._exercise or (suite.spec.name if suite.is_built_in else None)
        largest = max(cost(trial.case) for trial in suite.trials)
        reference = min(largest, self._memory.for_references) if self._diagnosis and exercise else 0
        left = Memory(self._memory.total - self._memory.for_suites * self.is_catalogue)
        self.jobs = left.jobs(self.jobs, largest, reference=reference)
        self._turns.at_most(self.jobs)
        adviser = Adviser(self._workers, suite, exercise) if self._diagnosis else None
        return Marker(self._launcher, suite, self._waived, self._reveal, adviser, self._hints, self._turns)


def _with_prompt(submission: Submission, marker: "Marker") -> Submission:
    """A reply may go on from the exercise's prompt."""
    from foldspec.reporting.starter import preamble

    return replace(submission, prompt=preamble(marker.suite.spec)) if submission.form == "reply" else submission
