"""The sizes of axes, as factors derived from an exercise's signature."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations, pairwise

from hypothesis import strategies as st

from foldspec.definition.axes import names_in
from foldspec.definition.generator import Axis, Factor, Rng, constants
from foldspec.definition.signature import Product, Signature, Sizes, size_of

SHAPE, GROWN, REMAINDER, PROPORTIONS = "shape", "grown axes", "remainder", "proportions"
# Two axes that are large together make a product past this.
_PAIR_PRODUCT = 2**16
# A case with more elements has its other axes at their thinnest, and only just passes its powers of two.
_CHEAP = 2**17

Axes = Mapping[str, Axis]
# What is added to a power of two, from the room that there is.
Remainder = Callable[[Rng, int], int]


def thin_sizes(axes: Axes) -> st.SearchStrategy[Sizes]:
    """All different, so that no axis can stand in for another."""

    def apart(sizes: dict[str, int]) -> Sizes:
        for position, axis in enumerate(sizes):
            while sizes[axis] in list(sizes.values())[:position]:
                sizes[axis] += 1
        return sizes

    return st.tuples(*(st.integers(*axis.thin) for axis in axes.values())).map(
        lambda drawn: apart(dict(zip(axes, drawn, strict=True)))
    )


def shape_factor(axes: Axes) -> Factor:
    """The shapes of small cases."""
    thin, names = thin_sizes(axes), list(axes)

    def changed(changes: st.SearchStrategy[Sizes]) -> st.SearchStrategy[Sizes]:
        return st.tuples(thin, changes).map(lambda both: {**both[0], **both[1]})

    def all_at(chosen: tuple[str, ...], size: int) -> Sizes:
        return {name: max(size, axes[name].least) for name in chosen}

    if not names:
        return Factor(SHAPE, {"distinct": thin})
    some_equal = st.sampled_from([*combinations(names, 2), tuple(names)])
    least = {f"least {name}": changed(st.just(all_at((name,), 1))) for name in names}
    levels = {
        "distinct": thin,
        "equal": changed(st.builds(all_at, some_equal, st.integers(3, 7))),
        "longer": changed(st.builds(all_at, st.tuples(st.sampled_from(names)), st.sampled_from([8, 16, 17, 32, 33]))),
        "short": st.builds(lambda sizes: {name: sizes[name] % 3 + 2 for name in names}, thin)
        | changed(st.builds(all_at, st.tuples(st.sampled_from(names)), st.just(2))),
        **least,
        "all least": st.just(all_at(tuple(names), 1)),
    }
    narrowing = [f"least {name}" for name in names if axes[name].narrows] + ["all least"]
    return Factor(SHAPE, levels, narrowing=narrowing)


def cut_to_fit(signature: Signature, axes: Axes, sizes: Sizes, most_elements: int) -> Sizes:
    """Where an option makes a tied axis long, the longest free axes give way."""
    while axes and sum(signature.elements(sizes)) > most_elements:
        longest = max(axes, key=lambda name: sizes[name] - axes[name].least)
        if sizes[longest] == axes[longest].least:
            break
        sizes = {**sizes, longest: sizes[longest] - 1}
    return sizes


def large_factors(signature: Signature, axes: Axes) -> list[Factor]:
    """Each axis alone, and each two that are neighbours in a tensor."""
    neighbours = (
        pair for shape in signature.shapes for pair in pairwise(name for axis in shape for name in names_in(axis))
    )
    pairs = {frozenset(pair): pair for pair in neighbours if pair[0] != pair[1] and axes.keys() >= set(pair)}
    grown = {" and ".join(names): names for names in [*((name,) for name in axes), *pairs.values()]} or {"none": ()}
    remainders: dict[str, Remainder] = {
        "odd": lambda rng, room: 2 * int(rng.integers(1, room // 4 + 2)) + 1,
        "one": lambda rng, room: 1,
        "none": lambda rng, room: max(room // int(rng.choice([1, 2])), 1),
    }
    proportions = {"equal": 1, "first longer": 16, "second longer": 1 / 16}
    return [
        Factor(GROWN, constants(grown)),
        Factor(REMAINDER, constants(remainders)),
        Factor(PROPORTIONS, constants(proportions)),
    ]


def grown_sizes(
    rng: Rng, signature: Signature, axes: Axes, thin: Sizes, drawn: Mapping[str, object], most_elements: int
) -> Sizes:
    """`thin` with the drawn axes past a power of two: their own, or the largest that the elements allow."""
    grown: tuple[str, ...] = drawn[GROWN]  # type: ignore[assignment]
    remainder: Remainder = drawn[REMAINDER]  # type: ignore[assignment]
    ratio: float = drawn[PROPORTIONS]  # type: ignore[assignment]
    # Code often has a path of its own for a batch of one.
    first = next(iter(axes))
    thin = {**thin, first: axes[first].least} if ratio > 1 else thin
    powers = _powers(signature, axes, grown, ratio)
    thinnest = {**thin, **{name: min(thin[name], axis.thin[0]) for name, axis in axes.items()}}
    while True:
        for others, share, limit in ((thin, 2, min(_CHEAP, most_elements)), (thinnest, 8, most_elements)):
            past = {power: power + remainder(rng, power // share) for power in powers.values()}
            sizes = {**others, **{name: past[power] for name, power in powers.items()}}
            if sum(signature.elements(sizes)) <= limit or max(powers.values()) <= 4:
                return sizes
        powers = {name: power // 2 if power == max(powers.values()) else power for name, power in powers.items()}


def _powers(signature: Signature, axes: Axes, grown: tuple[str, ...], ratio: float) -> dict[str, int]:
    if len(grown) == 1:
        return {name: axes[name].large for name in grown}
    product = max((each for each in signature.products if set(each) == set(grown)), key=len)
    powers = dict(zip(grown, (4 * max(int(ratio), 1), 4 * max(int(1 / ratio), 1)), strict=True))
    while size_of(product, powers) < _PAIR_PRODUCT:
        growing = [name for name in grown if powers[name] < axes[name].large or ratio == 1] or grown
        powers |= {name: 2 * powers[name] for name in growing}
    return powers


def sizes_reaching(product: Product, least: int, thin: Sizes, growing: tuple[str, ...]) -> Sizes:
    """`thin`, with the `growing` axes all at the smallest size that takes the product to `least` or more."""
    at = partial(_all_at, thin, growing)
    low, high = 0, least
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if size_of(product, at(middle)) >= least else (middle, high)
    return at(high)


def _all_at(sizes: Sizes, names: tuple[str, ...], size: int) -> Sizes:
    return {**sizes, **dict.fromkeys(names, size)}
