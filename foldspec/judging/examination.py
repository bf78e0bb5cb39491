"""Putting trials to one solution, and keeping the record."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.definition.precision import BFLOAT16
from foldspec.definition.signature import CUDA
from foldspec.definition.spec import Spec
from foldspec.judging.bias import Bias
from foldspec.judging.budget import TimeBudget
from foldspec.judging.comparison import Violation, violations
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Outcome, Request, Session
from foldspec.runner.sandbox.policy import LIFETIME
from foldspec.support.errors import FoldspecError

# The elements bound the time by which a slow solution can overrun its budget.
_BATCH_CALLS, _BATCH_ELEMENTS = 64, 200_000
_SHORTAGES = {Kind.TIMED_OUT: "time", Kind.OUT_OF_MEMORY: "memory", Kind.KILLED: "memory"}
# If torch is not to blame for so many failures on strides, it is not asked about the rest.
_KERNEL_CHECKS = 8
# A private case cannot be shrunk, and one alone may blame whatever else is odd about it, such as its large logits.
_LARGE_FAILURES = 4
# On a GPU, each call that has work for many blocks is made so often, to show a race.
_REPEATS = 3
# What a case can run short of, beside time and memory.
INTERPRETER = "interpreter"


@dataclass
class Count:
    total: int = 0
    ran: int = 0
    passed: int = 0


@dataclass(frozen=True, eq=False)
class Attempt:
    """A trial, what came of it, and what is wrong with that. `shortage` is what a case that is not tiny ran out of."""

    trial: Trial
    outcome: Outcome
    violations: list[Violation]
    shortage: str | None = None

    def violation_of(self, *clauses: str) -> Violation | None:
        return next((found for found in self.violations if found.clause in clauses), None)


class Examination:
    """When it `is_for_a_score`, a failure that may lie only in how it is called does not spare the large cases.

    `unfit` holds the standard cases that did not fit the solution's time or memory, by which, and `unfit_extras` the
    others. `skipped` says that large cases were spared, and `has_sizes` that some case was not tiny.
    """

    def __init__(
        self, spec: Spec, session: Session, waived: Collection[str] = (), *, is_for_a_score: bool = False
    ) -> None:
        self.spec, self.session, self.waived, self._is_for_a_score = spec, session, waived, is_for_a_score
        self.attempts: list[Attempt] = []
        self.counts: dict[str, Count] = {}
        self.coverage: Counter[str] = Counter()
        self.sizes_judged: set[tuple[int, ...]] = set()
        self.unfit: dict[str, list[Case]] = {}
        self.unfit_extras: dict[str, list[Case]] = {}
        # Only where an earlier call had inputs as large can a stale cache be to blame.
        self._failed_at_known_sizes: set[Attempt] = set()
        self._input_sizes: set[tuple[int, ...]] = set()
        self.failed = self.may_compile = self.met_a_kernel_fault = self.met_a_stalled_sum = False
        self.is_cut_short = self._is_settled = self.skipped = self.has_sizes = False
        self.is_interpreted, self.is_on_a_gpu = False, spec.signature.device == CUDA
        self._last: Trial | None = None
        self._bias = Bias()
        self._kernel_checks, self._restarted_at = _KERNEL_CHECKS, 0.0
        self.renew_time()

    @property
    def is_incomplete(self) -> bool:
        return bool(self.unfit) and general.REAL_SIZES not in self.waived

    def renew_time(self) -> None:
        # Two, so that extra cases cannot use up the time of standard ones.
        seconds = self.session.cpu_seconds
        self._time, self._extra_time = TimeBudget(seconds), TimeBudget(seconds, is_extra=True)

    def attempt(self, trial: Trial) -> Attempt:
        """One call, judged but not recorded."""
        attempt = self.judged(trial, self.session.call(trial.request))
        # While a failure is shrunk, torch's sums are not suspected anew if they have not been to blame so far.
        is_known = self.failed and not self.met_a_stalled_sum and not trial.case.layouts
        return attempt if is_known else self._excusing_torch(attempt)

    def probe(self, case: Case) -> Outcome | None:
        """One call for which there is no answer. None if it does not fit the solution's time or memory."""
        if self.is_cut_short or not (self._time.allows(case) and self._extra_time.allows(case)):
            return None
        (outcome,) = self._timed([case], [Request(case)], self._extra_time)
        return None if _shortage(case, outcome) else outcome

    def judged(self, trial: Trial, outcome: Outcome) -> Attempt:
        """Whatever came back is judged, even if the call then ran short."""
        self.is_interpreted |= outcome.is_interpreted
        if outcome.is_interpreted and trial.case.precision == BFLOAT16:
            return Attempt(trial, outcome, [], INTERPRETER)
        shortage, seen = _shortage(trial.case, outcome), violations(trial, outcome)
        found = (x for x in seen or self._bias.violations(trial, outcome) if x.clause not in self.waived)
        kept = [each for each in found if not (shortage and each.problem and each.problem.kind in _SHORTAGES)]
        return Attempt(trial, outcome, kept, shortage)

    def admits(self, trial: Trial) -> bool:
        return not any(trial.presumes(clause) for clause in self.waived)

    def excuses(self, attempt: Attempt) -> set[str]:
        """The clauses whose breach alone could have spoiled its results."""
        trial, case = attempt.trial, attempt.trial.case
        has_company = case.company or attempt in self._failed_at_known_sizes
        meets = {general.STRIDED: case.strided_inputs, general.DEFAULTS: case.left_out, general.STATELESS: has_company}
        return {clause for clause in general.OF_THE_CALL if meets.get(clause) or trial.presumes(clause)}

    def run(
        self,
        kind: str,
        trials: Iterable[Trial],
        *,
        are_extra: bool = False,
        keep_passes: bool = True,
        watch: Callable[[Attempt], None] | None = None,
    ) -> None:
        """Nothing runs after a crash or a hang, and nothing large after a failure: the verdict is settled.

        `watch` sees each attempt while no call is under way.
        """
        count, unfit = self.counts.setdefault(kind, Count()), self.unfit_extras if are_extra else self.unfit
        repeats = _REPEATS if self.is_on_a_gpu else 1
        admitted = (x for x in trials if self.admits(x) for _ in range(1 if x.case.is_tiny else repeats))
        for batch in _batches(admitted):
            count.total += len(batch)
            self.has_sizes = self.has_sizes or not all(trial.case.is_tiny for trial in batch)
            if self.is_cut_short or (self._is_settled and not batch[0].is_small):
                self.skipped = True
                continue
            attempts = []
            for attempt in self._attempts(batch, self._extra_time if are_extra else self._time):
                if attempt.shortage:
                    unfit.setdefault(attempt.shortage, []).append(attempt.trial.case)
                if attempt.violations or not attempt.shortage:
                    attempts.append(self.record(kind, attempt, keep_pass=keep_passes))
            if watch:
                for attempt in attempts:
                    watch(attempt)

    def _attempts(self, batch: list[Trial], budget: TimeBudget) -> Iterator[Attempt]:
        """A call that is stopped ends its process, and the rest go to a new one."""
        while batch and not self.is_cut_short:
            fitting = [trial for trial in batch if self._time.allows(trial.case) and budget.allows(trial.case)]
            yield from (Attempt(trial, Outcome(), [], "time") for trial in batch if trial not in fitting)
            outcomes = self._timed([each.case for each in fitting], [each.request for each in fitting], budget)
            yield from map(self._excusing_torch, map(self.judged, fitting, outcomes))
            batch = fitting[len(outcomes) :]

    def _timed(self, cases: list[Case], requests: list[Request], budget: TimeBudget) -> list[Outcome]:
        started = self.session.seconds
        # Otherwise a tiny case could be the one to use up the time of the whole process, and be blamed for it.
        if cases and not cases[0].is_tiny and started - self._restarted_at > LIFETIME / 3 * self.session.cpu_seconds:
            self.session.restart()
            self._restarted_at = started
        outcomes = list(self.session.calls(requests)) if requests else []
        # The time of a kernel's first calls is its compiler's.
        budget.charge(cases, 0 if self.is_on_a_gpu else self.session.seconds - started)
        if outcomes and outcomes[-1].had(Kind.TIMED_OUT, Kind.KILLED):
            budget.exhaust(cases[len(outcomes) - 1])
        return outcomes

    def _excusing_torch(self, attempt: Attempt) -> Attempt:
        """A failure is tried again, with each of torch's kernels checked on contiguous copies, or in float32."""
        trial, is_half = attempt.trial, bool(attempt.trial.case.precision.half)
        is_suspect = is_half or (trial.case.layouts and self._kernel_checks)
        if not (attempt.violations and is_suspect) or attempt.outcome.ended_the_process:
            return attempt
        outcome = self.session.call(replace(trial, checks_kernels=True).request)
        second = self.judged(trial, outcome) if outcome.kernel_fault else attempt
        if is_half:
            self.met_a_stalled_sum |= not second.violations
        else:
            self.met_a_kernel_fault |= outcome.kernel_fault
            self._kernel_checks -= not self.met_a_kernel_fault
        return second

    def record(self, kind: str, attempt: Attempt, *, keep_pass: bool = True) -> Attempt:
        trial, count = attempt.trial, self.counts.setdefault(kind, Count())
        count.ran += 1
        count.passed += not attempt.violations
        count.total = max(count.total, count.ran)
        self.coverage.update(trial.clauses)
        self._bias.learn(trial, attempt.outcome)
        if general.STATELESS not in trial.clauses and trial.has_the_sizes_of(self._last):
            self.coverage[general.STATELESS] += 1
        inputs = trial.case.tensor_sizes[: len(self.spec.signature.inputs)]
        if attempt.violations and inputs in self._input_sizes:
            self._failed_at_known_sizes.add(attempt)
        self._input_sizes.add(inputs)
        self.sizes_judged.add(tuple(trial.case.sizes.values()))
        self._last = trial if trial.is_small else None
        self.may_compile |= attempt.outcome.compiled is not None
        self._is_settled |= bool(attempt.violations) and not (self._is_for_a_score and self._leaves_doubt(attempt))
        self.failed |= bool(attempt.violations)
        self.is_cut_short |= attempt.outcome.ended_the_process
        if attempt.violations or (keep_pass and trial.is_small):
            self.attempts.append(attempt)
        return attempt

    def _leaves_doubt(self, attempt: Attempt) -> bool:
        """Of the score or the cause. Only a fault that a smaller case has shown can excuse a large one's failure."""
        are_small = [each.trial.is_small for each in (*self.attempts, attempt) if each.violations]
        if not any(are_small):
            return len(are_small) < _LARGE_FAILURES
        is_slight = all(each.clause in general.OF_THE_CALL for each in attempt.violations)
        return is_slight or bool(self.excuses(attempt))

    def unjudged(self, blamed: Collection[str]) -> list[str]:
        """The clauses that the failures hide."""
        broken = {violation.clause for attempt in self.attempts for violation in attempt.violations}
        return [
            clause.id
            for clause in self.spec.clauses
            if clause.id in self.spec.judged
            and clause.id not in (*blamed, *self.waived)
            and ({clause.id, clause.within, *self.spec.causes(clause.id)} & broken or self._lacks_results(clause.id))
        ]

    def _lacks_results(self, clause: str) -> bool:
        """Whether no call that bears on the clause gave results that could be judged."""
        if not self.failed or clause == general.INTERFACE:
            return False
        if clause == general.REAL_SIZES:
            is_hidden = any(each.violations and not each.trial.case.is_tiny for each in self.attempts)
            return is_hidden or self.skipped or bool(self.unfit) or not self._is_for_a_score
        whole = (each.trial for each in self.attempts if not each.violation_of(general.RETURNS, general.OUTPUTS))
        return self.is_cut_short or not any(clause in trial.clauses or clause == general.STATELESS for trial in whole)


def _shortage(case: Case, outcome: Outcome) -> str | None:
    return next((_SHORTAGES[x.kind] for x in outcome.problems if x.kind in _SHORTAGES and not case.is_tiny), None)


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


def check_waivers(waived: Iterable[str], specs: Iterable[Spec] | None) -> None:
    """Without `specs`, against all that any exercise may have."""
    own = {clause.id for spec in specs or () for clause in spec.clauses if clause.waivable}
    waivable = sorted({general.UNTOUCHED, general.FLOAT64, general.REAL_SIZES} if specs is None else own)
    if strays := set(waived) - set(waivable):
        raise FoldspecError(f"{min(strays)} cannot be waived; only {' and '.join(waivable) or 'no clause'} can")


def waivers_for(spec: Spec, waived: Iterable[str]) -> list[str]:
    return [clause for clause in waived if clause in spec.clause and spec.clause[clause].waivable]
