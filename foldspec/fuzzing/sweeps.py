"""Code behind a branch that few cases take has met few of the variations, so they are applied again there.

A branch is size-guarded if no case of short axes takes it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from foldspec.definition.case import Case
from foldspec.definition.cost import LARGE, STANDARD, cost, cost_at
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Sizes
from foldspec.fuzzing.constants import Target
from foldspec.generation.baseline import Baseline, Shape
from foldspec.generation.call_factors import BASELINE
from foldspec.generation.covering import Levels
from foldspec.generation.space import Space
from foldspec.generation.variations.calls import cotangent_patterns, ways_of_calling

# The branches that a call takes, unjudged.
Probe = Callable[[Case], frozenset[str]]

_SHORT_AXIS = 16
# A branch is rare if less than this share of the judged cases took it.
RARE = 0.2
_MOST_SWEEPS, _COTANGENTS = 3, 6


class Sweeps:
    def __init__(self, space: Space, rng: Rng) -> None:
        self._space, self._rng = space, rng
        self._cheapest: dict[str, Case] = {}
        self._taken, self._judged = Counter[str](), 0
        self._unguarded: set[str] = set()
        self._swept: set[str] = set()

    @property
    def has_size_guards(self) -> bool:
        return not self._cheapest.keys() <= self._unguarded

    def learn(self, case: Case, branches: frozenset[str]) -> None:
        self._judged += 1
        self._taken.update(branches)
        if all(case.sizes[axis] <= _SHORT_AXIS for axis in self._space.axes):
            self._unguarded |= branches
        for branch in sorted(branches) if case.levels and cost(case) <= LARGE else ():
            # The smallest cases are degenerate, so behind an unguarded branch the first one serves better.
            if cost(self._cheapest.setdefault(branch, case)) > cost(case) and branch not in self._unguarded:
                self._cheapest[branch] = case

    def targets(self, probe: Probe, numbers: Sequence[int], *, guarded: bool) -> list[Iterator[Target]]:
        """For the rarest branches not yet swept. One sweep serves every branch that its first case takes."""
        found: list[Iterator[Target]] = []
        for branch in sorted(self._cheapest, key=self._taken.__getitem__):
            is_wanted = branch not in self._unguarded if guarded else self._taken[branch] < RARE * self._judged
            if is_wanted and branch not in self._swept and len(found) < _MOST_SWEEPS:
                found.append(self._sweep(self._plainest(branch, probe), numbers))
        return found

    def _plainest(self, branch: str, probe: Probe) -> Baseline:
        """As near to the baseline as a case can be that still takes the branch."""
        space, best = self._space, self._cheapest[branch]
        levels = {name: best.levels.get(name, level) for name, level in space.baseline.items()}
        # A branch may need an option's very value, and not only its level.
        options = {name: best.options[name] for name in space.signature.defaults.keys() & best.options.keys()}
        at = Baseline(space, self._rng, Shape(best.sizes, levels, STANDARD, options=options), best)
        usual, taken = space.baseline | {each.name: each.most_regular for each in space.options}, frozenset([branch])
        changes: list[tuple[Sizes, Levels]] = [
            ({x: y.small[0]}, {}) for x, y in space.axes.items() if best.sizes[x] > y.small[0]
        ]
        changes += [({}, each) for each in (usual, BASELINE, *({name: level} for name, level in usual.items()))]
        for sizes, change in changes:
            if sizes or not change.items() <= at.shape.levels.items():
                shape = replace(at.shape.with_levels(change), sizes={**at.shape.sizes, **sizes})
                plainer = replace(at, shape=shape, found=None)
                if space.admits(plainer.case) and branch in (branches := probe(plainer.case)):
                    at, taken = plainer, branches
        self._swept |= taken
        return at

    def _sweep(self, at: Baseline, numbers: Sequence[int]) -> Iterator[Target]:
        """The ways of calling first, since they share one answer; then one other size or level at a time."""
        space, rng, shape = self._space, self._rng, at.shape
        yield from (
            partial(replace, x) for x in chain(ways_of_calling(at), islice(cotangent_patterns(at), _COTANGENTS))
        )
        regular = {name: level for name, level in space.regular.items() if shape.levels[name] == space.baseline[name]}
        others = [
            partial(at.with_levels, (regular if x.name in space.regular and rng.integers(3) else {}) | {x.name: level})
            for x in space.common
            for level in x.levels
            if level != shape.levels[x.name] and level not in x.expensive
        ]
        # Sizes come next, since a second threshold may lie behind the first.
        wanted = {*shape.sizes.values(), *(number + number // 8 + 1 for number in numbers)}
        longer = [
            {**shape.sizes, axis: size}
            for axis in space.axes
            for size in sorted({*wanted, 2 * shape.sizes[axis], 2 * shape.sizes[axis] + 3})
            if size > shape.sizes[axis] and space.fits({**shape.sizes, axis: size}, STANDARD)
        ]
        for sizes in sorted(longer, key=partial(cost_at, space.signature)):
            target = partial(replace(at, shape=replace(shape, sizes=sizes)).with_levels, {})
            if space.fits(sizes, LARGE):
                yield target
            else:
                others.append(target)
        yield from (others[place] for place in rng.permutation(len(others)))
