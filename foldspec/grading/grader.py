"""One submission through one suite. `grade` and both exports get their verdicts here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from foldspec.judging.causes import root_causes
from foldspec.judging.evidence import failure_of
from foldspec.judging.examination import Examination, unloaded, waivers_for
from foldspec.report import Count, Failure, Report
from foldspec.runner.launcher import Launcher
from foldspec.runner.session import ProcessSession
from foldspec.submission import Submission
from foldspec.suites.storage import Suite


@dataclass(frozen=True)
class Grader:
    """`reveal` puts private cases into reports, for the suite's author. `advise` adds a diagnosis to a failure.

    `memory_for_large` is a lower limit of memory than the launcher's, for the large cases.
    """

    launcher: Launcher
    suite: Suite
    waived: Collection[str] = ()
    reveal: bool = False
    advise: Callable[[Report, Examination], None] | None = None
    memory_for_large: int | None = None

    def grade(self, submission: Submission) -> Report:
        report = self._judge(submission)
        report.notes += self.suite.notes
        return report

    def _judge(self, submission: Submission) -> Report:
        spec = self.suite.spec
        public = [trial for trial in self.suite.trials if not trial.private]
        private = [trial for trial in self.suite.trials if trial.private]
        with ProcessSession(self.launcher, submission, [spec.signature]) as session:
            loaded = session.load()
            if problem := loaded.problem or loaded.defined[spec.name]:
                report = unloaded(submission.name, spec.name, problem)
                report.cases = {"public": Count(len(public)), "private": Count(len(private))}
                return report
            examination = Examination(spec, session, waivers_for(spec, self.waived))
            # Public cases come first: once a process has seen a private one, nothing that it says is passed on.
            examination.run("public", public)
            examination.run("private", [trial for trial in private if trial.is_small])
            if self.memory_for_large and not examination.failed:
                session.more_memory = self.memory_for_large - self.launcher.policy.memory_bytes
                session.restart()
            examination.run("private", [trial for trial in private if not trial.is_small])
            report = examination.report(submission.name, self._failures(examination))
            if self.advise and report.verdict == "fail":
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
