"""The cases of a small suite. A few of every kind catch more mistakes in their time than all of a few kinds do."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, pairwise, zip_longest

from foldspec.definition.case import Case
from foldspec.definition.general import STATELESS
from foldspec.definition.generator import Rng
from foldspec.generation.stages import is_drawn
from foldspec.judging.answers import Answers
from foldspec.judging.trial import Trial
from foldspec.mistakes.strength import Wrong, catches, is_wide, lacks_a_drawn_catch, measured, weakly_caught, wide
from foldspec.mistakes.variants import Variant

# A case of these kinds says something only after the one before it.
_CONSECUTIVE = ("forward-sequence", "sequence", "near-duplicates", "degenerate")
# A medium case varies every factor and passes the first tiles too. Tiny ones that vary every factor decide a score.
_TURNS = {"medium": 22, "plain": 6, "pairs": 3}
# In what one small tensor costs to pass and check: the rest of a call, and a whole sample.
_CALL, _BUDGET = 4, 1550
_ELEMENTS_LIKE_A_TENSOR = 4000
# One such case would take the time of dozens.
_WITH_MANY_CALLS = ("after_many_calls", "before_many_calls")
# For a solution that the sample catches weakly, the cases to add are chosen among so many that catch it.
_OFFERS = 30


def few_of(answers: Answers, pool: list[Trial], wrong: Sequence[Wrong], rng: Rng) -> list[Trial]:
    """A sample, and a few more that catch the wrong solutions which it lets through and that test every clause."""
    chosen = sample(pool, rng)
    chosen |= _further_catchers(answers, pool, [trial for trial in pool if trial in chosen], wrong)
    for trial in pool:
        if trial.clauses.difference(*(each.clauses for each in chosen)):
            chosen.add(trial)
    chosen = _with_what_they_follow(pool, chosen)
    return [trial for trial in pool if trial in chosen]


def sample(pool: Sequence[Trial], rng: Rng) -> set[Trial]:
    """The kinds take turns until the budget is spent."""
    kinds = defaultdict[str, list[Trial]](list)
    for place in rng.permutation(len(pool)):
        if pool[place].case.company not in _WITH_MANY_CALLS:
            kinds[pool[place].case.kind].append(pool[place])
    turns = {kind: _TURNS.get(kind, 1) for kind in kinds}
    queues = [kinds[kind][start::count] for kind, count in turns.items() for start in range(count)]
    chosen = set[Trial]()
    for trial in filter(None, chain.from_iterable(zip_longest(*queues))):
        if sum(_cost(each.case) for each in chosen) >= _BUDGET:
            break
        chosen |= _with_what_they_follow(pool, {trial})
    return chosen


def _further_catchers(answers: Answers, pool: list[Trial], sampled: list[Trial], wrong: Sequence[Wrong]) -> set[Trial]:
    """Each time, the trial that helps against the most solutions."""
    caught, added = measured(answers, wrong, sampled), set[Trial]()
    weak = weakly_caught(caught)
    # Any other case would catch a stale cache only after calls that the sample may lack.
    whole = [trial for trial in pool if trial.case.kind in _CONSECUTIVE or trial.case.company]
    stale: dict[Wrong, str] = {x: weak[x] for x in weak if isinstance(x, Variant) and x.mistakes[0].clause == STATELESS}
    offers = catches(answers, stale, whole, enough=_OFFERS)
    offers |= catches(answers, {x: weak[x] for x in weak if not offers.get(x)}, pool, enough=_OFFERS)

    def helps(trial: Trial, each: Wrong) -> bool:
        found = caught[each]
        return trial not in found and (
            not found
            or (is_wide(trial, offers[each][trial]) and len(wide(found)) < 2)
            or (is_drawn(trial.case) and lacks_a_drawn_catch(each, found))
        )

    def served_by(trial: Trial) -> list[Wrong]:
        return [each for each, offered in offers.items() if trial in offered and helps(trial, each)]

    while served := served_by(best := max(pool, key=lambda trial: len(served_by(trial)))):
        added.add(best)
        for each in served:
            caught[each][best] = offers[each][best]
    return added


def _with_what_they_follow(pool: Sequence[Trial], chosen: Collection[Trial]) -> set[Trial]:
    earlier = (x for x, trial in pairwise(pool) if trial in chosen and x.case.kind == trial.case.kind in _CONSECUTIVE)
    return {*chosen, *earlier}


def _cost(case: Case) -> int:
    tensors = len(case.arrays) + len(case.output_shapes) + len(case.differentiated)
    return _CALL + tensors + case.elements // _ELEMENTS_LIKE_A_TENSOR
