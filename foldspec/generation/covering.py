"""A covering array, made one row at a time: every pair of levels, and as many triples as those rows can hold.

A library's array cannot stop at a budget, pin a level, or discount the rows that a masking level hides.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foldspec.definition.generator import Factor, Rng

# The level of each factor, by name.
Levels = Mapping[str, str]

# Worth far more than any pair, so that every level comes early. A triple is worth far less than one.
_FIRST_USE, _TRIPLE, _BASELINE = 1e6, 1e-3, 1.0


class CoveringArray:
    """Two levels need not meet if each is low-priority or masking. A `large` array has no low-priority one."""

    def __init__(self, factors: Sequence[Factor], rng: Rng, *, large: bool = False) -> None:
        self._rng = rng
        kept = [(each, x) for each in factors for x in each.levels if not (large and x in each.low_priority)]
        self._names = [(factor.name, level) for factor, level in kept]
        self._places = {name: place for place, name in enumerate(self._names)}
        owners = np.array([factors.index(factor) for factor, _ in kept])
        self._members = {factor.name: np.flatnonzero(owners == place) for place, factor in enumerate(factors)}
        self._masking = np.array([x in each.masking or (large and x in each.expensive) for each, x in kept])
        self._baseline = np.array([each.usually_baseline and x == each.baseline for each, x in kept]) * _BASELINE
        self._low_priority = np.array([level in factor.low_priority for factor, level in kept])
        special = self._masking | self._low_priority
        # The pairs of the factors with the most levels decide the number of rows, so they weigh the most.
        widths = np.bincount(owners)[owners]
        self._pairs = np.outer(widths, widths) * ((owners[:, None] != owners) & ~np.outer(special, special)) * 1.0
        self._unused = np.ones(len(kept))
        self._triples = np.ones((len(kept),) * 3, bool)

    def rows_until_covered(self) -> Iterator[Levels]:
        """The pairs with low-priority levels come last."""
        for low_priority in (False, True):
            wanted = ~self._low_priority | low_priority
            while self._pairs[np.ix_(wanted, wanted)].any():
                yield self.row(low_priority=low_priority)

    def row(self, pinned: Levels | None = None, *, may_mask: bool = True, low_priority: bool = True) -> Levels:
        pinned = pinned or {}
        chosen = [self._places[each] for each in pinned.items() if each in self._places]
        free = {
            x: each[~self._low_priority[each] | low_priority] for x, each in self._members.items() if x not in pinned
        }
        if free and not self._masking[chosen].any():
            chosen.append(self._neediest(np.concatenate(list(free.values())), chosen, may_mask))
            del free[self._names[chosen[-1]][0]]
        masking = [place for place in chosen if self._masking[place]]
        # Unless the row is masked, this is `chosen` itself, and grows with it.
        seeing = masking or chosen
        # What each level would add to the row as it stands.
        gains = self._pairs[seeing].sum(0) + self._baseline + _FIRST_USE * self._unused * (not masking)
        gains += _TRIPLE * self._triples[np.ix_(seeing, chosen)].sum((0, 1))
        gains[self._masking] = -np.inf
        for levels in sorted(free.values(), key=lambda levels: -len(levels) * self._rng.uniform(0.6, 1)):
            place = int(levels[(gains[levels] + self._noise(len(levels))).argmax()])
            triples = _TRIPLE * self._triples[place, seeing].sum(0)
            gains += triples if masking else self._pairs[place] + 2 * triples + _TRIPLE * self._triples[place, place]
            chosen.append(place)
        self._record(chosen, seeing)
        return {**dict(self._names[place] for place in sorted(chosen)), **pinned}

    def _neediest(self, levels: np.ndarray, chosen: list[int], may_mask: bool) -> int:
        partners = np.array([*levels[~self._masking[levels]], *chosen], int)
        need = _FIRST_USE * self._unused[levels] + self._pairs[np.ix_(levels, partners)].sum(1)
        need += self._baseline[levels] + self._noise(len(levels))
        return int(levels[np.argmax(np.where(self._masking[levels] & (not may_mask), -1, need))])

    def _record(self, chosen: list[int], seeing: list[int]) -> None:
        self._unused[seeing] = 0
        self._pairs[np.ix_(seeing, chosen)] = self._pairs[np.ix_(chosen, seeing)] = 0
        for axes in ((seeing, chosen, chosen), (chosen, seeing, chosen), (chosen, chosen, seeing)):
            self._triples[np.ix_(*axes)] = False

    def _noise(self, count: int) -> np.ndarray:
        return self._rng.random(count) * (_TRIPLE / 2)
