"""A shortcut is taken when all else is regular, and goes wrong by one thing that is not. Pairs of levels miss that."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from foldspec.cases import manners
from foldspec.cases.covering import Levels
from foldspec.cases.edits import BLEMISHES, blemished
from foldspec.cases.space import Space
from foldspec.definition.case import Case
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Sizes

_MOSTLY = 0.7


class NearlyRegular:
    def __init__(self, space: Space, rng: Rng) -> None:
        self._space, self._rng, self._array = space, rng, space.array_at_given_sizes(rng)
        self._factors = [factor for factor in space.generator.factors if factor.regular]
        self._other_bases = [{each.name: level} for each in self._factors for level in each.regular[1:]]
        self._costly = {each.name: each.most_regular for each in space.generator.options if each.costly}

    def standard(self) -> Iterator[Case]:
        """One broad level that is not regular, or one element."""
        space, at = self._space, self._space.generator.regular_sizes
        if not self._factors:
            return
        middling = {name: axis.middling for name, axis in space.generator.axes.items()}
        for share, sizes in ((1, at), (_MOSTLY, middling)):
            yield from (self._case(change, sizes, share) for change in self._unusual(fine=False))
        yield from (self._case({manners.GRADIENTS: level}, at) for level in ("of all", "none"))
        bases: list[tuple[Levels, str]] = [({}, kind) for kind in BLEMISHES]
        yield from self._flawed([*bases, *((base, BLEMISHES[0]) for base in self._other_bases)], at)

    def _flawed(self, bases: list[tuple[Levels, str]], at: Sizes) -> Iterator[Case]:
        space = self._space
        for (base, kind), field in product(bases, space.spec.signature.inputs):
            if field.kind != "float":
                whole = self._case(base, at)
                flawed = whole.with_arrays(**{field.name: blemished(whole[field.name], kind, self._rng)})
                is_new = not np.array_equal(flawed[field.name], whole[field.name])
                yield from [flawed.packed()] if is_new and space.admits(flawed) else []

    def from_every_base(self, at: Sizes) -> Iterator[Case]:
        """The fine levels too; each other regular level of the first factor with each further change; a stray."""
        space = self._space
        yield from self._flawed([({}, kind) for kind in ("inner", "stray") if self._factors], at)
        unusual = [*self._unusual(fine=False), *self._unusual(fine=True)]
        options = [
            {each.name: level}
            for each in space.generator.options
            for level in each.levels
            if each.costly and level not in (*each.costly, *each.fine, each.most_regular)
        ]
        yield from (self._case(change, at) for change in self._unusual(fine=True))
        for base in (each for each in self._other_bases if self._factors[0].name in each):
            changes = (each for each in unusual + options if each.keys() != base.keys())
            yield from (self._case(base | change, at) for change in changes)

    def _unusual(self, *, fine: bool) -> Iterator[dict[str, str]]:
        for factor in self._factors:
            levels = (each for each in factor.levels if each not in (*factor.narrowing, factor.regular[0]))
            yield from ({factor.name: level} for level in levels if (level in factor.fine) == fine)

    def _case(self, changes: Levels, at: Sizes, share: float = 1) -> Case:
        pinned = {**self._space.regular(self._rng, share), **self._costly, **manners.PLAIN_CALL}
        return self._space.case(self._rng, {**self._array.row(pinned, may_narrow=False), **changes}, at)
