"""One submission through one suite. `grade` and both exports get their verdicts here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from foldspec.judging.causes import root_causes
from foldspec.judging.compiled import run_compiled
from foldspec.judging.evidence import failure_of
from foldspec.judging.examination import Examination, unloaded, waivers_for
from foldspec.parallel import Turns
from foldspec.report import Count, Failure, Report
from foldspec.runner.launcher import Launcher
from foldspec.runner.session import Loaded, ProcessSession
from foldspec.submission import Submission
from foldspec.suites.storage import Suite


@dataclass(frozen=True)
class Grader:
    """`reveal` puts private cases into reports, for the suite's author. `advise` adds a diagnosis to a failure."""

    launcher: Launcher
    suite: Suite
    waived: Collection[str] = ()
    reveal: bool = False
    advise: Callable[[Report, Examination], None] | None = None
    turns: Turns = field(default_factory=Turns)

    def grade(self, submission: Submission) -> Report:
        report = self.turns.with_second_try(partial(self._try, submission.without_its_place()))
        report.notes += self.suite.notes
        return report

    def _try(self, submission: Submission) -> tuple[Report, bool]:
        with ProcessSession(self.launcher, submission, [self.suite.spec.signature]) as session:
            loaded = session.load()
            report = self._judge(submission.name, session, loaded)
            report.notes[:0] = loaded.notes
            is_in_doubt = session.was_stopped and not report.passed
        return report, is_in_doubt

    def _judge(self, name: str, session: ProcessSession, loaded: Loaded) -> Report:
        spec = self.suite.spec
        public = [trial for trial in self.suite.trials if not trial.private]
        private = [trial for trial in self.suite.trials if trial.private]
        if problem := loaded.problem or loaded.defined[spec.name]:
            report = unloaded(name, spec.name, problem)
            report.cases = {"public": Count(len(public)), "private": Count(len(private))}
            return report
        examination = Examination(spec, session, waivers_for(spec, self.waived))
        # Public cases come first: once a process has seen a private one, nothing that it says is passed on.
        examination.run("public", public)
        examination.run("private", private)
        notes = run_compiled(examination, private)
        report = examination.report(name, self._failures(examination))
        report.notes += notes
        if self.advise and report.verdict == "fail" and "compiled" not in report.cases:
            self.advise(report, examination)
        return report

    def _failures(self, examination: Examination) -> list[Failure]:
        attempts = examination.attempts
        findings = root_causes(examination, [attempt for attempt in attempts if not attempt.trial.private])
        if any(attempt.violations and attempt.trial.private for attempt in attempts):
            shown = {finding.clause for finding in findings}
            findings += [finding for finding in root_causes(examination, attempts) if finding.clause not in shown]
        order = list(examination.spec.clause)
        findings.sort(key=lambda finding: order.index(finding.clause))
        return [failure_of(finding, reveal=self.reveal) for finding in findings]
