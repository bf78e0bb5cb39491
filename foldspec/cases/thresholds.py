"""Cases at a given number, whatever it may be a threshold of: a size, an option, an id or a magnitude."""

from dataclasses import replace
from itertools import chain, combinations
from typing import Any

import numpy as np

from foldspec.cases import manners, sizes
from foldspec.cases.covering import Levels
from foldspec.cases.space import MEDIUM, Space
from foldspec.definition.case import SMALL, Case
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Product, Sizes, size_of

_ROWS_TRIED = 3
# A product of four axes need not be the size of any tensor.
_WIDEST = 256
_WITHOUT_GRADIENTS = 0.12
# Past this many elements a case is made once or twice, so its call is one that hides nothing.
_DEAR = 2**22
_TELLING = (manners.GRADIENTS, manners.OUTPUTS, "rows", "aliasing", "cotangents")
_TWICE = {manners.COMPANY: "before another call"}


class Thresholds:
    """The other factors go on covering their pairs. Each method gives None where no valid case has `most_elements`."""

    def __init__(self, space: Space, rng: Rng, most_elements: int) -> None:
        self._space, self._rng, self.most_elements = space, rng, most_elements
        self._array = space.array_at_given_sizes(rng)

    def at_size(
        self, product: Product, least: int, levels: Levels | None = None, *, odd: bool = False, exactly: bool = False
    ) -> Case | None:
        """The product reaches `least`, and `exactly` that if some way of growing its axes does."""
        space = self._space
        pinned = {name: space.plain[name] for name in _TELLING} | _TWICE if least > _DEAR else {}
        for _ in range(_ROWS_TRIED if least <= self.most_elements * (_WIDEST if len(product) > 3 else 1) else 0):
            row = self._row({**pinned, **(levels or {})})
            draft = space.draft(self._rng, row)
            if found := self._sizes_reaching(product, least, draft.sizes, exactly):
                found = {
                    axis: size | (odd and axis in product and axis in space.generator.axes)
                    for axis, size in found.items()
                }
                return space.build(self._rng, space.resized(draft, found), row)
            pinned |= {name: space.plain[name] for name in space.option_names}
        return None

    def at_option(self, name: str, value: Any) -> Case | None:
        space, plain = self._space, self._space.case(self._rng, self._space.plain)
        at = {**plain.sizes, **space.spec.signature.tied_sizes({**plain.options, name: value})}
        if min(at.values(), default=1) < 1 or space.weight(at) > self.most_elements // 4:
            return None
        if not space.admits(space.generator.with_option(plain, name, value)):
            return None
        row = self._row()
        given = {axis: plain.sizes[axis] for axis in space.generator.axes}
        case = space.build(self._rng, space.draft(self._rng, row, given, **{name: value}), row)
        return case if space.admits(case) else None

    def at_ids(self, number: int) -> Case | None:
        """Ids that equal the number, lie that far apart, count from it, or lie just inside it on both sides of 0."""
        rng, space = self._rng, self._space
        names = [field.name for field in space.spec.signature.inputs if field.kind == "int"]
        chosen = [name for name in names if rng.integers(2)] or names
        style, sign = rng.integers(4), rng.choice([1, -1])

        def moved(ids: np.ndarray) -> np.ndarray:
            some, near = rng.random(ids.shape) < 0.4, rng.choice([-1, 0, 0, 0, 1], ids.shape)
            at, apart = np.where(some, sign * number + near, ids), ids + some * (number + near)
            counted, opposed = ids - ids.flat[0] + sign * number, np.where(some, 1, -1) * (number - 1 - ids % 3)
            return np.asarray((at, apart, counted, opposed)[style])

        # An id may count the places of an axis, which must then be long enough.
        cases = (self.at_size((axis,), number + 2) for axis in reversed(list(space.generator.axes)) if number < SMALL)
        for case in filter(None, chain([self._small_case()], cases) if names else ()):
            edited = case.with_arrays(**{name: moved(case[name]) for name in chosen})
            if space.admits(edited):
                return edited.packed()
        return None

    def at_magnitude(self, number: float) -> Case | None:
        """One float input, or each, spread around the number, or around its root, as a variance would be."""
        rng, case = self._rng, self._small_case(*(factor.name for factor in self._space.generator.factors))
        if not case.float_names:
            return None
        names = [case.float_names[rng.integers(len(case.float_names))]] if rng.integers(3) else case.float_names
        wanted, shifts = number ** rng.choice([1, 1, 0.5]), rng.integers(3) == 0
        arrays = {
            name: case[name] + wanted * rng.choice([-1, 1]) if shifts else case[name] * wanted * rng.uniform(0.7, 2)
            for name in names
        }
        return case.with_arrays(**arrays) if all(np.abs(each).max() < 1e30 for each in arrays.values()) else None

    def near(self, parent: Case) -> Case | None:
        """A case that keeps most of what `parent` was drawn from, and so is likely to take the same branches."""
        space, rng = self._space, self._rng
        common = {name: level for name, level in parent.levels.items() if name in space.plain}
        share = rng.choice([0.6, 0.85])
        row = self._row({name: level for name, level in common.items() if rng.random() < share})
        given = {axis: parent.sizes[axis] for axis in space.generator.axes}
        if given:
            axis = list(given)[rng.integers(len(given))]
            given[axis] = given[axis] * int(rng.integers(1, 3)) + int(rng.choice([0, 0, 1, 2, 3]))
        kept = {name: value for name, value in parent.options.items() if name in row and row[name] == common.get(name)}
        draft = space.draft(rng, row, given, **kept)
        if space.weight(draft.sizes) > min(max(4 * space.weight(parent.sizes), MEDIUM), self.most_elements):
            return None
        case = space.build(rng, draft, row)
        if parent.manner and rng.integers(2):
            case = manners.in_the_manner_of(parent, case)
        return case.packed() if space.admits(case) else None

    def _row(self, pinned: Levels | None = None) -> Levels:
        if pinned is None or len(pinned) < len(self._space.plain) // 2:
            pinned = {**self._space.regular(self._rng, self._rng.choice([0, 0.75])), **(pinned or {})}
        if self._rng.random() < _WITHOUT_GRADIENTS:
            pinned = {manners.GRADIENTS: "none", **pinned}
        pinned = {name: level for name, level in pinned.items() if level in self._space.factors[name].levels}
        known = {name: level for name, level in pinned.items() if level not in self._space.factors[name].fine}
        return {**self._array.row(known, may_narrow=False), **pinned}

    def _small_case(self, *plain: str) -> Case:
        row = self._row({name: self._space.plain[name] for name in plain})
        return replace(self._space.case(self._rng, row), aliases={})

    def _sizes_reaching(self, product: Product, least: int, thin: Sizes, exactly: bool) -> Sizes | None:
        """Of the ways to grow the product's axes, any that is not much dearer than the cheapest."""
        space, axes = self._space, self._space.generator.axes
        free = list(dict.fromkeys(name for name in product if name in axes))
        growths = [some for count in range(len(free)) for some in combinations(free, count + 1)]
        # Powers of two, so that the product can meet a round number exactly.
        rounded = {**thin, **{name: 2 if thin[name] < 4 else 4 for name in free}}
        thinner = {**thin, **{name: axis.thin[0] for name, axis in axes.items()}}
        thinnest = {**thin, **{name: max(axis.least, 1 + axis.narrows) for name, axis in axes.items()}}
        for others in (rounded, thinner, thinnest):
            found = [sizes.sizes_reaching(product, least, others, growing) for growing in growths]
            found = [each for each in found if all(each[name] >= axes[name].least for name in free)]
            limit = min(2 * min(map(space.weight, found), default=0) + 10**5, self.most_elements)
            found = [each for each in found if space.weight(each) <= limit and size_of(product, each) >= least]
            if found := [each for each in found if exactly and size_of(product, each) == least] or found:
                return found[self._rng.integers(len(found))]
        return None
