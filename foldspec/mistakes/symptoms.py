"""Whether two wrong solutions are wrong in the same way."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from foldspec.definition.case import GRADIENT
from foldspec.judging.comparison import excess, wrong_results
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind, Outcome, Problem

# Symptoms that are no result's name begin with this. Unlike a wrong number, they can have many causes.
_VAGUE = "!"
_NOT_FINITE = f"{_VAGUE}not finite"
_NOT_FINITE_GRADIENT = f"{_VAGUE}gradient not finite"
# These come of no mistake about tensors, wherever they show.
_UNFINISHED = re.compile(r"raised (Name|UnboundLocal|NotImplemented|ModuleNotFound|Import)Error")
# The share of a mistake's own error that may remain unexplained.
_RESIDUE = 1e-4
# How far apart the errors of two programs may be when both are rounding noise.
_NOISE_RATIO = 100


@dataclass(frozen=True)
class Symptoms:
    outcome: Outcome
    symptoms: frozenset[str]

    @staticmethod
    def of(trial: Trial, outcome: Outcome) -> "Symptoms":
        wrong = wrong_results(trial.expected, outcome.results)
        # Where a NaN spreads to is a matter of style, except for whether it reaches an output.
        if spoilt := [
            name
            for name in wrong
            if (np.isfinite(trial.expected.values[name]) > np.isfinite(outcome.results[name])).any()
        ]:
            wrong = [_NOT_FINITE_GRADIENT if all(name.startswith(GRADIENT) for name in spoilt) else _NOT_FINITE]
        return Symptoms(outcome, frozenset([*wrong, *map(_symptom, outcome.problems)]))

    def shows(self, symptom: str) -> bool:
        """Whether this call could have shown the symptom."""
        if symptom.startswith(_VAGUE):
            return not self.outcome.had(Kind.RAISED) or symptom == _VAGUE + Kind.RAISED
        return symptom in self.outcome.results and self.symptoms.isdisjoint((_NOT_FINITE, _NOT_FINITE_GRADIENT))


def _symptom(problem: Problem) -> str:
    if problem.kind in (Kind.MALFORMED, Kind.TOUCHED):
        return _VAGUE + re.sub(r"'.*'|\[.*\]", "", problem.message)
    return _VAGUE + ("unfinished" if _UNFINISHED.search(problem.message) else problem.kind)


@dataclass
class Tally:
    """Counts of symptoms: shared, in both but unlike, the variant's alone, and the candidate's alone."""

    shared: Counter[str] = field(default_factory=Counter)
    unlike: Counter[str] = field(default_factory=Counter)
    absent: Counter[str] = field(default_factory=Counter)
    unexplained: Counter[str] = field(default_factory=Counter)

    @staticmethod
    def of(trial: Trial, candidate: Symptoms, variant: Symptoms, *, noisy: bool) -> "Tally":
        found = Tally()
        for symptom in candidate.symptoms | variant.symptoms:
            in_both = symptom in candidate.symptoms and symptom in variant.symptoms
            is_number = not symptom.startswith(_VAGUE) and candidate.shows(symptom) and variant.shows(symptom)
            if is_number and _alike(trial, symptom, candidate.outcome, variant.outcome, noisy=noisy):
                found.shared[symptom] += in_both
            elif in_both:
                (found.unlike if is_number else found.shared)[symptom] += 1
            elif symptom in candidate.symptoms:
                found.unexplained[symptom] += 1
            elif candidate.shows(symptom):
                found.absent[symptom] += 1
        return found

    def update(self, other: "Tally") -> None:
        for name, counts in vars(other).items():
            if counts:
                vars(self)[name].update(counts)

    @property
    def disagreements(self) -> int:
        return self.unlike.total() + self.absent.total() + self.unexplained.total()

    @property
    def shares_numbers(self) -> bool:
        return any(count and not symptom.startswith(_VAGUE) for symptom, count in self.shared.items())

    @property
    def score(self) -> int:
        return self.shared.total() - self.disagreements

    def convincing(self, *, noisy: bool) -> bool:
        """Whether the candidate makes the variant's mistake, whatever else it does.

        A wrong number convinces if it is the candidate's wherever the variant has it. A vague symptom, or noise, must
        come and go with the candidate's.
        """
        return not self.absent.total() and any(
            count and not self.unlike[symptom] and not (self.unexplained[symptom] and (noisy or _VAGUE in symptom))
            for symptom, count in self.shared.items()
        )


def _alike(trial: Trial, name: str, candidate: Outcome, variant: Outcome, *, noisy: bool) -> bool:
    ours, theirs = candidate.results[name], variant.results[name]
    if ours.dtype.kind != "f":
        return bool(((ours == theirs) | (trial.expected.tolerances.get(name, 0) == np.inf)).all())
    if noisy:
        errors = [max(float(excess(trial.expected, name, values).max()), 0.1) for values in (ours, theirs)]
        if max(errors) < np.inf:
            return max(errors) <= _NOISE_RATIO * min(errors)
    # The largest tolerance serves for all, since a mistake may put rounded values where the right ones are exact.
    tolerance = np.max(
        tolerances := np.asarray(trial.expected.tolerances.get(name, 0)), where=tolerances < np.inf, initial=0
    )
    with np.errstate(all="ignore"):
        theirs = theirs.astype(np.float64)
        allowed = 2 * tolerance + _RESIDUE * np.fmax.reduce(
            np.abs(theirs - trial.expected.values[name]), axis=None, initial=0
        )
        return bool(((np.abs(ours - theirs) <= allowed) | (ours == theirs) | (tolerances == np.inf)).all())
