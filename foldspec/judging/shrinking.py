"""Making a failure small enough to check by hand."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import prod

import numpy as np

from foldspec.cases import simplifying
from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.judging.answers import Answers
from foldspec.judging.causes import Cause
from foldspec.judging.comparison import Violation
from foldspec.judging.examination import Attempt, Examination
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Problem

# In small calls and not seconds, so that a seed replays exactly.
_FIRST_BUDGET, _LATER_BUDGET = 300, 50
# A case with a long axis gets this much more, and this many calls at its own size.
_LONG_BUDGET, _LONG_CALLS = 300, 6
_FLOATS_PER_CALL, _MOST_FLOATS, _ELEMENTS_PER_CALL = 80, 160, 50_000
# What a crash costs, and a new process.
_CALLS_PER_CRASH, _FORK, _SPAWN = 10, 2, 60
# A simpler case must keep the error this many times its tolerance, if it was.
_CLEAR_EXCESS = 100
# Each of these costs a new process.
_REPLAYS = 40


def shrink_all(answers: Answers, examination: Examination, causes: list[Cause]) -> list[Cause]:
    shrunk: list[Cause] = []
    for cause in causes:
        # One mistake often breaks several clauses, and then the work already done serves again.
        shrunk.append(_shrink(answers, examination, cause, [each.attempt.trial.case for each in shrunk]))
    by_clause = {cause.clause: cause for cause in reversed(shrunk)}
    return [by_clause[clause] for clause in examination.spec.clause if clause in by_clause]


def _shrink(answers: Answers, examination: Examination, cause: Cause, starts: list[Case]) -> Cause:
    if cause.attempt.outcome.had(Kind.TIMED_OUT) or cause.attempt.trial.case.autograd == "compiled":
        return cause
    if cause.clause == general.STATELESS:
        alone = _replayed(examination, cause, [])
        if not alone:
            return _with_round_numbers(answers, examination, _with_shortest_history(examination, cause))
        cause = alone
    shrunk = _Shrinker(answers, examination, cause, _LATER_BUDGET if starts else _FIRST_BUDGET).run(starts)
    # The shrinker's calls share a process, so its first result is confirmed in a fresh one.
    return shrunk if starts else _replayed(examination, shrunk, []) or cause


class _Shrinker:
    def __init__(self, answers: Answers, examination: Examination, cause: Cause, budget: int) -> None:
        self._answers, self._examination, self._best, self._budget = answers, examination, cause, budget
        self._generator = answers.exercise.generator
        self._least_excess = min(cause.violation.excess / 2, _CLEAR_EXCESS)
        self._tried = {_fingerprint(self._case)}

    @property
    def _case(self) -> Case:
        return self._best.attempt.trial.case

    def run(self, starts: list[Case]) -> Cause:
        any(self._accept(case) for case in starts if case.elements < self._case.elements)
        if self._long_axes():
            self._budget += (_LONG_BUDGET + _LONG_CALLS * _cost(self._case)) // (4 if starts else 1)
            self._thin_all_but_one()
        before = None
        while self._best is not before:
            before = self._best
            for axis in self._long_axes():
                self._cut(axis)
            for family in simplifying.families(self._generator, self._case):
                while self._budget > 0 and any(map(self._accept, family(self._case))):
                    pass
        return self._best

    def _long_axes(self) -> list[str]:
        sizes = self._case.sizes
        return sorted(
            (axis for axis in self._generator.axes if sizes[axis] > simplifying.LONGEST_THINNED), key=sizes.__getitem__
        )

    def _thin_all_but_one(self) -> None:
        """Such cases are cheap, and usually one of them still fails."""
        long = self._long_axes()
        for kept in (None, *long) if len(long) > 1 else ():
            case = self._case
            for axis in (axis for axis in long if axis != kept):
                case = self._generator.take(case, axis, np.arange(self._generator.axes[axis].thin[1]))
            if self._accept(case):
                return

    def _cut(self, axis: str) -> None:
        """Upwards through the powers of two, where thresholds mostly lie and cases are cheap, and then by bisection."""

        def shortened(length: int, tries: int) -> bool:
            return self._budget > 0 and any(
                map(self._accept, islice(simplifying.ends(self._generator, self._case, axis, length), tries))
            )

        low = 0
        for length in sorted(
            {(1 << power) + extra for power in range(self._case.sizes[axis].bit_length()) for extra in (0, 1)}
        ):
            if length >= self._case.sizes[axis] or shortened(length, 2 if length <= 5 else 1):
                break
            low = length
        # A failure that lies in particular positions goes with one half or the other.
        while self._case.sizes[axis] > low + 1 and shortened(-(-self._case.sizes[axis] // 2), 2):
            low = 0
        while self._case.sizes[axis] > max(low + 1, simplifying.LONGEST_THINNED) and self._budget > 0:
            middle = (low + self._case.sizes[axis]) // 2
            low = low if shortened(middle, 2) else middle

    def _accept(self, case: Case) -> bool:
        trial = self._trial(case)
        if trial is None:
            return False
        if self._best.clause == general.STATELESS:
            self._examination.session.restart()
            self._budget -= _FORK if self._answers.workers.launcher.forks else _SPAWN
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

    def _confuses_axes(self, case: Case) -> bool:
        problem, before = self._best.violation.problem, self._case
        return bool(problem and problem.is_about_shapes and case.equal_axes > before.equal_axes)

    def _trial(self, case: Case) -> Trial | None:
        fingerprint = _fingerprint(case)
        if self._budget <= 0 or fingerprint in self._tried:
            return None
        self._tried.add(fingerprint)
        if not self._answers.exercise.admits(case) or self._confuses_axes(case):
            return None
        self._budget -= _cost(case)
        trial = self._answers.trial(replace(case, name="").packed())
        return trial if trial and self._examination.admits(trial) else None


def _cost(case: Case) -> int:
    floats = sum(prod(case.stored[name].shape) for name in case.float_names)
    return 1 + min(floats, _MOST_FLOATS) // _FLOATS_PER_CALL + case.elements // _ELEMENTS_PER_CALL


def _nature(problem: Problem | None) -> object:
    """A problem's kind and first words, which hold an exception's type."""
    return problem and (problem.kind, problem.message.split()[:4])


def _fingerprint(case: Case) -> int:
    arrays = [
        (name, each.shape, each.tobytes())
        for part in (case.arrays, case.cotangents)
        for name, each in sorted(part.items())
    ]
    return hash((*arrays, *case.options.items(), str(case.manner)))


def _replayed(examination: Examination, cause: Cause, history: list[Trial]) -> Cause | None:
    examination.session.restart()
    for trial in history:
        examination.session.call(trial.request)
    attempt = examination.attempt(cause.attempt.trial)
    violation = attempt.violation_of(cause.violation.clause)
    earlier = tuple(trial.case for trial in history)
    return replace(cause, attempt=attempt, violation=violation, earlier=earlier) if violation else None


def _with_shortest_history(examination: Examination, cause: Cause) -> Cause:
    """Of the first history that reproduces it, ever shorter stretches are dropped while it still does."""
    for history in _histories(examination.attempts, cause.attempt):
        if best := _replayed(examination, cause, history):
            break
    else:
        return cause
    start, length = 0, len(history) // 2
    for _ in range(_REPLAYS):
        if len(history) == 1 or not length:
            break
        rest = history[:start] + history[start + length :]
        if shorter := _replayed(examination, cause, rest):
            best, history = shorter, rest
        else:
            start += length
        if start >= len(history) or length >= len(history):
            start, length = 0, min(length, len(history)) // 2
    return best


def _with_round_numbers(answers: Answers, examination: Examination, cause: Cause) -> Cause:
    """Each try costs a new process, so the calls of a sequence get only these few edits, all at once."""
    for edit in (simplifying.without_gradients, simplifying.with_round_floats) if 0 < len(cause.earlier) <= 4 else ():
        trials = list(
            answers.trials(
                filter(answers.exercise.admits, map(edit, [*cause.earlier, cause.attempt.trial.case])), are_extra=True
            )
        )
        if len(trials) == len(cause.earlier) + 1:
            edited = replace(cause, attempt=replace(cause.attempt, trial=trials[-1]))
            cause = _replayed(examination, edited, trials[:-1]) or cause
    return cause


def _histories(attempts: list[Attempt], witness: Attempt) -> Iterator[list[Trial]]:
    before = [attempt.trial for attempt in attempts[: attempts.index(witness)]]
    twins = [trial for trial in before if witness.trial.follows_its_twin(trial)]
    yield from ([trial] for trial in dict.fromkeys([*twins[-1:], *twins[:1], *before[-1:], *before[:1], witness.trial]))
    yield from (before[-length:] for length in (4, 16, len(before)))
