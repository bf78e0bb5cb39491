"""A covering array, made one row at a time: every pair of levels, and as many triples as those rows can hold.

A library's array cannot stop at a budget, pin a level, or discount the rows that a narrowing level blinds.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foldspec.definition.generator import Factor, Rng

# The level of each factor, by name.
Levels = Mapping[str, str]

# Worth far more than any pair, so that every level comes early. A triple is worth far less than one.
_FIRST_USE, _TRIPLE, _PLAINNESS = 1e6, 1e-3, 1.0


class CoveringArray:
    """Two levels need not meet if each is fine or narrowing. A `large` array has no fine levels."""

    def __init__(self, factors: Sequence[Factor], rng: Rng, *, large: bool = False) -> None:
        self._rng = rng
        kept = [
            (factor, level) for factor in factors for level in factor.levels if not (large and level in factor.fine)
        ]
        self._names = [(factor.name, level) for factor, level in kept]
        self._places = {name: place for place, name in enumerate(self._names)}
        owners = np.array([factors.index(factor) for factor, _ in kept])
        self._members = {factor.name: np.flatnonzero(owners == place) for place, factor in enumerate(factors)}
        self._narrowing = np.array([x in each.narrowing or (large and x in each.costly) for each, x in kept])
        self._plain = np.array([each.usually_plain and x == next(iter(each.levels)) for each, x in kept]) * _PLAINNESS
        self._fine = np.array([level in factor.fine for factor, level in kept])
        special = self._narrowing | self._fine
        # The pairs of the factors with the most levels decide the number of rows, so they weigh the most.
        widths = np.bincount(owners)[owners]
        self._pairs = np.outer(widths, widths) * ((owners[:, None] != owners) & ~np.outer(special, special)) * 1.0
        self._unused = np.ones(len(kept))
        self._triples = np.ones((len(kept),) * 3, bool)

    def rows_until_covered(self, *, fine: bool = True) -> Iterator[Levels]:
        wanted = ~self._fine | fine
        while self._pairs[np.ix_(wanted, wanted)].any():
            yield self.row(fine=fine)

    def row(self, pinned: Levels | None = None, *, may_narrow: bool = True, fine: bool = True) -> Levels:
        chosen = [self._places[each] for each in (pinned or {}).items()]
        free = {name: levels[~self._fine[levels] | fine] for name, levels in self._members.items()}
        free = {name: levels for name, levels in free.items() if name not in (pinned or {})}
        if free and not self._narrowing[chosen].any():
            chosen.append(self._neediest(np.concatenate(list(free.values())), chosen, may_narrow))
            del free[self._names[chosen[-1]][0]]
        blinding = [place for place in chosen if self._narrowing[place]]
        # Unless the row is blinded, this is `chosen` itself, and grows with it.
        seeing = blinding or chosen
        # What each level would add to the row as it stands.
        gains = self._pairs[seeing].sum(0) + self._plain + _FIRST_USE * self._unused * (not blinding)
        gains += _TRIPLE * self._triples[np.ix_(seeing, chosen)].sum((0, 1))
        gains[self._narrowing] = -np.inf
        for levels in sorted(free.values(), key=lambda levels: -len(levels) * self._rng.uniform(0.6, 1)):
            place = int(levels[(gains[levels] + self._noise(len(levels))).argmax()])
            triples = _TRIPLE * self._triples[place, seeing].sum(0)
            gains += triples if blinding else self._pairs[place] + 2 * triples + _TRIPLE * self._triples[place, place]
            chosen.append(place)
        self._record(chosen, seeing)
        return dict(self._names[place] for place in sorted(chosen))

    def _neediest(self, levels: np.ndarray, chosen: list[int], may_narrow: bool) -> int:
        partners = np.array([*levels[~self._narrowing[levels]], *chosen], int)
        need = _FIRST_USE * self._unused[levels] + self._pairs[np.ix_(levels, partners)].sum(1)
        need += self._plain[levels] + self._noise(len(levels))
        return int(levels[np.argmax(np.where(self._narrowing[levels] & (not may_narrow), -1, need))])

    def _record(self, chosen: list[int], seeing: list[int]) -> None:
        self._unused[seeing] = 0
        self._pairs[np.ix_(seeing, chosen)] = self._pairs[np.ix_(chosen, seeing)] = 0
        for axes in ((seeing, chosen, chosen), (chosen, seeing, chosen), (chosen, chosen, seeing)):
            self._triples[np.ix_(*axes)] = False

    def _noise(self, count: int) -> np.ndarray:
        return self._rng.random(count) * (_TRIPLE / 2)
