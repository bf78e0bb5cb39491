"""One solution through one run of `fuzz`: search, then explain."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from foldspec.diagnosing.diagnosis import diagnose
from foldspec.errors import FoldspecError
from foldspec.fuzzing.plan import Plan
from foldspec.fuzzing.properties import broken_properties
from foldspec.fuzzing.saved import SavedFailures
from foldspec.fuzzing.shrinking import shrink_all
from foldspec.judging.causes import root_causes
from foldspec.judging.evidence import failure_of
from foldspec.judging.examination import Examination, waivers_for
from foldspec.report import Report
from foldspec.runner.launcher import Launcher
from foldspec.runner.protocol import Session
from foldspec.spec.exercise import Spec
from foldspec.trials import trials_of


@dataclass(frozen=True)
class Campaign:
    """`seconds` is how long to search in all, if that is longer than a default run. `retry` is off when replaying."""

    launcher: Launcher
    plan: Plan
    seconds: float = 0
    exhaustive: bool = False
    waived: Collection[str] = ()
    retry: bool = True

    def check(self, name: str, spec: Spec, session: Session, saved: SavedFailures | None) -> Report:
        examination = Examination(spec, session, waivers_for(spec, self.waived))
        deadline = time.monotonic() + self.seconds
        if saved and self.retry:
            examination.run("earlier failures", trials_of(saved.cases()))
            # A pass must not depend on what was saved, or its seed would not replay it.
            if examination.attempts and not examination.failed:
                session.restart()
        examination.run("boundary", self.plan.boundary(spec.name))
        broken = broken_properties(examination)
        notes = self._search_further(examination, deadline)
        report = self._explain(name, examination, saved) if examination.failed else examination.report(name, [])
        if broken and examination.failed:
            report.observations += [f"These invariants do not hold: {'; '.join(broken)}."]
        elif not examination.failed and not broken and (held := len(spec.invariants) + len(spec.relations)):
            notes.append(f"All {held} invariants held.")
        report.notes, report.seed = notes + report.notes, self.plan.seed
        return report

    def _search_further(self, examination: Examination, deadline: float) -> list[str]:
        exercise, notes = examination.spec.name, []
        if not examination.failed:
            examination.run("random", self.plan.random(exercise))
        if self.exhaustive and not examination.failed:
            statement, trials = self.plan.exhaustive(exercise)
            examination.session.restart()
            examination.run("exhaustive", trials, keep_passes=False)
            notes += [] if examination.failed else [f"Enumerated {statement}."]
        for batch in count(1):
            if examination.failed or time.monotonic() >= deadline:
                break
            # A process's CPU time is limited, and a search's is not.
            examination.session.restart()
            examination.run("random", self.plan.later_batch(exercise, batch), keep_passes=False)
        return notes

    def _explain(self, name: str, examination: Examination, saved: SavedFailures | None) -> Report:
        attempts = examination.attempts
        findings = shrink_all(examination, root_causes(examination, attempts))
        failures = [failure_of(finding) for finding in findings]
        report = examination.report(name, failures)
        diagnose(self.launcher, report, attempts, [finding.attempt.trial.case for finding in findings])
        try:
            for finding, failure in zip(findings, failures, strict=True):
                if saved:
                    saved.save(finding, failure)
        except FoldspecError as error:
            report.notes.append(f"The failure was not saved: {error}.")
        return report
