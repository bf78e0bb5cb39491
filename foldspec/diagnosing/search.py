"""Finding the known mistake, or the pair of them, that behaves as a candidate does."""

from collections.abc import Iterable, Sequence

from foldspec.diagnosing.laboratory import Suspect, suspects
from foldspec.diagnosing.likeness import Likeness
from foldspec.diagnosing.pairs import additive_pairs
from foldspec.diagnosing.scales import Scales
from foldspec.judging.trial import Trial
from foldspec.oracles.catalogue import Mistake
from foldspec.runner.protocol import Kind
from foldspec.spec import general

_SAME_CASES = 0.9
_FEWEST_FOR_A_BRANCH = 5
_SHORTLIST, _SPREAD = 6, 14

Mistakes = tuple[Mistake, ...]


class Search:
    """`clauses` are the candidate's root causes, and `echoes` every clause that it was seen to break."""

    def __init__(self, scales: Scales, clauses: Sequence[str], echoes: set[str]) -> None:
        self._scales, self._candidate = scales, scales.candidate
        self._failing = [trial for trial in scales.trials if self._candidate[trial].symptoms]
        self._weighed: dict[Suspect, Likeness] = {}
        self._stateful = general.STATELESS in clauses
        spec = scales.trials[0].spec

        def remoteness(suspect: Suspect) -> tuple[bool, ...]:
            clause = spec.clause[suspect.mistakes[0].clause]
            near = {clause.id, clause.within}
            # Noise matches loosely, so among equals the exact forms get the first chance.
            return (
                near.isdisjoint(clauses) or suspect.is_noisy,
                near.isdisjoint(echoes) or suspect.is_noisy,
                suspect.is_noisy,
            )

        fitting = (
            each for each in suspects(spec.name) if (each.mistakes[0].clause == general.STATELESS) == self._stateful
        )
        self._line_up = sorted(fitting, key=remoteness)
        self.of_one_branch = self._is_ambiguous = False

    def mistakes(self) -> Mistakes:
        if self._stateful:
            self._weighed = {suspect: self._scales.weigh_in_order(suspect) for suspect in self._line_up}
            return self._best_convincing()
        witnesses = self._witnesses(self._failing)
        if not witnesses[0].is_small:
            self._line_up = [each for each in self._line_up if each.mistakes[0].past_a_size]
        found = self._exact(self._line_up, witnesses, self._scales.trials)
        if found or self._is_ambiguous:
            return found
        return (
            self._exact_in_one_branch(witnesses)
            or self._raising_alike()
            or self._exact_pair(witnesses)
            or self._best_convincing()
        )

    def _witnesses(self, failing: list[Trial]) -> list[Trial]:
        """The first failing trial, and the first that fails differently from it."""
        # Examples and saved failures, which have no name, are too plain to tell mistakes apart.
        telling = [trial for trial in failing if trial.case.name not in ("", *trial.spec.examples)] or failing
        by_kind: dict[object, Trial] = {}
        for trial in sorted(telling, key=_plainest_first):
            by_kind.setdefault((self._candidate[trial].symptoms, tuple(trial.case.options.items())[:1]), trial)
        return list(by_kind.values())[:2]

    def _exact(self, line_up: Iterable[Suspect], witnesses: list[Trial], trials: list[Trial]) -> Mistakes:
        """A suspect that agrees on the witnesses is tried on everything; where it errs becomes another witness."""
        tests, rivals = list(witnesses), dict[Mistakes, int]()
        for suspect in line_up:
            if self._scales.agrees(suspect, tests):
                likeness, counterexample = self._scales.weigh(suspect, trials, to_the_end=suspect.is_noisy)
                if counterexample is None and likeness.convincing(noisy=suspect.is_noisy):
                    if likeness.shares_numbers and not suspect.is_noisy:
                        return suspect.mistakes
                    rivals[suspect.mistakes] = min(likeness.disagreements, rivals.get(suspect.mistakes, len(trials)))
                if suspect.is_noisy:
                    self._weighed[suspect] = likeness
                elif counterexample:
                    tests.append(counterexample)
        # An exception, a NaN or noise can have many causes. If two fit it alike, it names neither.
        best = [mistakes for mistakes, misfits in rivals.items() if misfits == min(rivals.values())]
        self._is_ambiguous |= len(best) > 1
        return best[0] if len(best) == 1 else ()

    def _exact_in_one_branch(self, witnesses: list[Trial]) -> Mistakes:
        """A solution with a branch for each mode or dtype may err in one alone."""
        shared = set.intersection(*map(_branch, self._failing))
        if not shared or len(self._failing) < _FEWEST_FOR_A_BRANCH:
            return ()
        trials = [trial for trial in self._scales.trials if shared <= _branch(trial)]
        found = self._exact((each for each in self._line_up if not each.is_noisy), witnesses, trials)
        self.of_one_branch = bool(found)
        return found

    def _raising_alike(self) -> Mistakes:
        """A bad index raises in one style and wraps round in another, so such mistakes go by where they show alone."""
        failing, trials = set(self._failing), self._scales.trials
        raising = [trial for trial in self._failing if self._candidate[trial].outcome.had(Kind.RAISED)]
        if not raising or not raising[0].is_small or len(failing) > len(trials) / 2:
            return ()
        for suspect in self._line_up:
            is_raising = suspect.is_typical and suspect.mistakes[0].clause == general.RETURNS
            if is_raising and self._scales.behaviour(suspect, raising[0]).outcome.had(Kind.RAISED):
                shown = (trial for trial in trials if self._scales.behaviour(suspect, trial).symptoms)
                if _mostly_the_same(shown, failing):
                    return suspect.mistakes
        return ()

    def _exact_pair(self, witnesses: list[Trial]) -> Mistakes:
        scales = self._scales
        # A mistake with a problem that the candidate lacks could enter a pair only by being cancelled out.
        line_up = [each for each in self._line_up if not scales.has_own_problem(each, witnesses)]
        promising = self._most_promising(line_up)
        pairs = additive_pairs(scales, line_up, witnesses[0]) if witnesses[0].is_small else ()
        if found := self._exact(pairs, witnesses, scales.trials):
            return found
        for suspect in promising[:2]:
            self._weighed[suspect], _ = scales.weigh(suspect, scales.trials, to_the_end=True)
            if self._weighed[suspect].absent.total() < self._weighed[suspect].shared.total() / 10:
                rest = self._witnesses([trial for trial in self._failing if not scales.agrees(suspect, [trial])])
                seconds = (each for each in line_up if not scales.so_far(each).absent)
                return self._exact(filter(None, map(suspect.joined, seconds)), rest, scales.trials) if rest else ()
        return ()

    def _most_promising(self, line_up: list[Suspect]) -> list[Suspect]:
        """Those that share the most so far, ranked again on a spread of the failures, since witnesses leave ties."""
        seen = {suspect: self._scales.so_far(suspect) for suspect in line_up}
        sharing = [suspect for suspect in line_up if seen[suspect].shared.total() > seen[suspect].absent.total()]
        best = sorted(sharing, key=lambda suspect: (suspect.is_noisy, -seen[suspect].shared.total()))[:_SHORTLIST]
        spread = [trial for trial in self._failing[:: len(self._failing) // _SPREAD + 1] if trial.is_small]
        scores = {suspect: self._scales.weigh(suspect, spread, to_the_end=True)[0].score for suspect in best}
        return sorted(best, key=lambda suspect: -scores[suspect])

    def _best_convincing(self) -> Mistakes:
        """For a candidate that no suspect matches throughout. A tie names nobody."""
        scores = {
            suspect: likeness.score
            for suspect, likeness in self._weighed.items()
            if likeness.convincing(noisy=suspect.is_noisy)
        }
        best = {suspect.mistakes for suspect, score in scores.items() if score == max(scores.values())}
        return best.pop() if len(best) == 1 else ()


def _plainest_first(trial: Trial) -> tuple[bool, ...]:
    return not trial.is_small, trial.expected.needs_float64, trial.case.dtype != "float64"


def _branch(trial: Trial) -> set[str]:
    case = trial.case
    return {case.dtype, *(setting for setting in map(case.option, case.signature.defaults) if isinstance(setting, str))}


def _mostly_the_same(shown: Iterable[Trial], failing: set[Trial]) -> bool:
    """Stops reading `shown` once it has strayed too far."""
    both = strays = 0
    for trial in shown:
        both, strays = both + (trial in failing), strays + (trial not in failing)
        if strays > (1 - _SAME_CASES) * len(failing):
            return False
    return both >= _SAME_CASES * (len(failing) + strays)
