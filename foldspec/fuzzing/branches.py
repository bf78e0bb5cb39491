"""A search for cases that reach a candidate's rare and untaken branches, and that are irregular once they are there.

A shortcut is wrong where its guard lets too much through. So each case that takes a rare branch is edited again and
again, and an edit is kept if it still takes that branch. Only some of these calls need the oracle.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from foldspec.definition.case import Case
from foldspec.definition.cost import LONG, cost
from foldspec.definition.generator import Rng
from foldspec.fuzzing.sweeps import RARE
from foldspec.generation.edits import RandomEdits
from foldspec.generation.space import Space
from foldspec.judging.examination import Examination

# A branch is new while fewer than so many cases have taken it.
_NEW = 6
_PARENTS = 8
_COST_PER_CALL = 60_000
# One in so many of the edits that keep to a rare branch is judged.
_JUDGED = 4


class Branches:
    def __init__(self, space: Space, rng: Rng) -> None:
        self._space, self._rng = space, rng
        self._taken, self._judged = Counter[str](), 0
        self._parents: dict[str, list[Case]] = {}

    def learn(self, case: Case, branches: frozenset[str]) -> None:
        self._judged += 1
        self._taken.update(branches)
        for branch in sorted(branches):
            parents = self._parents.setdefault(branch, [])
            if len(parents) < _PARENTS:
                parents.append(case)
            elif self._rng.integers(self._taken[branch]) < _PARENTS and self._is_cheap(case):
                self._replace(parents, case)

    def explore(self, examination: Examination, numbers: list[int], calls: int) -> Iterator[Case]:
        """Makes about so many small calls, and yields the cases that are worth judging."""
        edits, found = RandomEdits(self._space, self._rng, numbers, LONG), Counter[str]()
        while calls > 0 and (branch := self._pick(self._targets())):
            calls -= 1
            parent = self._parents[branch][self._rng.integers(len(self._parents[branch]))]
            case = edits.of(parent) if self._is_cheap(parent) else None
            if case is None or not (outcome := examination.probe(case)):
                continue
            calls -= cost(case) // _COST_PER_CALL
            new = sorted(each for each in outcome.branches if self._taken[each] + found[each] < _NEW)
            found.update(new)
            for each in new:
                self._parents.setdefault(each, []).append(case)
            stays = branch in outcome.branches and self._is_rare(branch)
            if stays or (branch in outcome.branches and self._rng.random() < 0.3):
                self._replace(self._parents[branch], case)
            if outcome.problems or new or (stays and self._rng.integers(_JUDGED) == 0):
                yield case
            if outcome.ended_the_process:
                return

    def _targets(self) -> list[str]:
        """The rare branches, and those whose other side no case has taken."""
        sides = Counter(branch.rpartition(">")[0] for branch in self._parents)
        wanted = (branch for branch in self._parents if self._is_rare(branch) or sides[branch.rpartition(">")[0]] == 1)
        return [branch for branch in wanted if any(map(self._is_cheap, self._parents[branch]))]

    def _pick(self, branches: list[str]) -> str | None:
        if not branches:
            return None
        chances = np.array([1 / (self._taken[branch] + _NEW) for branch in branches]) ** 0.5
        return branches[self._rng.choice(len(branches), p=chances / chances.sum())]

    def _replace(self, parents: list[Case], case: Case) -> None:
        """The first stays, since a walk can end where nothing shows, as with every position masked."""
        parents[1:] = [*parents[1:], case][-(_PARENTS - 1) :]

    def _is_rare(self, branch: str) -> bool:
        return self._taken[branch] < RARE * self._judged

    def _is_cheap(self, case: Case) -> bool:
        return cost(case) <= LONG
