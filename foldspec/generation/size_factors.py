"""Shapes as factors, so that a covering array can pair them with everything else."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

from hypothesis import strategies as st

from foldspec.definition.axes import names_in
from foldspec.definition.case import SMALL
from foldspec.definition.generator import Extent, Factor, Rng, constants
from foldspec.definition.signature import Signature, Sizes, size_of

SHAPE, GROWN, REMAINDER, PROPORTIONS = "shape", "grown axes", "remainder", "proportions"
# Two axes that are large together make a product past this, in a case so many times cheaper than one axis may.
_PAIR_PRODUCT, PAIR_SHARE = 2**16, 6
# A case that costs more has its other axes at their shortest, and only just passes its powers of two.
_CHEAP = 2**16

Axes = Mapping[str, Extent]


def small_sizes(axes: Axes) -> st.SearchStrategy[Sizes]:
    """All different, so that no axis can stand in for another."""

    def apart(drawn: tuple[int, ...]) -> Sizes:
        sizes: dict[str, int] = {}
        for name, size in zip(axes, drawn, strict=True):
            sizes[name] = next(x for x in range(size, size + len(axes)) if x not in sizes.values())
        return sizes

    return st.tuples(*(st.integers(*axis.small) for axis in axes.values())).map(apart)


def shape_factor(axes: Axes) -> Factor:
    """The shapes of small cases."""
    small, names = small_sizes(axes), list(axes)

    def with_some(chosen: Sequence[tuple[str, ...]], *sizes: int) -> st.SearchStrategy[Sizes]:
        changes = st.builds(dict.fromkeys, st.sampled_from(chosen), st.sampled_from(sizes))
        return st.builds(lambda sizes, changed: {**sizes, **changed}, small, changes)

    if not names:
        return Factor(SHAPE, {"distinct": small})
    each = [(name,) for name in names]
    levels = {
        "distinct": small,
        "equal": with_some([*combinations(names, 2), tuple(names)], 3, 4, 5, 6, 7),
        "longer": with_some(each, 8, 16, 17, 32, 33),
        "short": small.map(lambda sizes: {name: sizes[name] % 3 + 2 for name in names}) | with_some(each, 2),
        **{f"least {name}": with_some([(name,)], 1) for name in names},
        "all least": st.just(dict.fromkeys(names, 1)),
    }
    return Factor(SHAPE, levels, masking=[*(f"least {name}" for name in names[len(names) > 1 :]), "all least"])


def growth_factors(signature: Signature, axes: Axes) -> list[Factor]:
    """Each axis alone, and each two that are neighbours in a tensor. A remainder is added to a power of two."""
    neighbours = (pair for shape in signature.shapes for pair in pairwise(x for axis in shape for x in names_in(axis)))
    pairs = {frozenset(pair): pair for pair in neighbours if pair[0] != pair[1] and axes.keys() >= set(pair)}
    grown = {" and ".join(names): names for names in [*((name,) for name in axes), *pairs.values()]} or {"none": ()}
    remainders: dict[str, Callable[[Rng, int], int]] = {
        "odd": lambda rng, room: 2 * int(rng.integers(1, room // 4 + 2)) + 1,
        "one": lambda rng, room: 1,
        "none": lambda rng, room: max(room // int(rng.choice([1, 2])), 1),
    }
    proportions = {"equal": 1, "first longer": 16, "second longer": 1 / 16}
    levels: dict[str, Mapping[str, Any]] = {GROWN: grown, REMAINDER: remainders, PROPORTIONS: proportions}
    return [Factor(name, constants(each)) for name, each in levels.items()]


def grown_sizes(
    rng: Rng,
    signature: Signature,
    axes: Axes,
    small: Sizes,
    drawn: Mapping[str, Any],
    most: int,
    fits: Callable[[Sizes, int], bool],
) -> Sizes:
    """`small` with the drawn axes past a power of two: their own, or the largest that fits."""
    grown, ratio, batch = drawn[GROWN], drawn[PROPORTIONS], next(iter(axes))
    # Code often has a path of its own for a batch of one.
    small = {**small, batch: axes[batch].least} if ratio > 1 else small
    shortest = {**small, **{name: min(small[name], axis.small[0]) for name, axis in axes.items()}}
    powers = {name: axes[name].large for name in grown}
    if len(grown) > 1:
        most = most // PAIR_SHARE if most > SMALL else most
        product = max((each for each in signature.products if set(each) == set(grown)), key=len)
        powers = dict(zip(grown, (4 * max(int(ratio), 1), 4 * max(int(1 / ratio), 1)), strict=True))
        while size_of(product, powers) < _PAIR_PRODUCT:
            growing = [name for name in grown if powers[name] < axes[name].large or ratio == 1] or grown
            powers |= {name: 2 * powers[name] for name in growing}
    while True:
        for others, share, limit in ((small, 2, min(_CHEAP, most)), (shortest, 8, most)):
            past = {power: power + drawn[REMAINDER](rng, power // share) for power in powers.values()}
            sizes = {**others, **{name: past[power] for name, power in powers.items()}}
            if fits(sizes, limit) or max(powers.values()) <= 4:
                return sizes
        powers = {name: power // 2 if power == max(powers.values()) else power for name, power in powers.items()}
