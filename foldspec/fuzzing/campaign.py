"""One solution through one run of `fuzz`: search, then explain."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from foldspec.cases.own_sizes import check_sizes
from foldspec.diagnosing.diagnosis import diagnose
from foldspec.errors import FoldspecError
from foldspec.fuzzing.plan import Plan
from foldspec.fuzzing.saved import SavedFailures
from foldspec.fuzzing.search import Search
from foldspec.fuzzing.shrinking import shrink_all
from foldspec.generators.generator import Sizes
from foldspec.judging.causes import root_causes
from foldspec.judging.compiled import run_compiled
from foldspec.judging.evidence import failure_of
from foldspec.judging.examination import Examination, waivers_for
from foldspec.parallel import Turns
from foldspec.report import Report
from foldspec.runner.protocol import Session
from foldspec.spec.exercise import Spec


@dataclass(frozen=True)
class Campaign:
    """`seconds` is how long to search in all, if that is longer than a default run. `retry` is off when replaying."""

    plan: Plan
    seconds: float = 0
    exhaustive: bool = False
    waived: Collection[str] = ()
    sizes: Sizes = field(default_factory=dict)
    retry: bool = True
    turns: Turns = field(default_factory=Turns)

    def check(self, name: str, spec: Spec, session: Session, saved: SavedFailures | None) -> Report:
        sizes = check_sizes(spec.name, self.sizes) if self.sizes else {}
        examination = Examination(spec, session, waivers_for(spec, self.waived))
        deadline, search = time.monotonic() + self.seconds, Search(self.plan, examination)
        if saved and self.retry:
            examination.run("earlier failures", self.plan.answers.trials(saved.cases()))
            # A pass must not depend on what was saved, or its seed would not replay it.
            if examination.sizes_judged and not examination.failed:
                session.restart()
        search.standard()
        if not examination.failed:
            search.aimed()
        search.notes += run_compiled(examination, self.plan.first(spec.name))
        if sizes and not examination.failed:
            search.at_own_sizes(sizes)
        if self.exhaustive and not examination.failed:
            search.exhaustive()
        if self.seconds:
            search.until(deadline)

        if examination.failed:
            report = self._explain(name, examination, saved)
            if broken := search.properties.broken:
                report.observations.append(f"These invariants do not hold: {'; '.join(broken)}.")
        else:
            report = examination.report(name, [])
            report.never_ran = session.trace.never_ran() if session.trace else []
            report.notes += [*search.properties.summary(), *search.notes]
        if strays := self.sizes.keys() - sizes.keys():
            report.notes.append(f"This exercise has no axis {' or '.join(sorted(strays))}, so that size was not used.")
        report.seed = self.plan.seed
        return report

    def _explain(self, name: str, examination: Examination, saved: SavedFailures | None) -> Report:
        answers = self.plan.answers
        findings = shrink_all(answers, examination, root_causes(examination, examination.attempts))
        failures = [failure_of(finding) for finding in findings]
        report = examination.report(name, failures)
        diagnose(answers, report, examination, [finding.attempt for finding in findings])
        try:
            for finding, failure in zip(findings, failures, strict=True):
                if saved:
                    saved.save(finding, failure, examination.waived)
        except FoldspecError as error:
            report.notes.append(f"The failure was not saved: {error}.")
        return report
