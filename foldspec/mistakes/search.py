"""Finding the known mistake, or the pair of them, that behaves as a candidate does."""

from collections.abc import Iterable, Sequence

from foldspec.definition import general
from foldspec.definition.mistake import Mistake
from foldspec.judging.trial import Trial
from foldspec.mistakes.matching import Matcher
from foldspec.mistakes.pairs import additive_pairs
from foldspec.mistakes.symptoms import Tally
from foldspec.mistakes.variants import Variant

_SHORTLIST, _SPREAD = 6, 14

Mistakes = tuple[Mistake, ...]


class MistakeSearch:
    """`clauses` are the candidate's root causes, and `broken` every clause that it was seen to break."""

    def __init__(self, matcher: Matcher, variants: Sequence[Variant], clauses: Sequence[str], broken: set[str]) -> None:
        self._matcher, self._candidate = matcher, matcher.candidate
        self._failing = [trial for trial in matcher.trials if self._candidate[trial].symptoms]
        self._weighed: dict[Variant, Tally] = {}
        self._stateful = general.STATELESS in clauses
        spec = matcher.trials[0].spec

        def remoteness(variant: Variant) -> tuple[bool, ...]:
            clause = spec.clause[variant.mistakes[0].clause]
            near = {clause.id, clause.within}
            # Noise matches loosely, so among equals the exact forms get the first chance.
            return (
                near.isdisjoint(clauses) or variant.is_noisy,
                near.isdisjoint(broken) or variant.is_noisy,
                variant.is_noisy,
            )

        fitting = (each for each in variants if (each.mistakes[0].clause == general.STATELESS) == self._stateful)
        self._line_up = sorted(fitting, key=remoteness)
        self._is_ambiguous = False

    def mistakes(self) -> Mistakes:
        if self._stateful:
            self._weighed = {variant: self._matcher.weigh_in_order(variant) for variant in self._line_up}
            return self._best_convincing()
        witnesses = self._witnesses(self._failing)
        if not witnesses[0].is_small:
            self._line_up = [each for each in self._line_up if each.mistakes[0].past_a_size]
        found = self._exact(self._line_up, witnesses)
        if found or self._is_ambiguous:
            return found
        return self._exact_pair(witnesses) or self._best_convincing()

    def _witnesses(self, failing: list[Trial]) -> list[Trial]:
        """The first failing trial, and the first that fails differently from it."""
        # Examples and saved failures, which have no name, are too plain to tell mistakes apart.
        drawn = [trial for trial in failing if trial.case.name not in ("", *trial.spec.examples)] or failing
        by_kind: dict[object, Trial] = {}
        for trial in sorted(drawn, key=_plainest_first):
            by_kind.setdefault((self._candidate[trial].symptoms, tuple(trial.case.options.items())[:1]), trial)
        return list(by_kind.values())[:2]

    def _exact(self, line_up: Iterable[Variant], witnesses: list[Trial]) -> Mistakes:
        """A variant that agrees on the witnesses is tried on everything; where it errs becomes another witness."""
        tests, rivals, trials = list(witnesses), dict[Mistakes, int](), self._matcher.trials
        for variant in line_up:
            if self._matcher.agrees(variant, tests):
                tally, counterexample = self._matcher.weigh(variant, trials, to_the_end=variant.is_noisy)
                if counterexample is None and tally.convincing(noisy=variant.is_noisy):
                    if tally.shares_numbers and not variant.is_noisy:
                        return variant.mistakes
                    rivals[variant.mistakes] = min(tally.disagreements, rivals.get(variant.mistakes, len(trials)))
                if variant.is_noisy:
                    self._weighed[variant] = tally
                elif counterexample:
                    tests.append(counterexample)
        # An exception, a NaN or noise can have many causes. If two fit it alike, it names neither.
        best = [mistakes for mistakes, misfits in rivals.items() if misfits == min(rivals.values())]
        self._is_ambiguous |= len(best) > 1
        return best[0] if len(best) == 1 else ()

    def _exact_pair(self, witnesses: list[Trial]) -> Mistakes:
        matcher = self._matcher
        # A mistake with a problem that the candidate lacks could enter a pair only by being cancelled out.
        line_up = [each for each in self._line_up if not matcher.has_own_problem(each, witnesses)]
        pairs = additive_pairs(matcher, line_up, witnesses[0]) if witnesses[0].is_small else ()
        if found := self._exact(pairs, witnesses):
            return found
        if (first := self._most_promising(line_up)) is None:
            return ()
        self._weighed[first], _ = matcher.weigh(first, matcher.trials, to_the_end=True)
        rest = self._witnesses([trial for trial in self._failing if not matcher.agrees(first, [trial])])
        seconds = (each for each in line_up if not matcher.so_far(each).absent)
        return self._exact(filter(None, map(first.joined, seconds)), rest) if rest else ()

    def _most_promising(self, line_up: list[Variant]) -> Variant | None:
        """Of those that share the most so far, the best on a spread of the failures, since witnesses leave ties."""
        seen = {variant: self._matcher.so_far(variant) for variant in line_up}
        sharing = [variant for variant in line_up if seen[variant].shared.total() > seen[variant].absent.total()]
        best = sorted(sharing, key=lambda variant: (variant.is_noisy, -seen[variant].shared.total()))[:_SHORTLIST]
        spread = [trial for trial in self._failing[:: len(self._failing) // _SPREAD + 1] if trial.is_small]
        return max(best, key=lambda each: self._matcher.weigh(each, spread, to_the_end=True)[0].score, default=None)

    def _best_convincing(self) -> Mistakes:
        """For a candidate that no variant matches throughout. A tie names nobody."""
        scores = {
            variant: tally.score for variant, tally in self._weighed.items() if tally.convincing(noisy=variant.is_noisy)
        }
        best = {variant.mistakes for variant, score in scores.items() if score == max(scores.values())}
        return best.pop() if len(best) == 1 else ()


def _plainest_first(trial: Trial) -> tuple[bool, ...]:
    return not trial.is_small, trial.expected.needs_float64, trial.case.dtype != trial.spec.signature.float_dtypes[0]
