"""What a failure looks like, where its cause lies in the arithmetic and not in the formula."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from foldspec.definition.case import Case
from foldspec.definition.precision import FLOAT32, TF32
from foldspec.judging.examination import Attempt

# A call that is judged, unless the case has no answer; and a case at other sizes.
Retry = Callable[[Case], Attempt | None]
Resize = Callable[[Case, dict[str, int]], Case]

_MOST_ELEMENTS = 2**22
_SCALED_DOWN = 2.0**-7
# A sum that is shorter errs little in any precision.
_LONG_SUM = 24
# As factors of the error: the least over all lengths, and the most from one length to twice that.
_GROWTH, _JUMP = 3, 5


def precision_fault(attempts: Sequence[Attempt], retry: Retry, resize: Resize) -> list[str]:
    failed = [each for each in attempts if each.violations]
    if not failed or any(x.problem or x.needs_many_cases for each in failed for x in each.violations):
        return []
    affordable = [each for each in failed if each.trial.case.elements <= _MOST_ELEMENTS]
    if affordable and not any(map(_is_finite, failed)) and _is_cured_by_scaling(affordable[0].trial.case, retry):
        return ["It looks like overflow: some results are not finite, and with smaller inputs all are right."]
    if _errs_as_tf32(attempts, failed):
        return [
            "It looks like TF32, where float32 was asked for: the errors are near 1 part in 1,000. That is the default "
            'of tl.dot; give it input_precision="ieee", or allow it with --dtype tf32.'
        ]
    if affordable and all(each.trial.case.precision.half and _is_finite(each) for each in failed):
        worst = max(affordable, key=_relative_error)
        if axis := _axis_of_growth(worst, retry, resize):
            return [f"It looks like a sum that is accumulated in low precision: the error grows with {axis}."]
    return []


def _is_finite(attempt: Attempt) -> bool:
    return all(np.isfinite(attempt.outcome.results[each.result]).all() for each in attempt.violations)


def _is_cured_by_scaling(case: Case, retry: Retry) -> bool:
    again = retry(case.with_arrays(**{name: case[name] * _SCALED_DOWN for name in case.float_names}))
    return again is not None and not again.violations


def _relative_error(attempt: Attempt, name: str = "") -> float:
    """Of the first wrong result, unless another is named."""
    name = name or attempt.violations[0].result
    right = attempt.trial.expected.values[name].astype(np.float64)
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.linalg.norm(attempt.outcome.results[name] - right) / np.linalg.norm(right)))


def _errs_as_tf32(attempts: Sequence[Attempt], failed: Sequence[Attempt]) -> bool:
    """On most float32 cases, and by about the same share on each."""
    if any(each.trial.case.precision != FLOAT32 for each in failed):
        return False
    errors, tried = sorted(map(_relative_error, failed)), sum(x.trial.case.precision == FLOAT32 for x in attempts)
    is_steady = errors[3 * len(errors) // 4] < 8 * errors[len(errors) // 4]
    return 3 * len(failed) > tried and is_steady and TF32.unit / 8 < median(errors) < 4 * TF32.unit


def _axis_of_growth(attempt: Attempt, retry: Retry, resize: Resize) -> str | None:
    """A mistake at the edge of a tile would come all at once. So may a stall, on like terms or in few digits."""
    case, name = attempt.trial.case, attempt.violations[0].result
    wider = next((retry(each) for each in case.in_other_dtypes() if not each.precision.is_low), None)
    may_jump = not wider.violations if wider else case.kind == "like-terms"
    long = [axis for axis in case.signature.free_axes if case.sizes[axis] >= _LONG_SUM]
    for axis in sorted(long, key=case.sizes.__getitem__, reverse=True)[:2]:
        size = case.sizes[axis]
        halved = (retry(resize(case, {axis: size >> shift})) for shift in range(1, size.bit_length() - 2))
        judged = (each for each in (attempt, *halved) if each and name in each.outcome.results)
        errors = [max(_relative_error(each, name), case.precision.unit) for each in judged]
        is_steady = all(longer < _JUMP * shorter for longer, shorter in pairwise(errors))
        if errors[0] > _GROWTH * errors[-1] and (may_jump or is_steady):
            return axis
    return None
