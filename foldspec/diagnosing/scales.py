"""Weighing suspects against one candidate, within a budget."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from foldspec.diagnosing.laboratory import Laboratory, Suspect
from foldspec.diagnosing.likeness import Behaviour, Likeness
from foldspec.judging.examination import Attempt
from foldspec.judging.trial import Trial

# Small calls and not seconds, so that a busy machine gives the same diagnosis.
_BUDGET = 800
_ELEMENTS_PER_CALL = 20_000
_MOST_REMEMBERED = 8000
# In extreme cases, two programs with one mistake may still round or overflow differently.
_FORGIVEN_SHARE = 0.05

Memory = dict[tuple[Suspect, Trial], Behaviour]


class Scales:
    """`memory` may be shared between candidates that get the same trials."""

    def __init__(self, laboratory: Laboratory, attempts: Sequence[Attempt], memory: Memory) -> None:
        self._laboratory, self._memory = laboratory, memory
        self.candidate = {attempt.trial: Behaviour.of(attempt.trial, attempt.outcome) for attempt in attempts}
        # The cases begin with the ordinary ones, on which mistakes differ most clearly.
        self.trials = sorted(self.candidate, key=lambda trial: (not trial.is_small, not trial.case.cotangents))
        self.seen: dict[Suspect, dict[Trial, Behaviour]] = defaultdict(dict)
        self._compared: dict[Suspect, dict[Trial, Likeness]] = defaultdict(dict)
        self._spent = 0

    def behaviour(self, suspect: Suspect, trial: Trial) -> Behaviour:
        if trial in self.seen[suspect]:
            return self.seen[suspect][trial]
        self._spent += 1 + trial.case.elements // _ELEMENTS_PER_CALL
        known = self._memory.get((suspect, trial)) or Behaviour.of(trial, self._laboratory.run(suspect.source, trial))
        if trial.is_small:
            self.seen[suspect][trial] = known
            if len(suspect.mistakes) == 1 and len(self._memory) < _MOST_REMEMBERED:
                self._memory[suspect, trial] = known
        return known

    def agrees(self, suspect: Suspect, trials: Iterable[Trial]) -> bool:
        """False also when the budget does not stretch to finding out."""
        return all(
            (trial in self._compared[suspect] or self._spent < _BUDGET)
            and not self._compare(suspect, trial).disagreements
            for trial in trials
        )

    def weigh(self, suspect: Suspect, trials: list[Trial], *, to_the_end: bool) -> tuple[Likeness, Trial | None]:
        """The likeness, and the first trial which shows that the suspect is not the whole story."""
        total, counterexample = Likeness(), None
        patience = _FORGIVEN_SHARE * sum(bool(self.candidate[trial].symptoms) for trial in trials)
        for trial in trials:
            likeness = self._compare(suspect, trial)
            total.update(likeness)
            if likeness.disagreements and counterexample is None:
                patience -= 1
                if patience < 0 or likeness.disagreements > likeness.unlike.total():
                    counterexample = trial
            if counterexample and not to_the_end:
                break
        return total, counterexample

    def weigh_in_order(self, suspect: Suspect) -> Likeness:
        """A mistake of state shows only in the candidate's own order of calls."""
        total, trials = Likeness(), list(self.candidate)
        for trial, outcome in zip(trials, self._laboratory.run_afresh(suspect.source, trials), strict=True):
            total.update(Likeness.of(trial, self.candidate[trial], Behaviour.of(trial, outcome), noisy=False))
        return total

    def so_far(self, suspect: Suspect) -> Likeness:
        total = Likeness()
        for likeness in self._compared[suspect].values():
            total.update(likeness)
        return total

    def has_own_problem(self, suspect: Suspect, trials: Iterable[Trial]) -> bool:
        seen = ((self.seen[suspect].get(trial), self.candidate[trial]) for trial in trials)
        return any(theirs and theirs.outcome.problems and not ours.outcome.problems for theirs, ours in seen)

    def _compare(self, suspect: Suspect, trial: Trial) -> Likeness:
        compared = self._compared[suspect]
        if trial not in compared:
            theirs = self.behaviour(suspect, trial)
            compared[trial] = Likeness.of(trial, self.candidate[trial], theirs, noisy=suspect.is_noisy)
        return compared[trial]
