"""Whether two wrong solutions are wrong in the same way."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from foldspec.judging.comparison import excess, wrong_results
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Outcome, Problem

# Symptoms that are no result's name begin with this. Unlike a wrong number, they can have many causes.
_VAGUE = "!"
_NOT_FINITE = f"{_VAGUE}not finite"
# The share of a mistake's own error that may remain unexplained.
_RESIDUE = 1e-4
# How far apart the errors of two programs may be when both are rounding noise.
_NOISE_RATIO = 100


@dataclass(frozen=True)
class Behaviour:
    outcome: Outcome
    symptoms: frozenset[str]

    @staticmethod
    def of(trial: Trial, outcome: Outcome) -> "Behaviour":
        wrong = wrong_results(trial.expected, outcome.results)
        # Where a NaN spreads to is a matter of style.
        if not all(np.isfinite(outcome.results[name]).all() for name in wrong):
            wrong = [_NOT_FINITE]
        return Behaviour(outcome, frozenset([*wrong, *map(_symptom, outcome.problems)]))

    def shows(self, symptom: str) -> bool:
        """Whether this call could have shown the symptom."""
        if symptom.startswith(_VAGUE):
            return not self.outcome.had(Kind.RAISED) or symptom == _VAGUE + Kind.RAISED
        return symptom in self.outcome.results and _NOT_FINITE not in self.symptoms


def _symptom(problem: Problem) -> str:
    if problem.kind in (Kind.MALFORMED, Kind.TOUCHED):
        return _VAGUE + re.sub(r"'.*'|\[.*\]", "", problem.message)
    return _VAGUE + problem.kind


@dataclass
class Likeness:
    """Counts of symptoms: shared, in both but unlike, the suspect's alone, and the candidate's alone."""

    shared: Counter[str] = field(default_factory=Counter)
    unlike: Counter[str] = field(default_factory=Counter)
    absent: Counter[str] = field(default_factory=Counter)
    unexplained: Counter[str] = field(default_factory=Counter)

    def add(self, trial: Trial, candidate: Behaviour, suspect: Behaviour, *, noisy: bool) -> bool:
        """Counts one call, and says whether the two agreed on it."""
        before = self.disagreements
        for symptom in candidate.symptoms | suspect.symptoms:
            in_both = symptom in candidate.symptoms and symptom in suspect.symptoms
            if not symptom.startswith(_VAGUE) and candidate.shows(symptom) and suspect.shows(symptom):
                if _alike(trial, symptom, candidate.outcome, suspect.outcome, noisy=noisy):
                    self.shared[symptom] += in_both
                    continue
                if in_both:
                    self.unlike[symptom] += 1
                    continue
            if in_both:
                self.shared[symptom] += 1
            elif symptom in candidate.symptoms:
                self.unexplained[symptom] += 1
            elif candidate.shows(symptom):
                self.absent[symptom] += 1
        return self.disagreements == before

    @property
    def disagreements(self) -> int:
        return self.unlike.total() + self.absent.total() + self.unexplained.total()

    @property
    def score(self) -> int:
        return self.shared.total() - self.disagreements

    def convincing(self, *, noisy: bool) -> bool:
        """Whether the candidate makes the suspect's mistake, whatever else it does.

        A wrong number convinces if it is the candidate's wherever the suspect has it. A vague symptom, or noise, must
        come and go with the candidate's.
        """
        shared = self.shared.total()
        if self.absent.total() > (0.25 if noisy else 0.05) * shared:
            return False
        for symptom, count in self.shared.items():
            misses = self.unlike[symptom] + self.absent[symptom]
            if noisy or symptom.startswith(_VAGUE):
                if count and misses + self.unexplained[symptom] <= count / 4 and self.unlike.total() <= shared / 4:
                    return True
            elif misses <= count / 10 and (count >= 3 or (count and not self.disagreements)):
                return True
        return False


def _alike(trial: Trial, name: str, candidate: Outcome, suspect: Outcome, *, noisy: bool) -> bool:
    ours, theirs = (outcome.results[name].astype(np.float64) for outcome in (candidate, suspect))
    if name not in trial.expected.tolerances:
        return bool((ours == theirs).all())
    tolerance = trial.expected.tolerances[name]
    if noisy:
        errors = [max(float(excess(trial.expected, name, values).max()), 0.1) for values in (ours, theirs)]
        if max(errors) < np.inf:
            return max(errors) <= _NOISE_RATIO * min(errors)
    # A mistake may put rounded values where the right ones are exact zeros.
    allowed = 2 * np.where(tolerance > 0, tolerance, tolerance.max())
    with np.errstate(over="ignore"):
        return bool(
            (np.abs(ours - theirs) <= allowed + _RESIDUE * np.abs(theirs - trial.expected.values[name]).max()).all()
        )
