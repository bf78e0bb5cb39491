"""Putting trials to one solution, and keeping the record."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from foldspec.errors import FoldspecError
from foldspec.judging.comparison import Violation, violations
from foldspec.judging.trial import Trial
from foldspec.report import Count, Failure, Report
from foldspec.runner.protocol import Kind, Outcome, Problem, Session
from foldspec.spec import general
from foldspec.spec.exercise import Spec


@dataclass(frozen=True, eq=False)
class Attempt:
    trial: Trial
    outcome: Outcome
    violations: list[Violation]

    def violation_of(self, *clauses: str) -> Violation | None:
        return next((found for found in self.violations if found.clause in clauses), None)


class Examination:
    def __init__(self, spec: Spec, session: Session, waived: Collection[str] = ()) -> None:
        self.spec, self.session, self.waived = spec, session, waived
        self.attempts: list[Attempt] = []
        self.counts: dict[str, Count] = {}
        self.coverage: Counter[str] = Counter()
        self.failed = False
        self._cut_short = False
        self._last: Trial | None = None

    def attempt(self, trial: Trial) -> Attempt:
        """One call, judged but not recorded."""
        outcome = self.session.call(trial.request)
        found = [each for each in violations(trial, outcome) if each.clause not in self.waived]
        return Attempt(trial, outcome, found)

    def admits(self, trial: Trial) -> bool:
        return not any(trial.presumes(clause) for clause in self.waived)

    def run(self, kind: str, trials: Iterable[Trial], *, keep_passes: bool = True) -> None:
        """Nothing runs after a crash or a hang, and nothing large after a failure: the verdict is settled."""
        count = self.counts.setdefault(kind, Count())
        for trial in filter(self.admits, trials):
            count.total += 1
            if self._cut_short or (self.failed and not trial.is_small):
                continue
            attempt = self.attempt(trial)
            count.ran += 1
            count.passed += not attempt.violations
            self.coverage.update(trial.clauses)
            self.coverage[general.STATELESS] += trial.follows_its_twin(self._last)
            self._last = trial
            self.failed |= bool(attempt.violations)
            self._cut_short |= attempt.outcome.ended_the_process
            if attempt.violations or (keep_passes and trial.is_small):
                self.attempts.append(attempt)

    def report(self, candidate: str, failures: list[Failure]) -> Report:
        if self.failed != bool(failures):
            raise FoldspecError(f"{candidate} failed a case, but no clause was blamed; this is a fault in foldspec")
        timed_out = any(attempt.outcome.had(Kind.TIMED_OUT) for attempt in self.attempts)
        named = {failure.clause for failure in failures}
        broken = {violation.clause for attempt in self.attempts for violation in attempt.violations}
        judged = [clause for clause in self.spec.clauses if clause.id not in self.waived]
        unjudged = [
            clause.id
            for clause in judged
            if clause.id not in named
            and ({clause.id, clause.within, *self.spec.causes(clause.id)} & broken or self._lacks_results(clause.id))
        ]
        return Report(
            candidate,
            self.spec.name,
            "timeout" if timed_out else "fail" if failures else "pass",
            failures,
            cases={kind: count for kind, count in self.counts.items() if count.total},
            coverage={clause.id: self.coverage[clause.id] for clause in judged},
            unjudged=unjudged,
            waived=[clause for clause in self.spec.clause if clause in self.waived],
        )

    def _lacks_results(self, clause: str) -> bool:
        """Whether no call that bears on the clause gave results that could be judged."""
        if not self.failed or clause == general.INTERFACE:
            return False
        whole = (each.trial for each in self.attempts if not each.violation_of(general.RETURNS, general.OUTPUTS))
        return self._cut_short or not any(clause in trial.clauses or clause == general.STATELESS for trial in whole)


def unloaded(candidate: str, exercise: str | None, problem: Problem) -> Report:
    """The report on a candidate that could not be called at all."""
    failure = Failure(general.INTERFACE, problem.message, general.INTERFACE_RULE, traceback=problem.traceback)
    return Report(candidate, exercise, "timeout" if problem.kind is Kind.TIMED_OUT else "invalid", [failure])


def check_waivers(waived: Iterable[str], specs: Iterable[Spec]) -> None:
    waivable = sorted({clause.id for spec in specs for clause in spec.clauses if clause.waivable})
    for clause in set(waived) - set(waivable):
        raise FoldspecError(f"{clause} cannot be waived; only {' and '.join(waivable)} can")


def waivers_for(spec: Spec, waived: Iterable[str]) -> list[str]:
    return [clause for clause in waived if clause in spec.clause and spec.clause[clause].waivable]
