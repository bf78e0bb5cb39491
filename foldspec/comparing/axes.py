"""Which sizes of an example call go together and can vary, found by calling the reference at other sizes."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice

# A tensor's name, and one of its dimensions.
Dimension = tuple[str, int]
Lengths = Mapping[Dimension, int]

_NAMES = "BLCDEFGHJKMNPQRSTUVWXYZ"
_MOST_SUBSETS, _LARGEST_RATIO = 300, 4
# An axis is cut to so many units, so that later calls are quick.
_SHORT = 12
# A limit is looked for up to this length, or until a call takes so long.
_LONGEST, _SLOW_SECONDS = 2**13, 0.05


@dataclass(frozen=True)
class FoundAxis:
    """Each of its dimensions is a multiple of it. `size` is that of the example."""

    name: str
    multiples: Mapping[Dimension, int]
    size: int
    least: int = 1
    most: int | None = None

    def at(self, size: int) -> dict[Dimension, int]:
        return {dimension: multiple * size for dimension, multiple in self.multiples.items()}


class AxisSearch:
    """`works` says whether the reference gives a result at those lengths."""

    def __init__(self, example: Lengths, works: Callable[[Lengths], bool], taken: Sequence[str]) -> None:
        self._example, self._now, self._works = example, dict(example), works
        self._names = [name for name in _NAMES if name not in taken]

    def axes(self) -> list[FoundAxis]:
        found, left = list(self._batch_of_one()), sorted(self._example, key=self._example.__getitem__)
        left = [each for each in left if self._example[each] > 1]
        while left:
            first, *left = left
            if group := self._group_of(first, left):
                left = [each for each in left if each not in group]
                found.append(axis := self._in_units(group))
                if axis.size > _SHORT and self._runs(axis.at(_SHORT)):
                    self._now |= axis.at(_SHORT)
        found = [replace(each, least=self._least(each)) for each in found]
        for place, axis in enumerate(found):
            # Two may not be at their least at once, as where a batch needs two values.
            found[place] = axis = axis if self._runs(axis.at(axis.least)) else replace(axis, least=self._least(axis))
            self._now |= axis.at(axis.least)
        found.sort(key=lambda each: min(map(list(self._example).index, each.multiples)))
        return [replace(each, name=name, most=self._most(each)) for each, name in zip(found, self._names, strict=False)]

    def _runs(self, changed: Lengths) -> bool:
        return self._works({**self._now, **changed})

    def _batch_of_one(self) -> Iterator[FoundAxis]:
        """Any other length of 1 is taken to be there for broadcasting."""
        leading = FoundAxis("", {x: 1 for x, size in self._example.items() if size == 1 and x[1] == 0}, 1)
        yield from [leading] if leading.multiples and all(self._runs(leading.at(size)) for size in (3, 5)) else []

    def _group_of(self, first: Dimension, others: list[Dimension]) -> tuple[Dimension, ...]:
        """The fewest that can change with the first. Doubling and halving keep whatever divides a length."""
        size = self._example[first]
        equal = [each for each in others if self._example[each] == size]
        multiples = [x for x in others if self._example[x] % size == 0 and self._example[x] <= _LARGEST_RATIO * size]

        def scaled(group: Sequence[Dimension], factor: float) -> dict[Dimension, int]:
            return {each: int(factor * self._example[each]) for each in group}

        for factor in (2, 0.5)[: 2 - size % 2]:
            all_can = self._runs(scaled([first, *equal], factor))
            for rest in chain(_subsets(equal), (each for each in _subsets(multiples) if not set(each) <= set(equal))):
                # A table that is only sliced may be longer than its user, but not shorter.
                if self._runs(scaled([first, *rest], factor)) and (
                    not all_can or self._runs(scaled([x for x in equal if x not in rest], factor))
                ):
                    return first, *rest
        return ()

    def _in_units(self, group: Sequence[Dimension]) -> FoundAxis:
        """Of the least step by which it can change, as an even width has 2."""
        size = self._example[group[0]]
        for unit in (each for each in range(1, size + 1) if size % each == 0):
            axis = FoundAxis("", {each: self._example[each] * unit // size for each in group}, size // unit)
            if any(
                all(self._runs(axis.at(axis.size + x)) for x in steps if axis.size + x) for steps in ((1, 2), (-1, -2))
            ):
                break
        return axis

    def _least(self, axis: FoundAxis) -> int:
        now = self._now[first := next(iter(axis.multiples))] // axis.multiples[first]
        return self._limit(axis, now, 0)

    def _most(self, axis: FoundAxis) -> int | None:
        """While the others are at their least, so that any two sizes within the limits go together."""
        size = axis.least
        while size < _LONGEST:
            started = time.thread_time()
            if not self._runs(axis.at(2 * size)):
                return self._limit(axis, size, 2 * size)
            size = 2 * size if time.thread_time() - started < _SLOW_SECONDS or size < axis.size else _LONGEST
        return None

    def _limit(self, axis: FoundAxis, working: int, failing: int) -> int:
        while abs(working - failing) > 1:
            middle = (working + failing) // 2
            working, failing = (middle, failing) if self._runs(axis.at(middle)) else (working, middle)
        return working


def _subsets(items: Sequence[Dimension]) -> Iterator[tuple[Dimension, ...]]:
    """The smallest first, and the whole in any case."""
    proper = (each for count in range(len(items)) for each in combinations(items, count))
    return chain(islice(proper, _MOST_SUBSETS), [tuple(items)])
