"""Making a failure small enough to check by hand: its case, and the calls that must come before it."""

from collections.abc import Iterator
from dataclasses import replace

from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.definition.spec import Spec
from foldspec.generation.shrinking import Shrinker, with_round_floats, without_gradients
from foldspec.judging.answers import Answers
from foldspec.judging.causes import Cause
from foldspec.judging.comparison import Violation
from foldspec.judging.examination import Attempt, Examination
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Problem

_FIRST_BUDGET, _LATER_BUDGET = 300, 50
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
    shrunk = _shrunk(answers, examination, cause, starts)
    # The shrinker's calls share a process, so its first result is confirmed in a fresh one.
    return shrunk if starts else _replayed(examination, shrunk, []) or cause


def _shrunk(answers: Answers, examination: Examination, best: Cause, starts: list[Case]) -> Cause:
    least_excess = min(best.violation.excess / 2, _CLEAR_EXCESS)

    def fails(case: Case) -> bool:
        nonlocal best
        old = best.violation
        confuses_axes = old.problem and old.problem.is_about_shapes and case.equal_axes > shrinker.case.equal_axes
        trial = None if confuses_axes else answers.trial(replace(case, name="").packed())
        if not trial or not examination.admits(trial):
            return False
        if best.clause == general.STATELESS:
            examination.session.restart()
            shrinker.budget -= _FORK if answers.workers.launcher.forks else _SPAWN
        attempt = examination.attempt(trial)
        shrinker.budget -= _CALLS_PER_CRASH * attempt.outcome.ended_the_process
        shrinker.budget *= not attempt.outcome.had(Kind.TIMED_OUT)
        new = _deepest_violation(examination.spec, best, attempt)
        if new is None or new.excess < least_excess or _nature(new.problem) != _nature(old.problem):
            return False
        best = replace(
            best, clause=new.clause if best.clause == old.clause else best.clause, attempt=attempt, violation=new
        )
        return True

    shrinker = Shrinker(answers.exercise, best.attempt.trial.case, fails, _LATER_BUDGET if starts else _FIRST_BUDGET)
    any(shrinker.accepts(case) for case in starts if case.elements < shrinker.case.elements)
    shrinker.run()
    return best


def _deepest_violation(spec: Spec, cause: Cause, attempt: Attempt) -> Violation | None:
    """A simpler case may show that the clause first seen only follows from one before it."""
    clause = cause.violation.clause
    earlier = spec.causes(clause) if clause == cause.clause != general.FLOAT64 else set()
    roots = spec.roots(each.clause for each in attempt.violations if each.clause in {clause, *earlier})
    return attempt.violation_of(*roots[:1])


def _nature(problem: Problem | None) -> object:
    """A problem's kind and first words, which hold an exception's type."""
    return problem and (problem.kind, problem.message.split()[:4])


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
    for edit in (without_gradients, with_round_floats) if 0 < len(cause.earlier) <= 4 else ():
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
    alike = [trial for trial in before if witness.trial.has_the_sizes_of(trial)]
    yield from ([trial] for trial in dict.fromkeys([*alike[-1:], *alike[:1], *before[-1:], *before[:1], witness.trial]))
    yield from (before[-length:] for length in (4, 16, len(before)))
