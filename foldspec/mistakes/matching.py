"""Weighing variants against one candidate, within a budget."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from foldspec.judging.examination import Attempt
from foldspec.judging.trial import Trial
from foldspec.mistakes.symptoms import Symptoms, Tally
from foldspec.mistakes.variants import Variant, VariantRunner

# Small calls and not seconds, so that a busy machine gives the same diagnosis.
_BUDGET = 800
_ELEMENTS_PER_CALL = 20_000
_MOST_REMEMBERED = 8000

Memory = dict[tuple[Variant, Trial], Symptoms]


class Matcher:
    """`memory` may be shared between candidates that get the same trials."""

    def __init__(self, runner: VariantRunner, attempts: Sequence[Attempt], memory: Memory) -> None:
        self._runner, self._memory = runner, memory
        self.candidate = {attempt.trial: Symptoms.of(attempt.trial, attempt.outcome) for attempt in attempts}
        # The cases begin with the ordinary ones, on which mistakes differ most clearly.
        self.trials = sorted(self.candidate, key=lambda trial: (not trial.is_small, not trial.case.cotangents))
        self.seen: dict[Variant, dict[Trial, Symptoms]] = defaultdict(dict)
        self._compared: dict[Variant, dict[Trial, Tally]] = defaultdict(dict)
        self._spent = 0

    def behaviour(self, variant: Variant, trial: Trial) -> Symptoms:
        if trial in self.seen[variant]:
            return self.seen[variant][trial]
        self._spent += 1 + trial.case.elements // _ELEMENTS_PER_CALL
        known = self._memory.get((variant, trial)) or Symptoms.of(trial, self._runner.run(variant.source, trial))
        if trial.is_small:
            self.seen[variant][trial] = known
            if len(variant.mistakes) == 1 and len(self._memory) < _MOST_REMEMBERED:
                self._memory[variant, trial] = known
        return known

    def agrees(self, variant: Variant, trials: Iterable[Trial]) -> bool:
        """False also when the budget does not stretch to finding out."""
        return all(
            (trial in self._compared[variant] or self._spent < _BUDGET)
            and not self._compare(variant, trial).disagreements
            for trial in trials
        )

    def weigh(self, variant: Variant, trials: list[Trial], *, to_the_end: bool) -> tuple[Tally, Trial | None]:
        """The tally, and the first trial which shows that the variant is not the whole story."""
        total, counterexample = Tally(), None
        for trial in trials:
            tally = self._compare(variant, trial)
            total.update(tally)
            if tally.disagreements and counterexample is None:
                counterexample = trial
            if counterexample and not to_the_end:
                break
        return total, counterexample

    def weigh_in_order(self, variant: Variant) -> Tally:
        """A mistake of state shows only in the candidate's own order of calls."""
        total, trials = Tally(), list(self.candidate)
        for trial, outcome in zip(trials, self._runner.run_afresh(variant.source, trials), strict=True):
            total.update(Tally.of(trial, self.candidate[trial], Symptoms.of(trial, outcome), noisy=False))
        return total

    def so_far(self, variant: Variant) -> Tally:
        total = Tally()
        for tally in self._compared[variant].values():
            total.update(tally)
        return total

    def has_own_problem(self, variant: Variant, trials: Iterable[Trial]) -> bool:
        seen = ((self.seen[variant].get(trial), self.candidate[trial]) for trial in trials)
        return any(theirs and theirs.outcome.problems and not ours.outcome.problems for theirs, ours in seen)

    def _compare(self, variant: Variant, trial: Trial) -> Tally:
        compared = self._compared[variant]
        if trial not in compared:
            theirs = self.behaviour(variant, trial)
            compared[trial] = Tally.of(trial, self.candidate[trial], theirs, noisy=variant.is_noisy)
        return compared[trial]
