"""One submission through one suite. `grade`, `Grader` and both exports get their verdicts here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from foldspec.definition.mistake import Explanation
from foldspec.judging.causes import Cause, root_causes
from foldspec.judging.compiled import run_compiled
from foldspec.judging.examination import Count, Examination, waivers_for
from foldspec.judging.scoring import points_of, score_of
from foldspec.reporting.assembling import example_of, explain, report_of, unloaded
from foldspec.reporting.evidence import failure_of
from foldspec.reporting.report import Report
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.session import Loaded, ProcessSession
from foldspec.runner.submission import Submission
from foldspec.suites.storage import Suite
from foldspec.support.turns import Turn, Turns

Judge = Callable[[str, ProcessSession, Loaded], Report]


@dataclass(frozen=True)
class Marker:
    """`reveal` puts private cases into reports, for the suite's author. `advise` explains a failure."""

    launcher: Launcher
    suite: Suite
    waived: Collection[str] = ()
    reveal: bool = False
    advise: Callable[[Examination, list[str]], Explanation] | None = None
    hints: int = 1
    turns: Turns = field(default_factory=Turns)

    def grade(self, submission: Submission) -> Report:
        report = self._agreed(submission) if submission.rivals else self._scored(submission)
        report.student, report.notes = submission.student, [*submission.notes, *report.notes, *self.suite.notes]
        return report

    def run(self, submission: Submission) -> Report:
        """On the public cases alone."""
        return self._marked(submission, self._on_public_cases)

    def _scored(self, submission: Submission) -> Report:
        report = self._marked(submission, self._on_all_cases)
        report.score = report.score or 0.0
        return report

    def _agreed(self, submission: Submission) -> Report:
        """Which file is meant does not matter if all would get the same mark."""
        reports = [self._scored(each) for each in submission.rivals]
        marks = ", ".join(f"{each.candidate} would score {each.score:.0%}" for each in reports)
        if len({(each.verdict, each.score) for each in reports}) == 1:
            reports[0].notes.insert(0, f"Several files could be the one that is meant, and all get this mark: {marks}.")
            return reports[0]
        report = self._marked(submission, self._on_all_cases)
        report.score, report.notes = None, [*report.notes, f"This is no mark yet: {marks}."]
        return report

    def _marked(self, submission: Submission, judge: Judge) -> Report:
        report = self.turns.with_second_try(partial(self._try, submission.without_its_place(), judge))
        report.suite_sha256 = self.suite.manifest["sha256"]
        return report

    def _try(self, submission: Submission, judge: Judge, turn: Turn) -> tuple[Report, bool]:
        spec = self.suite.spec
        with ProcessSession(self.launcher, submission, [spec.signature], turn=turn) as session:
            loaded = session.load()
            if problem := loaded.problem or loaded.defined[spec.name]:
                report, private = (
                    unloaded(submission.name, spec.name, problem),
                    sum(x.private for x in self.suite.trials),
                )
                report.cases = {"public": Count(len(self.suite.trials) - private), "private": Count(private)}
            else:
                report = judge(submission.name, session, loaded)
            report.notes[:0] = loaded.notes
            is_in_doubt = session.was_stopped and not report.passed
        return report, is_in_doubt

    def _examined(self, session: ProcessSession) -> Examination:
        """Public cases come first: once a process has seen a private one, nothing that it says is passed on."""
        spec = self.suite.spec
        examination = Examination(spec, session, waivers_for(spec, self.waived), is_for_a_score=True)
        examination.run("public", [trial for trial in self.suite.trials if not trial.private])
        return examination

    def _on_public_cases(self, name: str, session: ProcessSession, loaded: Loaded) -> Report:
        examination = self._examined(session)
        report = report_of(examination, name, [failure_of(examination.spec, each) for each in _causes(examination)])
        report.examples, report.coverage = [example_of(each) for each in examination.attempts], {}
        if report.examples:
            report.examples[0].printed = loaded.printed + report.examples[0].printed
        return report

    def _on_all_cases(self, name: str, session: ProcessSession, loaded: Loaded) -> Report:
        examination, private = self._examined(session), [trial for trial in self.suite.trials if trial.private]
        examination.run("private", private)
        notes, causes = run_compiled(examination, private), _causes(examination)
        failures = [failure_of(examination.spec, each, reveal=self.reveal) for each in causes]
        report = report_of(examination, name, failures)
        points = points_of(examination, blamed := [cause.clause for cause in causes])
        report.score, report.points = score_of(points, report.passed), {key: [*each] for key, each in points.items()}
        report.notes += notes
        if self.advise and report.verdict == "fail" and "compiled" not in report.cases:
            explain(report, self.advise(examination, blamed), self.hints)
        return report


def _causes(examination: Examination) -> list[Cause]:
    """Each is shown on a public case if one shows it."""
    attempts = examination.attempts
    causes = root_causes(examination, [attempt for attempt in attempts if not attempt.trial.private])
    if any(attempt.violations and attempt.trial.private for attempt in attempts):
        shown = {cause.clause for cause in causes}
        causes += [cause for cause in root_causes(examination, attempts) if cause.clause not in shown]
    order = list(examination.spec.clause)
    return sorted(causes, key=lambda cause: order.index(cause.clause))
