"""The one comparison of a call's outcome with the right answer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import CONNECTED, GRADIENT, Array, Arrays, Expected
from foldspec.definition.precision import FLOAT64
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Outcome, Problem

_CLAUSES = {
    Kind.RAISED: general.RETURNS,
    Kind.OUT_OF_MEMORY: general.RETURNS,
    Kind.KILLED: general.RETURNS,
    Kind.DIED: general.RETURNS,
    Kind.TIMED_OUT: general.RETURNS,
    Kind.MALFORMED: general.OUTPUTS,
    Kind.OTHER_STATE: general.INTERFACE,
    Kind.FORBIDDEN: general.FORBIDDEN,
    Kind.ATTACHED: general.OUTPUTS,
    Kind.TOUCHED: general.UNTOUCHED,
    Kind.OVERWROTE: general.STATELESS,
    Kind.LEFT_STATE: general.STATELESS,
}
_BY_RMS = "over the whole tensor, the errors are larger than rounding explains"


@dataclass(frozen=True)
class Violation:
    """Either a problem, or the `places` (flat indices, worst first) at which a result, or its sketch, is wrong.

    `excess` is the largest error as a multiple of its tolerance. One that `needs_many_cases` cannot be seen in one.
    """

    clause: str
    problem: Problem | None = None
    result: str = ""
    places: tuple[int, ...] = ()
    reason: str = ""
    excess: float = math.inf
    needs_many_cases: bool = False


def excess(expected: Expected, name: str, actual: Array) -> Array:
    """Each element's error over its tolerance: infinite for NaN, and for any error where none is allowed."""
    with np.errstate(all="ignore"):
        error = np.abs(actual.astype(np.float64) - expected.values[name])
        ratio = np.where(actual == expected.values[name], 0, error / expected.tolerance_for(name, actual))
    return np.where(np.isnan(ratio), np.inf, ratio)


def wrong_results(expected: Expected, results: Arrays, names: Iterable[str] | None = None) -> list[str]:
    with np.errstate(all="ignore"):
        given = (name for name in (expected.values if names is None else names) if name in results)
        return [name for name in given if not expected.accepts(name, results[name]).all()]


def violations(trial: Trial, outcome: Outcome) -> list[Violation]:
    found = [Violation(_clause_of(problem, trial), problem) for problem in outcome.problems]
    for name in wrong_results(trial.expected, outcome.results, _left_to_compare(trial, outcome)):
        found += _blame(trial, name, outcome.results[name])
    return found


def largest_excess(trial: Trial, outcome: Outcome) -> float:
    """0 for a right outcome. It is quicker than `violations`, since it blames no clause."""
    if outcome.problems:
        return math.inf
    expected, results = trial.expected, outcome.results
    wrong = wrong_results(expected, results, _left_to_compare(trial, outcome))
    return max((float(excess(expected, x, results[x]).max()) for x in wrong), default=0)


def _left_to_compare(trial: Trial, outcome: Outcome) -> list[str] | None:
    """Small results cost numpy far less in one row than one by one. None stands for all."""
    if outcome.problems or not trial.is_small or trial.expected.is_low_precision:
        return None
    names, values, tolerances = trial.joined
    with np.errstate(all="ignore"):
        actual = np.concatenate([[], *(outcome.results[name] for name in names)], axis=None)
        agree = (np.abs(actual - values) <= tolerances).all()
    return [name for name in trial.expected.values if name not in trial.expected.tolerances] if agree else None


def _clause_of(problem: Problem, trial: Trial) -> str:
    if problem.kind is not Kind.BACKWARD:
        return _CLAUSES[problem.kind]
    regions = (region for name in trial.case.differentiated for region in trial.regions(GRADIENT + name)[-1:])
    return next((region.clause for region in regions), general.RETURNS)


def _blame(trial: Trial, name: str, actual: Array) -> Iterator[Violation]:
    expected, sketch = trial.expected, trial.expected.sketches.get(name)
    with np.errstate(all="ignore"):
        unblamed = ~expected.accepts(name, actual)
        imprecise = (
            name != CONNECTED
            and trial.case.dtype_of(name) == trial.case.dtype == FLOAT64.name
            and general.FLOAT64 in trial.spec.clause
            and not expected.needs_float64
            and bool(expected.accepts_as_float32(name, actual).all())
        )
    ratios = excess(expected, name, actual).ravel()
    is_by_rms = expected.exceeds_the_rms(name, actual)

    def violation(clause: str, wrong: Array, reason: str) -> Iterator[Violation]:
        places = np.flatnonzero(wrong)
        if places.size:
            worst = places[np.argsort(-ratios[places], kind="stable")][:6]
            yield Violation(
                clause, None, name, tuple(worst.tolist()), _BY_RMS if is_by_rms else reason, float(ratios[worst[0]])
            )

    if imprecise:
        yield from violation(general.FLOAT64, unblamed, "as accurate as float32, and no more")
        return
    regions = trial.regions(name)
    if sketch:
        shares, unblamed = sketch.shares([np.asarray(region.where) for region in regions], unblamed)
        regions = [replace(region, where=share) for region, share in zip(regions, shares, strict=True)]
    for region in regions:
        wrong = unblamed & region.where
        unblamed = unblamed & ~wrong
        if region.if_zero:
            yield from violation(region.if_zero, wrong & (actual == 0), region.reason)
            wrong = wrong & (actual != 0)
        yield from violation(region.clause, wrong, region.reason)
    # An element that an exercise's regions miss must still fail.
    yield from violation(general.OUTPUTS, unblamed, "")
