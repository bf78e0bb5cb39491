"""Putting trials to one solution, and keeping the record."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

from foldspec.errors import FoldspecError
from foldspec.formatting import counted
from foldspec.judging.comparison import Violation, violations
from foldspec.judging.pace import Pace
from foldspec.judging.trial import Trial
from foldspec.report import Count, Failure, Report
from foldspec.runner.protocol import Kind, Outcome, Problem, Request, Session
from foldspec.spec import general
from foldspec.spec.case import Case
from foldspec.spec.exercise import Spec
from foldspec.spec.signature import product_text, size_of

_BATCH = 12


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
        self.pace = Pace(session.cpu_seconds)
        self.attempts: list[Attempt] = []
        self.counts: dict[str, Count] = {}
        self.coverage: Counter[str] = Counter()
        self.sizes_judged: set[tuple[int, ...]] = set()
        self.failed = self.may_compile = False
        self._cut_short = False
        self._last: Trial | None = None

    def attempt(self, trial: Trial) -> Attempt:
        """One call, judged but not recorded."""
        return self.judged(trial, self.session.call(trial.request))

    def judged(self, trial: Trial, outcome: Outcome) -> Attempt:
        return Attempt(trial, outcome, [each for each in violations(trial, outcome) if each.clause not in self.waived])

    def admits(self, trial: Trial) -> bool:
        return not any(trial.presumes(clause) for clause in self.waived)

    def run(
        self,
        kind: str,
        trials: Iterable[Trial],
        *,
        keep_passes: bool = True,
        watch: Callable[[Attempt], None] | None = None,
    ) -> None:
        """Nothing runs after a crash or a hang, and nothing large after a failure: the verdict is settled.

        `watch` sees each attempt while no call is under way.
        """
        count = self.counts.setdefault(kind, Count())
        for batch in _batches(filter(self.admits, trials)):
            count.total += len(batch)
            if self._cut_short or (self.failed and not batch[0].is_small):
                continue
            fitting = [trial for trial in batch if self._fits(trial, self.pace.shortage(trial.case))]
            outcomes = self.session.calls([trial.request for trial in fitting]) if fitting else ()
            attempts = [
                self.record(kind, self.judged(trial, outcome), keep_pass=keep_passes)
                for outcome, trial in zip(outcomes, fitting, strict=False)
                if self._fits(trial, self.pace.learn(trial.case, outcome, self.limit(trial.request)))
            ]
            for attempt in attempts if watch else ():
                watch(attempt)  # type: ignore[misc]

    def record(self, kind: str, attempt: Attempt, *, keep_pass: bool = True) -> Attempt:
        trial, count = attempt.trial, self.counts.setdefault(kind, Count())
        count.ran += 1
        count.passed += not attempt.violations
        count.total = max(count.total, count.ran)
        self.coverage.update(trial.clauses)
        self.coverage[general.STATELESS] += general.STATELESS not in trial.clauses and trial.follows_its_twin(
            self._last
        )
        self.sizes_judged.add(tuple(trial.case.sizes.values()))
        self._last = trial if trial.is_small else None
        self.may_compile |= attempt.outcome.compiled is not None
        self.failed |= bool(attempt.violations)
        self._cut_short |= attempt.outcome.ended_the_process
        if attempt.violations or (keep_pass and trial.is_small):
            self.attempts.append(attempt)
        return attempt

    def may_go_on(self, case: Case) -> bool:
        return not self._cut_short and not self.pace.shortage(case)

    def limit(self, request: Request) -> float:
        return request.slowness * self.session.cpu_seconds

    def _fits(self, trial: Trial, shortage: str | None) -> bool:
        if shortage:
            self.pace.unfit[shortage].append(trial.case)
        return not shortage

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
            notes=[] if failures else list(self._unfit_notes()),
            largest={} if failures else self._largest(),
        )

    def _largest(self) -> dict[str, int]:
        signature = self.spec.signature
        judged = [dict(zip(signature.axes, sizes, strict=True)) for sizes in self.sizes_judged]
        products = dict.fromkeys([*((axis,) for axis in signature.axes), *dict(signature.nouns)] if judged else [])
        return {product_text(each): max(size_of(each, sizes) for sizes in judged) for each in products}

    def _unfit_notes(self) -> Iterator[str]:
        remedies = {"time": " A higher --cpu-limit gives them more.", "memory": ""}
        for shortage, cases in self.pace.unfit.items():
            if cases:
                smallest = min(cases, key=lambda case: case.elements).sizes_text
                yield (
                    f"{counted(len(cases), 'case')} did not fit its {shortage} and went unjudged, the smallest at "
                    f"{smallest}.{remedies[shortage]}"
                )

    def _lacks_results(self, clause: str) -> bool:
        """Whether no call that bears on the clause gave results that could be judged."""
        if not self.failed or clause == general.INTERFACE:
            return False
        whole = (each.trial for each in self.attempts if not each.violation_of(general.RETURNS, general.OUTPUTS))
        return self._cut_short or not any(clause in trial.clauses or clause == general.STATELESS for trial in whole)


def _batches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    """Small trials are sent ahead, so that the solution need not wait for its judge."""
    for is_small, run in groupby(trials, lambda trial: trial.is_small):
        while batch := list(islice(run, _BATCH if is_small else 1)):
            yield batch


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
