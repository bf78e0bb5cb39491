"""The one comparison of a call's outcome with the right answer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Outcome, Problem
from foldspec.spec import general
from foldspec.spec.case import GRADIENT, UNIT_ROUNDOFF, Array, Arrays, Expected

FLOAT32_SLACK = UNIT_ROUNDOFF["float32"] / UNIT_ROUNDOFF["float64"]

_CLAUSES = {
    Kind.RAISED: general.RETURNS,
    Kind.DIED: general.RETURNS,
    Kind.TIMED_OUT: general.RETURNS,
    Kind.MALFORMED: general.OUTPUTS,
    Kind.TOUCHED: general.UNTOUCHED,
    Kind.OVERWROTE: general.STATELESS,
}


@dataclass(frozen=True)
class Violation:
    """Either a problem, or the `places` (flat indices, worst first) at which a result is wrong.

    `excess` is the largest error as a multiple of its tolerance.
    """

    clause: str
    problem: Problem | None = None
    result: str = ""
    places: tuple[int, ...] = ()
    reason: str = ""
    excess: float = math.inf


def within(expected: Expected, name: str, actual: Array, slack: float = 1.0) -> Array:
    """Which elements are right. NaN never is."""
    if name not in expected.tolerances:
        return np.asarray(actual == expected.values[name])
    return np.asarray(np.abs(actual.astype(np.float64) - expected.values[name]) <= slack * expected.tolerances[name])


def excess(expected: Expected, name: str, actual: Array) -> Array:
    """Each element's error over its tolerance: infinite for NaN, and for any error where none is allowed."""
    with np.errstate(all="ignore"):
        error = np.abs(actual.astype(np.float64) - expected.values[name])
        ratio = np.where(error == 0, 0, error / expected.tolerances.get(name, 0.0))
    return np.where(np.isnan(ratio), np.inf, ratio)


def wrong_results(expected: Expected, results: Arrays) -> list[str]:
    with np.errstate(all="ignore"):
        return [name for name in expected.values if name in results and not within(expected, name, results[name]).all()]


def violations(trial: Trial, outcome: Outcome) -> list[Violation]:
    found = [Violation(_clause_of(problem, trial), problem) for problem in outcome.problems]
    for name in wrong_results(trial.expected, outcome.results):
        found += _blame(trial, name, outcome.results[name])
    return found


def _clause_of(problem: Problem, trial: Trial) -> str:
    if problem.kind is not Kind.BACKWARD:
        return _CLAUSES[problem.kind]
    return next((region.clause for region in trial.regions if region.result.startswith(GRADIENT)), general.RETURNS)


def _blame(trial: Trial, name: str, actual: Array) -> Iterator[Violation]:
    with np.errstate(all="ignore"):
        unblamed = ~within(trial.expected, name, actual)
        imprecise = trial.case.dtype == "float64" and not trial.expected.needs_float64
        imprecise = imprecise and bool(within(trial.expected, name, actual, FLOAT32_SLACK).all())
    ratios = excess(trial.expected, name, actual).ravel()

    def violation(clause: str, wrong: Array, reason: str) -> Iterator[Violation]:
        places = np.flatnonzero(wrong)[:1000]
        if places.size:
            worst = places[np.argsort(-ratios[places], kind="stable")][:6]
            yield Violation(clause, None, name, tuple(worst.tolist()), reason, float(ratios[worst[0]]))

    if imprecise:
        yield from violation(general.FLOAT64, unblamed, "as accurate as float32, and no more")
        return
    for region in (region for region in trial.regions if region.result == name):
        wrong = unblamed & region.where
        unblamed = unblamed & ~wrong
        if region.if_zero:
            yield from violation(region.if_zero, wrong & (actual == 0), region.reason)
            wrong = wrong & (actual != 0)
        yield from violation(region.clause, wrong, region.reason)
    # An element that an exercise's regions miss must still fail.
    yield from violation(general.OUTPUTS, unblamed, "")
