"""Truncation errs by less than any tolerance, but always towards zero. That shows over many cases."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from foldspec.definition import general
from foldspec.judging.comparison import Violation
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Outcome

# In roundoffs. Truncation has a slope of about -0.7, and rounding to the nearest has none.
_LEAST_SLOPE = -0.5
# One case may have any slope, by the rounding of a factor that all its elements share.
_ENOUGH_CASES = 20
# A case counts if its slope is known to so many roundoffs.
_KNOWN_TO = 0.5


class Bias:
    def __init__(self) -> None:
        self._slopes = defaultdict[str, list[float]](list)

    def learn(self, trial: Trial, outcome: Outcome) -> None:
        for name, slope in _slopes(trial, outcome):
            # The calls that differ only in their manner would each count the same rounding.
            self._slopes[name] += [] if slope in self._slopes[name] else [slope]

    def violations(self, trial: Trial, outcome: Outcome) -> Iterator[Violation]:
        """Once a result is known to be biased, each case that shows it fails."""
        medians = {name: median(each) for name, each in self._slopes.items() if len(each) >= _ENOUGH_CASES}
        biased = {name: slope for name, slope in medians.items() if slope < _LEAST_SLOPE}
        for name, slope in _slopes(trial, outcome) if biased else ():
            if name in biased and slope < _LEAST_SLOPE:
                right, actual = trial.expected.values[name].ravel(), outcome.results[name].ravel()
                places = np.argsort(np.abs(actual) - np.abs(right), kind="stable")[:6].tolist()
                clause = next((each.clause for each in reversed(trial.regions(name))), general.OUTPUTS)
                reason = (
                    f"over many cases it lies {-biased[name]:.1f} roundoffs towards zero, which looks like truncation"
                )
                yield Violation(clause, None, name, tuple(places), reason, slope / _LEAST_SLOPE, needs_many_cases=True)


def _slopes(trial: Trial, outcome: Outcome) -> Iterator[tuple[str, float]]:
    """Of the error on the value, by weighted least squares. TF32 may truncate."""
    precision = trial.case.precision
    for name in (x for x in trial.expected.tolerances if x in outcome.results) if precision.half else ():
        if found := trial.expected.in_deviations(name, outcome.results[name]):
            values, errors = found
            if (weight := float(values @ values)) * (_KNOWN_TO * precision.unit) ** 2 > 1:
                yield name, float(values @ errors) / weight / precision.unit
