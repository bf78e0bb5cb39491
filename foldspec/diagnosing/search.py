"""Finding the known mistake, or the pair of them, that behaves as a candidate does."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from foldspec.diagnosing.laboratory import Laboratory, Suspect, suspects
from foldspec.diagnosing.likeness import Behaviour, Likeness
from foldspec.judging.examination import Attempt
from foldspec.judging.trial import Trial
from foldspec.oracles.catalogue import Mistake
from foldspec.spec import general
from foldspec.spec.case import Array

# Calls and not seconds, so that a busy machine gives the same diagnosis.
_BUDGET = 1500
_ELEMENTS_PER_CALL = 50_000
_MOST_REMEMBERED = 8000
_PAIRS_TRIED = 24
_FEWEST_FOR_A_BRANCH = 5

Memory = dict[tuple[Suspect, Trial], Behaviour]


class Search:
    """`memory` may be shared between searches that use the same trials."""

    def __init__(self, laboratory: Laboratory, attempts: Sequence[Attempt], memory: Memory) -> None:
        self._laboratory, self._memory = laboratory, memory
        self._candidate = {attempt.trial: Behaviour.of(attempt.trial, attempt.outcome) for attempt in attempts}
        # Boundary cases begin with the ordinary ones, on which mistakes differ most clearly.
        self._trials = sorted(self._candidate, key=lambda trial: (not trial.is_small, not trial.case.cotangents))
        self._seen: Memory = {}
        self._weighed: dict[Suspect, Likeness] = {}
        self._disputed: dict[Suspect, list[Trial]] = {}
        self._spent = 0
        self._failing = [trial for trial in self._trials if self._candidate[trial].symptoms]
        everyone = suspects(self._trials[0].spec.name)
        self._stateful = [each for each in everyone if each.mistakes[0].clause == general.STATELESS]
        self._stateless = [each for each in everyone if each.mistakes[0].clause != general.STATELESS]

    def mistakes(self) -> tuple[Mistake, ...]:
        self._search(self._stateless, self._failing)
        return self._verdict()

    def stateful_mistakes(self) -> tuple[Mistake, ...]:
        """These show only in the candidate's own order of calls."""
        trials = list(self._candidate)
        for suspect in self._stateful:
            likeness = self._weighed[suspect] = Likeness()
            for trial, outcome in zip(trials, self._laboratory.run_afresh(suspect.source, trials), strict=True):
                likeness.add(trial, self._candidate[trial], Behaviour.of(trial, outcome), noisy=False)
        return self._verdict()

    def mistakes_of_one_branch(self) -> tuple[Mistake, ...]:
        """A solution with a branch for each mode or dtype may err in one alone. Only an exact match counts."""
        shared = set.intersection(*map(_branch, self._failing))
        self._trials = [trial for trial in self._trials if shared <= _branch(trial)]
        if not shared or len(self._failing) < _FEWEST_FOR_A_BRANCH:
            return ()
        self._weighed, self._disputed, self._spent = {}, {}, self._spent - _BUDGET // 4
        line_up = [each for each in self._stateless if not each.is_noisy]
        return self._verdict() if self._find_exact(line_up, self._witnesses(self._failing)) else ()

    def _search(self, line_up: list[Suspect], failing: list[Trial]) -> None:
        witnesses = self._witnesses(failing)
        if not witnesses[0].is_small:
            line_up = [each for each in line_up if self._agrees(each, self._trials[:2])]
        if self._find_exact(line_up, witnesses):
            return
        promising = self._most_promising(line_up, witnesses)
        for suspect in promising[:2]:
            self._weigh(suspect)
        # A mistake with a symptom that the candidate lacks could enter a pair only by being cancelled out.
        line_up = [each for each in line_up if not self._has_own_problem(each, witnesses)]
        if self._find_exact(self._additive_pairs(line_up, witnesses), witnesses):
            return
        partial = [each for each, seen in self._weighed.items() if len(each.mistakes) == 1 and seen.shared.total()]
        for base in sorted(partial, key=lambda each: -self._weighed[each].score)[:1]:
            rest = self._witnesses([trial for trial in self._disputed[base] if self._candidate[trial].symptoms])
            if rest and self._find_exact(filter(None, map(base.joined, line_up)), rest[:2]):
                return
        for suspect in promising[2:5]:
            self._weigh(suspect)

    def _witnesses(self, failing: list[Trial]) -> list[Trial]:
        """The first failing trial, and the first that fails differently from it."""
        telling = [trial for trial in failing if trial.case.name not in trial.spec.examples] or failing
        telling.sort(
            key=lambda trial: (not trial.is_small, trial.expected.needs_float64, trial.case.dtype != "float64")
        )
        by_kind: dict[object, Trial] = {}
        for trial in telling:
            by_kind.setdefault((self._candidate[trial].symptoms, tuple(trial.case.options.items())[:1]), trial)
        return list(by_kind.values())[:2]

    def _behaviour(self, suspect: Suspect, trial: Trial) -> Behaviour:
        key = suspect, trial
        if key not in self._seen:
            self._spent += 1 + trial.case.elements // _ELEMENTS_PER_CALL
            known = self._memory.get(key) or Behaviour.of(trial, self._laboratory.run(suspect.source, trial))
            if trial.is_small and len(suspect.mistakes) == 1 and len(self._memory) < _MOST_REMEMBERED:
                self._memory[key] = known
            if not trial.is_small:
                return known
            self._seen[key] = known
        return self._seen[key]

    def _compare(self, likeness: Likeness, suspect: Suspect, trial: Trial) -> bool:
        return likeness.add(trial, self._candidate[trial], self._behaviour(suspect, trial), noisy=suspect.is_noisy)

    def _agrees(self, suspect: Suspect, trials: Iterable[Trial]) -> bool:
        return self._spent < _BUDGET and all(self._compare(Likeness(), suspect, trial) for trial in trials)

    def _has_own_problem(self, suspect: Suspect, trials: list[Trial]) -> bool:
        seen = ((self._seen.get((suspect, trial)), self._candidate[trial]) for trial in trials)
        return any(theirs and theirs.outcome.problems and not ours.outcome.problems for theirs, ours in seen)

    def _weigh(self, suspect: Suspect) -> None:
        if suspect not in self._weighed and self._spent < _BUDGET:
            likeness = self._weighed[suspect] = Likeness()
            self._disputed[suspect] = [trial for trial in self._trials if not self._compare(likeness, suspect, trial)]

    def _find_exact(self, line_up: Iterable[Suspect], witnesses: list[Trial]) -> bool:
        """A suspect that agrees on the witnesses is tried on everything; where it errs becomes another witness."""
        tests = list(witnesses)
        # Noise matches loosely, so exact forms get the first chance.
        for suspect in sorted(line_up, key=lambda suspect: suspect.is_noisy):
            if self._agrees(suspect, tests):
                self._weigh(suspect)
                if self._disputed.get(suspect) == []:
                    return True
                tests += self._disputed.get(suspect, [])[:1]
        return False

    def _most_promising(self, line_up: list[Suspect], witnesses: list[Trial]) -> list[Suspect]:
        scores = {}
        for suspect in line_up:
            likeness = Likeness()
            for trial in witnesses if self._spent < _BUDGET else ():
                self._compare(likeness, suspect, trial)
            if likeness.shared.total() > likeness.absent.total():
                scores[suspect] = likeness.score
        return sorted(scores, key=lambda suspect: (suspect.is_noisy, -scores[suspect]))

    def _additive_pairs(self, line_up: list[Suspect], witnesses: list[Trial]) -> Iterator[Suspect]:
        """Pairs whose errors, added up, come closest to the candidate's."""
        trials = [trial for trial in witnesses if trial.is_small]
        known = [each for each in line_up if all((each, trial) in self._seen for trial in trials)]
        if not trials or not known:
            return
        errors = np.hstack([self._errors(trial, [self._seen[each, trial] for each in known]) for trial in trials])
        target, errors = errors[0], errors[1:]
        alone = np.square(errors).sum(axis=1) - 2 * errors @ target
        residue = alone[:, None] + alone + 2 * errors @ errors.T
        shows = np.asarray(errors.any(axis=1))
        residue[~np.triu(shows[:, None] & shows, 1)] = np.inf
        order = np.argsort(residue, axis=None, kind="stable")[: np.isfinite(residue).sum()]
        pairs = (known[place // len(known)].joined(known[place % len(known)]) for place in order)
        yield from islice(filter(None, pairs), _PAIRS_TRIED)

    def _errors(self, trial: Trial, behaviours: list[Behaviour]) -> Array:
        """A row for the candidate and one for each behaviour; each result is scaled by the candidate's error in it."""
        everyone, columns = [self._candidate[trial], *behaviours], []
        for name, right in trial.expected.values.items():
            given = [each.outcome.results[name] if name in each.symptoms else right for each in everyone]
            errors = (np.array(given, dtype=np.float64) - right).reshape(len(everyone), -1)
            columns.append((errors / (np.linalg.norm(errors[0]) or 1)).clip(-1e6, 1e6))
        return np.hstack(columns)

    def _verdict(self) -> tuple[Mistake, ...]:
        """The best convincing suspect. A second mistake must add something, and a tie names nobody."""
        convincing = {
            suspect: (likeness.score, -len(suspect.mistakes), not suspect.is_noisy)
            for suspect, likeness in self._weighed.items()
            if likeness.convincing(noisy=suspect.is_noisy)
            and (len(suspect.mistakes) == 1 or likeness.disagreements <= likeness.shared.total() / 50)
        }
        best = {suspect.mistakes for suspect, rank in convincing.items() if rank == max(convincing.values())}
        return best.pop() if len(best) == 1 else ()


def _branch(trial: Trial) -> set[str]:
    case = trial.case
    return {case.dtype, *(setting for setting in map(case.option, case.signature.defaults) if isinstance(setting, str))}
