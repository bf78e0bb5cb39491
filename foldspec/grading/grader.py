"""A suite that stays open, for a site, a training loop or one run of `grade`."""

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

Solution = str | os.PathLike[str] | Submission

_MOST_REVIVALS = 3


class Grader:
    """Confined, and safe to share between threads, of which `jobs` are served at once, as far as `memory` allows.

    A str is always source text, and never a path, since a student could name the file of a right solution. Nothing
    in `hidden` can be read by a solution. With `retry_alone`, one that timed out is tried again while all else waits.
    With the `exercise` that the suite was made of, diagnosis also finds the conditions of a failure.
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
    ) -> None:
        protection.require(sandbox)
        path = Path(suite)
        secrets = tuple(str(Path(each).resolve()) for each in (path.parent if path.is_file() else path, *hidden))
        secrets += files_of_exercise(exercise)
        self._policy = Policy(bool(sandbox), torch_only=True, hidden=secrets, cpu_seconds=cpu_limit)
        self._lock = threading.Lock()
        self._diagnosis, self._is_closed, self._open = diagnosis, False, ExitStack()
        with self._open as opening:
            launcher = opening.enter_context(Launcher(self._policy))
            # Imported here, while the fork server imports torch on another core.
            from foldspec.definition.cost import cost
            from foldspec.definition.memory import Memory
            from foldspec.grading.advice import require_the_suites
            from foldspec.grading.marking import Marker
            from foldspec.judging.examination import check_waivers
            from foldspec.suites.storage import read_suite

            self.suite, waived = read_suite(path), [waive] if isinstance(waive, str) else list(waive)
            check_waivers(waived, [self.suite.spec])
            self._memory, largest = Memory.parse(memory), max(cost(trial.case) for trial in self.suite.trials)
            if exercise:
                require_the_suites(self.suite, exercise)
            self._exercise = exercise or (self.suite.spec.name if self.suite.is_built_in else None)
            reference = min(largest, self._memory.for_references) if diagnosis and self._exercise else 0
            self.jobs = self._memory.jobs(jobs, largest, reference=reference)
            turns = Turns(self.jobs, alone=retry_alone)
            self._marker = self._with(Marker(launcher, self.suite, waived, reveal, None, hints, turns))
            self._open = opening.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._open.close()

    def run(self, solution: Solution, *, reply: bool = False) -> "Report":
        """The public cases, each of which is in the report's `examples`. With `reply`, the text is a model's."""
        submission = self._submission(solution, reply)
        return self._served(lambda marker: marker.run(submission))

    def submit(self, solution: Solution, *, reply: bool = False) -> "Report":
        """All cases, and a score, as from `grade`."""
        submission = self._submission(solution, reply)
        return self._served(lambda marker: marker.grade(submission))

    def _submission(self, solution: Solution, reply: bool) -> Submission:
        from foldspec.reporting.starter import preamble

        if isinstance(solution, Submission):
            return solution
        if isinstance(solution, str):
            given = from_source("solution.py", solution)
            if "\n" not in solution and solution.endswith(CODE_SUFFIXES):
                return replace(
                    given, unreadable="This is the name of a file, and not code. Give a file as a pathlib.Path."
                )
            return replace(given, form="reply", prompt=preamble(self.suite.spec)) if reply else given
        if not isinstance(solution, os.PathLike):
            raise FoldspecError(f"a solution is source text or a pathlib.Path, not {type(solution).__name__}")
        if (submission := read_submission(Path(solution))).missing:
            raise FoldspecError(submission.unreadable)
        return submission

    def _served(self, work: "Callable[[Marker], Report]") -> "Report":
        for _ in range(_MOST_REVIVALS):
            marker = self._living()
            try:
                return work(marker)
            except (FoldspecError, RuntimeError, OSError):
                if not marker.launcher.has_died:
                    raise
        return work(self._living())

    def _living(self) -> "Marker":
        with self._lock:
            if self._is_closed:
                raise FoldspecError("this Grader is closed")
            if self._marker.launcher.has_died:
                self._open.close()
                launcher = self._open.enter_context(Launcher(self._policy))
                self._marker = self._with(replace(self._marker, launcher=launcher))
            return self._marker

    def _with(self, marker: "Marker") -> "Marker":
        """With an adviser on its launcher, if there is to be one."""
        from foldspec.grading.advice import Adviser
        from foldspec.judging.workers import Workers

        workers = self._open.enter_context(Workers(marker.launcher, self._memory))
        return replace(marker, advise=Adviser(workers, self.suite, self._exercise)) if self._diagnosis else marker
