"""Cases at a number in the candidate's code, whatever it is a threshold of: a size, an option, an id or a magnitude."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, combinations

import numpy as np

from foldspec.definition.case import SMALL, Case
from foldspec.definition.cost import LARGE, cost_at
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Product, Sizes, size_of
from foldspec.generation.call_factors import BASELINE, GRADIENTS, SURROUNDING_CALLS
from foldspec.generation.covering import CoveringArray, Levels
from foldspec.generation.space import Space

# Makes a case, unless no valid one fits.
Target = Callable[[], Case | None]

# The standard cases meet every smaller size and id, and every magnitude between these.
LEAST_WHOLE, _ORDINARY = 8, (0.05, 4)
LARGEST_ID = 2**40
_ROWS_TRIED = 3
_WITHOUT_GRADIENTS = 0.12
# Past this size a case is made once or twice, so its call is one that hides nothing.
_EXPENSIVE = 2**22


class Constants:
    """The other factors go on covering their pairs. No case costs more than `most`."""

    def __init__(self, space: Space, rng: Rng, most: int) -> None:
        self._space, self._rng, self._most = space, rng, most
        self._array = CoveringArray(space.common, rng, large=True)

    def around(self, number: float) -> Iterator[Target]:
        """The likeliest first."""
        signature = self._space.signature
        whole = int(number) if LEAST_WHOLE <= number <= LARGEST_ID and number % 1 == 0 else 0
        axes = [(axis,) for axis in self._space.axes] if whole else []
        products = [each for each in signature.products if whole and len(each) > 1]
        magnitudes = [] if _ORDINARY[0] < number < _ORDINARY[1] else [partial(self.at_magnitude, number)]
        ids, some_ids = ([partial(self.at_ids, whole, x, share) for x in range(4) if whole] for share in (1, 0.5))
        values: dict[type, Sequence[float]] = {
            int: [whole, whole + 1, 2 * whole, -whole, whole // 2, whole // 4 + 1] if whole else [],
            float: [float(number)],
        }
        defaults = ((name, each) for name, each in signature.defaults.items() if each not in (number, -number))
        options = [partial(self.at_option, name, x) for name, each in defaults for x in values.get(type(each), [])]
        likeliest = [*(partial(self.at_size, axis, size) for axis in axes for size in (whole + 1, whole)), *ids]
        likely = [partial(self.at_size, axis, size) for axis in axes for size in (2 * whole + 3, 2 * whole)]
        likely += [*(partial(self.at_size, each, whole) for each in products), *options, *magnitudes * 4, *some_ids]
        rest = [*(partial(self.at_size, each, whole + 1) for each in products), *magnitudes * 2]
        rest += [partial(self.at_size, axis, whole - 1) for axis in axes]
        return (each[place] for each in (likeliest, likely, rest) for place in self._rng.permutation(len(each)))

    def at_size(self, product: Product, least: int, levels: Levels | None = None, *, odd: bool = False) -> Case | None:
        """The product reaches `least`, and exactly that if some way of growing its axes does."""
        space, pinned = self._space, dict[str, str]()
        if least > _EXPENSIVE:
            pinned = BASELINE | {SURROUNDING_CALLS: "before another call"}
        for _ in range(_ROWS_TRIED):
            draft = space.draft(self._rng, row := self._row({**pinned, **(levels or {})}))
            if found := self._sizes_reaching(product, least, draft.sizes, row[GRADIENTS] != "none"):
                found = {axis: size | (odd and axis in product and axis in space.axes) for axis, size in found.items()}
                return space.build(self._rng, space.resized(draft, found), row)
            pinned |= space.shortest
        return None

    def at_option(self, name: str, value: float) -> Case | None:
        return self._space.at_options(self._rng, self._row({}), {name: value}, min(self._most, LARGE))

    def at_ids(self, number: int, style: int, share: float) -> Case | None:
        """In that `share` of the inputs, ids equal the number, lie that far apart, count from it, or just inside it."""
        rng, space = self._rng, self._space
        names = [field.name for field in space.signature.inputs if field.kind == "int"]
        chosen, sign = [name for name in names if rng.random() < share] or names, rng.choice([1, -1])

        def moved(ids: np.ndarray) -> np.ndarray:
            some, near = rng.random(ids.shape) < 0.4, rng.choice([-1, 0, 0, 0, 1], ids.shape)
            at, apart = np.where(some, sign * number + near, ids), ids + some * (number + near)
            counted, opposed = ids - ids.flat[0] + sign * number, np.where(some, 1, -1) * (number - 1 - ids % 3)
            return np.asarray((at, apart, counted, opposed)[style])

        # An id may count the places of an axis, which must then be long enough.
        longer = (self.at_size((axis,), number + 2) for axis in [*space.axes][::-1] if number < SMALL)
        cases = filter(None, chain([self._small_case({})], longer) if names else ())
        return next(
            filter(space.admits, (x.with_arrays(**{name: moved(x[name]) for name in chosen}) for x in cases)), None
        )

    def at_magnitude(self, number: float) -> Case | None:
        """One float input, or each, spread around the number, or around its root, as a variance would be."""
        rng, case = self._rng, self._small_case({each.name: each.baseline for each in self._space.generator.factors})
        if not case.float_names:
            return None
        names = [case.float_names[rng.integers(len(case.float_names))]] if rng.integers(3) else case.float_names
        wanted, shifts = number ** rng.choice([1, 1, 0.5]), rng.integers(3) == 0
        arrays = {
            name: case[name] + wanted * rng.choice([-1, 1]) if shifts else case[name] * wanted * rng.uniform(0.7, 2)
            for name in names
        }
        return case.with_arrays(**arrays) if all(np.abs(each).max() < 1e30 for each in arrays.values()) else None

    def _row(self, pinned: Levels) -> Levels:
        rng, share = self._rng, self._rng.choice([0, 0.75])
        regular = {each.name: each.most_regular for each in self._space.generator.factors if rng.random() < share}
        evaluation = {GRADIENTS: "none"} if rng.random() < _WITHOUT_GRADIENTS else {}
        return self._array.row({**regular, **evaluation, **pinned}, may_mask=False)

    def _small_case(self, pinned: Levels) -> Case:
        return replace(self._space.case(self._rng, self._row(pinned)), aliases={})

    def _sizes_reaching(self, product: Product, least: int, small: Sizes, gradients: bool) -> Sizes | None:
        """Of the ways to grow the product's axes, any that costs not much more than the cheapest."""
        space, axes = self._space, self._space.axes
        free = list(dict.fromkeys(name for name in product if name in axes))
        growths = [some for count in range(len(free)) for some in combinations(free, count + 1)]
        # Powers of two, so that the product can meet a round number exactly.
        rounded = {name: 2 if small[name] < 4 else 4 for name in free}
        shorter = {name: axis.small[0] for name, axis in axes.items()}
        shortest = {name: max(axis.least, 1 + (name != space.batch)) for name, axis in axes.items()}
        for others in (rounded, shorter, shortest):
            grown = (_grown(product, least, {**small, **others}, growing) for growing in growths)
            valid = (x for x in grown if all(axes[name].least <= x[name] <= axes[name].most for name in free))
            costs = [(cost_at(space.signature, x), x) for x in valid if space.fits(x, self._most, gradients=gradients)]
            found = [x for cost, x in costs if cost <= 2 * min(cost for cost, _ in costs) + 10**5]
            if found := [each for each in found if size_of(product, each) == least] or found:
                return found[self._rng.integers(len(found))]
        return None


def _grown(product: Product, least: int, small: Sizes, growing: tuple[str, ...]) -> Sizes:
    """The `growing` axes all at the smallest size that takes the product to `least` or more."""

    def at(size: int) -> Sizes:
        return {**small, **dict.fromkeys(growing, size)}

    return at(bisect_left(range(least), least, key=lambda size: size_of(product, at(size))))
