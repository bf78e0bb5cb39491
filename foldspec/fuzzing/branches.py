"""A search for cases that reach a candidate's rare and untaken branches, and that are irregular once they are there.

A shortcut is wrong where its guard lets too much through. So each case that takes a rare way is edited again and
again, and an edit is kept if it still takes that way. Only some of these calls need the oracle.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from foldspec.cases.edits import RandomEdits
from foldspec.cases.space import Space
from foldspec.definition.case import Case
from foldspec.definition.generator import Rng
from foldspec.judging.examination import Examination

# A way is rare if less than this share of the judged cases took it, and new while fewer than so many have.
_RARE, _NEW = 0.2, 6
_PARENTS = 8
_HEAVIEST = 600_000
_WEIGHT_PER_CALL = 60_000
# One in so many of the edits that keep to a rare way is judged.
_JUDGED = 4


class Branches:
    def __init__(self, space: Space, rng: Rng) -> None:
        self._space, self._rng = space, rng
        self._taken, self._judged = Counter[str](), 0
        self._parents: dict[str, list[Case]] = {}

    def learn(self, case: Case, ways: frozenset[str]) -> None:
        self._judged += 1
        self._taken.update(ways)
        for way in sorted(ways):
            parents = self._parents.setdefault(way, [])
            if len(parents) < _PARENTS:
                parents.append(case)
            elif self._rng.integers(self._taken[way]) < _PARENTS and self._is_light(case):
                self._replace(parents, case)

    def rare_parent(self) -> Case | None:
        """A case that took a rare way, the rarer the likelier."""
        way = self._pick([way for way in self._parents if self._is_rare(way)])
        return min(self._some_parents(way, 2), key=lambda case: case.elements) if way else None

    def explore(self, examination: Examination, numbers: list[int], calls: int) -> Iterator[Case]:
        """Makes about so many small calls, and yields the cases that are worth judging."""
        edits, found = RandomEdits(self._space, self._rng, numbers, _HEAVIEST), Counter[str]()
        while calls > 0 and (way := self._pick(self._targets())):
            calls -= 1
            (parent,) = self._some_parents(way, 1)
            case = edits.of(parent) if self._is_light(parent) else None
            if case is None or not (outcome := examination.probe(case)):
                continue
            calls -= self._space.weight(case.sizes) // _WEIGHT_PER_CALL
            new = sorted(each for each in outcome.ways if self._taken[each] + found[each] < _NEW)
            found.update(new)
            for each in new:
                self._parents.setdefault(each, []).append(case)
            stays = way in outcome.ways and self._is_rare(way)
            if stays or (way in outcome.ways and self._rng.random() < 0.3):
                self._replace(self._parents[way], case)
            if outcome.problems or new or (stays and self._rng.integers(_JUDGED) == 0):
                yield case
            if outcome.ended_the_process:
                return

    def _targets(self) -> list[str]:
        """The rare ways, and the only ways yet taken at their branches."""
        at_branch = Counter(way.rpartition(">")[0] for way in self._parents)
        wanted = (way for way in self._parents if self._is_rare(way) or at_branch[way.rpartition(">")[0]] == 1)
        return [way for way in wanted if any(map(self._is_light, self._parents[way]))]

    def _pick(self, ways: list[str]) -> str | None:
        if not ways:
            return None
        chances = np.array([1 / (self._taken[way] + _NEW) for way in ways]) ** 0.5
        return ways[self._rng.choice(len(ways), p=chances / chances.sum())]

    def _some_parents(self, way: str, count: int) -> list[Case]:
        return [self._parents[way][place] for place in self._rng.integers(len(self._parents[way]), size=count)]

    def _replace(self, parents: list[Case], case: Case) -> None:
        """The first stays, since a walk can end where nothing shows, as with every position masked."""
        parents[1:] = [*parents[1:], case][-(_PARENTS - 1) :]

    def _is_rare(self, way: str) -> bool:
        return self._taken[way] < _RARE * self._judged

    def _is_light(self, case: Case) -> bool:
        return case.elements <= _HEAVIEST or self._space.weight(case.sizes) <= _HEAVIEST
