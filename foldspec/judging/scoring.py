"""The points of the clauses that a solution is shown to keep. docs/grading.md gives the rule.

A missing result counts as wrong in every way that it could have been, so that withholding one never raises a score.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import GRADIENT, Array
from foldspec.definition.spec import Clause, Region
from foldspec.judging.examination import Attempt, Examination
from foldspec.runner.protocol import Kind

# A result counts once so many cases show it right in a way that no constant could be.
_ENOUGH = 3
# The most that a broken clause earns, as a share of its points.
_PARTIAL = 0.5
# A call can be made again without these, so that a fault in them hides no other.
_REMOVABLE = {general.STRIDED, general.DEFAULTS}


def points_of(examination: Examination, blamed: Collection[str]) -> dict[str, tuple[float, float]]:
    """For each clause that counts: the points earned, and the points that it has. `blamed` are the root causes."""
    left_out = {*examination.waived} - {general.REAL_SIZES} | (set() if examination.has_sizes else {general.REAL_SIZES})
    clauses = [each for each in examination.spec.clauses if each.points and each.id not in left_out]
    if examination.is_cut_short or general.FORBIDDEN in blamed or not (examination.failed or examination.is_incomplete):
        return {each.id: (0 if examination.failed else each.points, each.points) for each in clauses}
    broken, outputs = _broken(examination, blamed), examination.spec.signature.output.keys()
    # The public cases' answers are known, and so show nothing.
    private = [each for each in examination.attempts if each.trial.private and each.trial.case.is_tiny]
    (computed, governed), partly = _computed_results(private), _shares_right(private, broken)

    def share(clause: Clause) -> float:
        if clause.id in general.ALL:
            return clause.id not in broken and 2 * len(computed & outputs) >= len(outputs)
        whole = clause.within or clause.id
        if computed.isdisjoint(governed[whole] or outputs):
            return 0
        return _PARTIAL * partly.get(whole, 0) if whole in broken else 1

    return {each.id: (round(share(each) * each.points, 2), each.points) for each in clauses}


def score_of(points: dict[str, tuple[float, float]], passed: bool) -> float:
    possible = sum(has for _, has in points.values())
    return (
        round(sum(earned for earned, _ in points.values()) / possible, 4) if possible and not passed else float(passed)
    )


def _broken(examination: Examination, blamed: Collection[str]) -> set[str]:
    """A case that is not tiny may go unjudged at the price of one clause, so a wrong answer to it costs no other."""
    failed = [each for each in examination.attempts if each.violations]
    shown = (examination.excuses(x) | {y.clause for y in x.violations} for x in failed if x.trial.case.is_tiny)
    excuses = set[str]().union(*shown) & set(blamed) & set(general.OF_THE_CALL)
    broken = set(excuses) | ({general.REAL_SIZES} if examination.is_incomplete or examination.skipped else set())
    for attempt in (each for each in failed if not examination.excuses(each) & excuses - _REMOVABLE):
        if not attempt.trial.case.is_tiny and general.REAL_SIZES in broken:
            continue
        plain = _without(examination, attempt, excuses)
        if attempt.trial.case.is_tiny:
            broken |= _not_shown(plain)
        elif plain.shortage or any(each.clause not in excuses for each in plain.violations):
            broken.add(general.REAL_SIZES)
        if plain.outcome.ended_the_process and attempt.trial.case.is_tiny:
            return set(examination.spec.clause)
    return broken


def _without(examination: Examination, attempt: Attempt, excuses: set[str]) -> Attempt:
    case, removed = attempt.trial.case, examination.excuses(attempt) & excuses
    case = case.with_contiguous_inputs() if general.STRIDED in removed else case
    case = case.with_defaults_passed() if general.DEFAULTS in removed else case
    return examination.attempt(replace(attempt.trial, case=case)) if removed else attempt


def _not_shown(attempt: Attempt) -> set[str]:
    missing = attempt.trial.expected.values.keys() - attempt.outcome.results.keys()
    regions = (each for each in attempt.trial.regions() if each.result in missing and np.any(each.where))
    hidden = {*general.ALL, *(clause for each in regions for clause in _clauses_of(each))} if missing else set()
    return hidden | {each.clause for each in attempt.violations}


def _clauses_of(region: Region) -> Iterator[str]:
    return filter(None, (region.clause, region.if_zero))


def _right_elements(attempt: Attempt, region: Region) -> tuple[Array, Array]:
    """Of the elements that the region governs and that say something: which are right, and the expected values."""
    expected, name = attempt.trial.expected, region.result
    inside = np.broadcast_to(region.where, expected.values[name].shape).astype(bool)
    inside &= np.isfinite(expected.tolerances.get(name, 0))
    values = expected.values[name][inside]
    if name not in attempt.outcome.results or (name.startswith(GRADIENT) and attempt.outcome.had(Kind.BACKWARD)):
        return np.zeros(len(values), bool), values
    if not any(each.result == name and each.clause != general.FLOAT64 for each in attempt.violations):
        return np.ones(len(values), bool), values
    return expected.accepts(name, attempt.outcome.results[name])[inside], values


def _shares_right(attempts: Sequence[Attempt], clauses: Collection[str]) -> dict[str, float]:
    """The mean share of each clause's elements that are right. Zeros come free, and count only where all are zeros."""
    of_zeros, of_others = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for attempt in attempts:
        for region in attempt.trial.regions():
            for clause in (each for each in _clauses_of(region) if each in clauses):
                right, values = _right_elements(attempt, region)
                if values.any():
                    of_others[clause].append(float(right[values != 0].mean()))
                elif len(values):
                    of_zeros[clause].append(float(right.mean()))
    return {clause: fmean(shares) for clause, shares in (of_zeros | of_others).items()}


def _computed_results(attempts: Sequence[Attempt]) -> tuple[set[str], dict[str, set[str]]]:
    """The results of which the solution gets varying elements right, and the results that each clause governs."""
    governed, varied, singles = defaultdict[str, set[str]](set), Counter[str](), defaultdict[str, set[float]](set)
    for attempt in attempts:
        expected, shown = attempt.trial.expected, set[str]()
        for region in attempt.trial.regions():
            name = region.result
            governed[region.clause].add(name)
            if varied[name] >= _ENOUGH or name in expected.sketches:
                continue
            right, values = _right_elements(attempt, region)
            if not right.any() or right.mean() < 0.5:
                continue
            tolerances = np.asarray(expected.tolerances.get(name, 0.0))
            tolerance = tolerances.max(where=np.isfinite(tolerances), initial=0)
            if not expected.values[name].ndim:
                singles[name] |= {float(values[0]) if abs(float(values[0])) > 2 * tolerance else 0}
            elif float(values[right].max()) > float(values[right].min()) + 2 * tolerance:
                shown.add(name)
        varied.update(shown)
    computed = {name for name, count in varied.items() if count >= _ENOUGH}
    return computed | {name for name, values in singles.items() if len(values) >= _ENOUGH}, governed
