"""Putting trials to one solution, and keeping the record."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.definition.spec import Spec
from foldspec.judging.comparison import Violation, violations
from foldspec.judging.pace import Pace
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Outcome, Request, Session
from foldspec.support.errors import FoldspecError

# The elements bound the time by which a slow solution can overrun before its pace is learnt.
_BATCH_CALLS, _BATCH_ELEMENTS = 64, 200_000


@dataclass
class Count:
    total: int = 0
    ran: int = 0
    passed: int = 0


@dataclass(frozen=True, eq=False)
class Attempt:
    """A trial, what came of it, and what is wrong with that."""

    trial: Trial
    outcome: Outcome
    violations: list[Violation]

    def violation_of(self, *clauses: str) -> Violation | None:
        return next((found for found in self.violations if found.clause in clauses), None)


class Examination:
    """When it `is_for_a_score`, a failure that lies only in the manner of calling does not spare the large cases.

    Those get the time of so many `large_stages` at once.
    """

    def __init__(
        self,
        spec: Spec,
        session: Session,
        waived: Collection[str] = (),
        *,
        is_for_a_score: bool = False,
        large_stages: int = 1,
    ) -> None:
        self.spec, self.session, self.waived, self._is_for_a_score = spec, session, waived, is_for_a_score
        self.pace = Pace(session.cpu_seconds, large_stages)
        self.attempts: list[Attempt] = []
        self.counts: dict[str, Count] = {}
        self.coverage: Counter[str] = Counter()
        self.sizes_judged: set[tuple[int, ...]] = set()
        # Only where an earlier call had inputs as large can a stale cache be to blame.
        self.failed_at_known_sizes: set[Attempt] = set()
        self._input_sizes: set[tuple[int, ...]] = set()
        self.failed = self.may_compile = False
        self.is_cut_short = self._is_settled = False
        self._last: Trial | None = None

    def attempt(self, trial: Trial) -> Attempt:
        """One call, judged but not recorded."""
        return self.judged(trial, self.session.call(trial.request))

    def probe(self, case: Case) -> Outcome | None:
        """One call for which there is no answer. None if it does not fit the solution's time or memory."""
        if self.is_cut_short or self.pace.shortage(case):
            return None
        request = Request(case)
        outcome = self.session.call(request)
        return None if self.pace.learn(case, outcome, self.limit(request)) else outcome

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
            if self.is_cut_short or (self._is_settled and not batch[0].is_small):
                continue
            fitting = [trial for trial in batch if self._fits(trial, self.pace.shortage(trial.case))]
            outcomes = self.session.calls([trial.request for trial in fitting]) if fitting else ()
            attempts = [
                self.record(kind, self.judged(trial, outcome), keep_pass=keep_passes)
                for outcome, trial in zip(outcomes, fitting, strict=False)
                if self._fits(trial, self.pace.learn(trial.case, outcome, self.limit(trial.request)))
            ]
            if watch:
                for attempt in attempts:
                    watch(attempt)

    def record(self, kind: str, attempt: Attempt, *, keep_pass: bool = True) -> Attempt:
        trial, count = attempt.trial, self.counts.setdefault(kind, Count())
        count.ran += 1
        count.passed += not attempt.violations
        count.total = max(count.total, count.ran)
        self.coverage.update(trial.clauses)
        if general.STATELESS not in trial.clauses and trial.follows_its_twin(self._last):
            self.coverage[general.STATELESS] += 1
        inputs = trial.case.tensor_sizes[: len(self.spec.signature.inputs)]
        if attempt.violations and inputs in self._input_sizes:
            self.failed_at_known_sizes.add(attempt)
        self._input_sizes.add(inputs)
        self.sizes_judged.add(tuple(trial.case.sizes.values()))
        self._last = trial if trial.is_small else None
        self.may_compile |= attempt.outcome.compiled is not None
        self.failed |= bool(attempt.violations)
        self._is_settled |= bool(attempt.violations) and (not self._is_for_a_score or _is_of_substance(attempt))
        self.is_cut_short |= attempt.outcome.ended_the_process
        if attempt.violations or (keep_pass and trial.is_small):
            self.attempts.append(attempt)
        return attempt

    def limit(self, request: Request) -> float:
        return request.slowness * self.session.cpu_seconds

    def _fits(self, trial: Trial, shortage: str | None) -> bool:
        if shortage:
            self.pace.unfit[shortage].append(trial.case)
        return not shortage

    def unjudged(self, blamed: Collection[str]) -> list[str]:
        """The clauses that the failures hide."""
        broken = {violation.clause for attempt in self.attempts for violation in attempt.violations}
        return [
            clause.id
            for clause in self.spec.clauses
            if clause.id not in (*blamed, *self.waived)
            and ({clause.id, clause.within, *self.spec.causes(clause.id)} & broken or self._lacks_results(clause.id))
        ]

    def _lacks_results(self, clause: str) -> bool:
        """Whether no call that bears on the clause gave results that could be judged."""
        if not self.failed or clause == general.INTERFACE:
            return False
        whole = (each.trial for each in self.attempts if not each.violation_of(general.RETURNS, general.OUTPUTS))
        return self.is_cut_short or not any(clause in trial.clauses or clause == general.STATELESS for trial in whole)


def _is_of_substance(attempt: Attempt) -> bool:
    """Whether a failure cannot be owed to the manner of the call alone."""
    case, trial = attempt.trial.case, attempt.trial
    slight = (general.UNTOUCHED, general.FLOAT64, general.STATELESS)
    is_plain = not (case.manner or case.left_out or trial.expected.needs_float64)
    return (
        (is_plain or not trial.is_small)
        and not case.strided_inputs
        and any(x.clause not in slight for x in attempt.violations)
    )


def _batches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    """Small trials are sent ahead, so that the solution need not wait for its judge."""
    batch: list[Trial] = []
    elements = 0
    for trial in trials:
        if batch and not trial.is_small:
            yield batch
            batch, elements = [], 0
        batch.append(trial)
        elements += trial.case.elements
        if not trial.is_small or len(batch) == _BATCH_CALLS or elements >= _BATCH_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def check_waivers(waived: Iterable[str], specs: Iterable[Spec]) -> None:
    waivable = sorted({clause.id for spec in specs for clause in spec.clauses if clause.waivable})
    if strays := set(waived) - set(waivable):
        raise FoldspecError(f"{min(strays)} cannot be waived; only {' and '.join(waivable) or 'no clause'} can")


def waivers_for(spec: Spec, waived: Iterable[str]) -> list[str]:
    return [clause for clause in waived if clause in spec.clause and spec.clause[clause].waivable]
