"""Making a failure small enough to check by hand."""

from collections.abc import Iterator
from dataclasses import replace

from foldspec.fuzzing.edits import families, with_round_floats, without_gradients
from foldspec.judging.causes import Finding
from foldspec.judging.comparison import Violation
from foldspec.judging.examination import Attempt, Examination
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Problem
from foldspec.spec import general
from foldspec.spec.case import Case
from foldspec.spec.validity import InvalidCase, validate
from foldspec.trials import trial_of, trials_of

# In small calls and not seconds, so that a seed replays exactly.
_FIRST_BUDGET, _LATER_BUDGET = 450, 60
_FLOATS_PER_CALL = 40
_OUTPUTS_PER_CALL = 20_000
_CALLS_PER_CRASH = 10
# A simpler case must keep the error this many times its tolerance, if it was.
_CLEAR_EXCESS = 100


def shrink_all(examination: Examination, findings: list[Finding]) -> list[Finding]:
    shrunk: list[Finding] = []
    for finding in findings:
        # One mistake often breaks several clauses, and then the work already done serves again.
        starts = [each.attempt.trial.case for each in shrunk]
        shrunk.append(_shrink(examination, finding, starts, _LATER_BUDGET if shrunk else _FIRST_BUDGET))
    by_clause = {finding.clause: finding for finding in reversed(shrunk)}
    return [by_clause[clause] for clause in examination.spec.clause if clause in by_clause]


def _shrink(examination: Examination, finding: Finding, starts: list[Case], budget: int) -> Finding:
    if finding.attempt.outcome.had(Kind.TIMED_OUT):
        return finding
    if finding.clause == general.STATELESS:
        return _with_round_numbers(examination, _with_shortest_history(examination, finding))
    shrunk = _Shrinker(examination, finding, budget).run(starts)
    # The shrinker's calls share a process, so its first result is confirmed in a fresh one.
    return shrunk if starts else _replayed(examination, shrunk, []) or finding


class _Shrinker:
    def __init__(self, examination: Examination, finding: Finding, budget: int) -> None:
        self._examination, self._best, self._budget = examination, finding, budget
        self._least_excess = min(finding.violation.excess / 2, _CLEAR_EXCESS)
        self._tried = {_fingerprint(finding.attempt.trial.case)}

    def run(self, starts: list[Case]) -> Finding:
        any(self._accept(case) for case in starts if case.elements < self._best.attempt.trial.case.elements)
        before = None
        while self._best is not before:
            before = self._best
            for family in families(before.attempt.trial.case):
                while self._budget > 0 and any(map(self._accept, family(self._best.attempt.trial.case))):
                    pass
        return self._best

    def _accept(self, case: Case) -> bool:
        trial = self._trial(case)
        if trial is None:
            return False
        attempt = self._examination.attempt(trial)
        self._budget -= _CALLS_PER_CRASH * attempt.outcome.ended_the_process
        if attempt.outcome.had(Kind.TIMED_OUT):
            self._budget = 0
        old, new = self._best.violation, self._deepest_violation(attempt)
        if new is None or new.excess < self._least_excess or _nature(new.problem) != _nature(old.problem):
            return False
        clause = new.clause if self._best.clause == old.clause else self._best.clause
        self._best = replace(self._best, clause=clause, attempt=attempt, violation=new)
        return True

    def _deepest_violation(self, attempt: Attempt) -> Violation | None:
        """A simpler case may show that the clause first seen is only an echo of one before it."""
        spec, clause = self._examination.spec, self._best.violation.clause
        earlier = spec.causes(clause) if clause == self._best.clause != general.FLOAT64 else set()
        roots = spec.roots(each.clause for each in attempt.violations if each.clause in {clause, *earlier})
        return attempt.violation_of(*roots[:1])

    def _trial(self, case: Case) -> Trial | None:
        fingerprint, spec = _fingerprint(case), self._examination.spec
        if self._budget <= 0 or fingerprint in self._tried:
            return None
        self._tried.add(fingerprint)
        try:
            validate(spec, case)
        except InvalidCase:
            return None
        floats = sum(case[name].size for name in case.float_names)
        self._budget -= 1 + floats // _FLOATS_PER_CALL + case.output_elements // _OUTPUTS_PER_CALL
        trial = trial_of(replace(case, name=""))
        return trial if trial and self._examination.admits(trial) else None


def _nature(problem: Problem | None) -> object:
    """A problem's kind and first words, which hold an exception's type."""
    return problem and (problem.kind, problem.message.split()[:4])


def _fingerprint(case: Case) -> int:
    arrays = [(name, each.shape, each.tobytes()) for name, each in sorted({**case.arrays, **case.cotangents}.items())]
    return hash((*arrays, *case.options.items(), *case.layouts.items()))


def _replayed(examination: Examination, finding: Finding, history: list[Trial]) -> Finding | None:
    examination.session.restart()
    for trial in history:
        examination.attempt(trial)
    attempt = examination.attempt(finding.attempt.trial)
    violation = attempt.violation_of(finding.violation.clause)
    earlier = tuple(trial.case for trial in history)
    return replace(finding, attempt=attempt, violation=violation, earlier=earlier) if violation else None


def _with_shortest_history(examination: Examination, finding: Finding) -> Finding:
    replays = (
        _replayed(examination, finding, history) for history in _histories(examination.attempts, finding.attempt)
    )
    return next(filter(None, replays), finding)


def _with_round_numbers(examination: Examination, finding: Finding) -> Finding:
    """Each try costs a new process, so the calls of a sequence get only these few edits, all at once."""
    for edit in (without_gradients, with_round_floats) if 0 < len(finding.earlier) <= 4 else ():
        trials = trials_of(map(edit, [*finding.earlier, finding.attempt.trial.case]))
        if len(trials) == len(finding.earlier) + 1:
            edited = replace(finding, attempt=replace(finding.attempt, trial=trials[-1]))
            finding = _replayed(examination, edited, trials[:-1]) or finding
    return finding


def _histories(attempts: list[Attempt], witness: Attempt) -> Iterator[list[Trial]]:
    before = [attempt.trial for attempt in attempts[: attempts.index(witness)]]
    twins = [trial for trial in before if witness.trial.follows_its_twin(trial)]
    yield from ([trial] for trial in dict.fromkeys([*twins[-1:], *twins[:1], *before[-1:], *before[:1], witness.trial]))
    yield from (before[-length:] for length in (4, 16, len(before)))
