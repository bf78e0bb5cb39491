"""A gate is a way at a branch that only long inputs take. The code behind it has met none of the small sweeps.

So they are made again there, from the plainest case that still passes the gate.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

from foldspec.cases import long
from foldspec.cases.covering import Levels
from foldspec.cases.space import Space
from foldspec.definition.case import Case
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Sizes

# The ways that a call takes, unjudged.
Probe = Callable[[Case], frozenset[str]]
Aim = Callable[[], Case | None]

# The small sweeps have no longer axis.
_THIN = 16
_HEAVIEST, _HEAVIEST_RESIZED = 1_500_000, 10_000_000


@dataclass(frozen=True)
class _Recipe:
    levels: Levels
    sizes: Sizes
    # Values that are kept, since a gate may need more than their level.
    options: Mapping[str, Any]

    def changed(self, levels: Levels) -> "_Recipe":
        kept = {name: value for name, value in self.options.items() if name not in levels}
        return _Recipe({**self.levels, **levels}, self.sizes, kept)


class Gates:
    def __init__(self, space: Space, rng: Rng) -> None:
        self._space, self._rng = space, rng
        self._lightest: dict[str, tuple[int, Case]] = {}
        self._taken: dict[str, int] = {}
        self._open: set[str] = set()
        self._swept: set[str] = set()

    @property
    def are_known(self) -> bool:
        return not self._lightest.keys() <= self._open

    def learn(self, case: Case, ways: frozenset[str]) -> None:
        if all(case.sizes[axis] <= _THIN for axis in self._space.generator.axes):
            self._open |= ways
        elif case.levels and (weight := self._space.weight(case.sizes)) <= _HEAVIEST:
            for way in sorted(ways - self._open):
                self._taken[way] = self._taken.get(way, 0) + 1
                if way not in self._lightest or weight < self._lightest[way][0]:
                    self._lightest[way] = weight, case

    def sweeps(self, probe: Probe, numbers: Sequence[int], most: int) -> list[Iterator[Aim]]:
        """For the rarest gates not yet swept. One sweep serves every gate that its first case passes."""
        found: list[Iterator[Aim]] = []
        for way in sorted(self._lightest, key=self._taken.__getitem__):
            if way not in self._open and way not in self._swept and len(found) < most:
                recipe, base, ways = self._plainest(way, probe)
                self._swept |= {way, *ways}
                found.append(self._sweep(recipe, base, numbers))
        return found

    def _plainest(self, way: str, probe: Probe) -> tuple[_Recipe, Case, frozenset[str]]:
        space, (_, best) = self._space, self._lightest[way]
        levels = {name: best.levels.get(name, level) for name, level in space.plain.items()}
        options = {name: value for name, value in best.options.items() if not isinstance(value, str)}
        recipe = _Recipe(levels, {axis: best.sizes[axis] for axis in space.generator.axes}, options)
        usual = {each.name: each.most_regular for each in space.generator.options}
        plain, ways = space.plain | usual, frozenset[str]()
        own = [each.name for each in (*space.settings, *space.generator.factors)]
        manner = {name: level for name, level in plain.items() if name not in own}
        for change in (plain, manner, *({name: level} for name, level in plain.items())):
            if change.items() <= recipe.levels.items():
                continue
            if (case := self._case(recipe.changed(change))) and way in (taken := probe(case)):
                recipe, best, ways = recipe.changed(change), case, taken
        return recipe, best, ways

    def _sweep(self, recipe: _Recipe, base: Case, numbers: Sequence[int]) -> Iterator[Aim]:
        """The manners first, since they share one answer; then one other size or level at a time."""
        space, rng = self._space, self._rng
        yield from (
            partial(replace, case) for case in (*long.in_every_manner(base), *long.from_plain_losses(base, rng))
        )
        regular = recipe.changed({x: y for x, y in space.regular(rng, 1).items() if recipe.levels[x] == space.plain[x]})
        own = {each.name for each in (*space.generator.options, *space.generator.factors)}
        others = [
            (regular if factor.name in own and rng.integers(3) else recipe).changed({factor.name: level})
            for factor in space.common
            for level in factor.levels
            if level != recipe.levels[factor.name] and level not in factor.costly
        ]
        # Sizes come next, since a second threshold may lie behind the first.
        weighed = [(space.weight({**base.sizes, **each}), each) for each in self._other_sizes(recipe.sizes, numbers)]
        for weight, sizes in sorted(weighed, key=itemgetter(0)):
            if weight <= _HEAVIEST:
                yield partial(self._case, replace(recipe, sizes=sizes))
            else:
                others.append(replace(recipe, sizes=sizes))
        yield from (partial(self._case, others[place]) for place in rng.permutation(len(others)))

    def _other_sizes(self, sizes: Sizes, numbers: Sequence[int]) -> Iterator[Sizes]:
        """Each axis past each number that it has not passed yet, or twice as long; and each two axes equal."""
        for axis, size in sizes.items():
            wanted = {2 * size, 2 * size + 3, *sizes.values(), *(x + x // 8 + 1 for x in numbers)}
            yield from ({**sizes, axis: each} for each in sorted(wanted) if each > size)

    def _case(self, recipe: _Recipe) -> Case | None:
        space, rng = self._space, self._rng
        draft = space.draft(rng, recipe.levels, recipe.sizes, **recipe.options)
        if space.weight(draft.sizes) > _HEAVIEST_RESIZED:
            return None
        case = space.build(rng, draft, recipe.levels)
        return case if space.admits(case) else None
