"""Large cases for what the pairs of levels do not reach."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

from foldspec.cases.covering import Levels
from foldspec.cases.derived import floats
from foldspec.definition.generator import Axis, Factor, Peak
from foldspec.definition.signature import Signature, Sizes

# Half precision stops counting at 2,048, and a tile is seldom longer than 1,024. Both leave room for some padding.
_LONGEST = (2311, 1163)
_COUNTS_THAT_WRAP, _SEVERAL_TILES = (256, 257), 541
# Of one peak, and of all the longest ones of an axis. A float counts twice.
_MOST_WEIGHT, _WEIGHT_OF_ALL = 20_000_000, 50_000_000
_MOST_OF_A_KIND, _SHIFTED_WEIGHT = 24, 2_500_000


def peaks_of(
    signature: Signature,
    axes: Mapping[str, Axis],
    options: Sequence[Factor],
    factors: Sequence[Factor],
    shortest: Mapping[str, int],
) -> dict[str, Peak]:
    """`shortest` holds the least value of each option that sets an axis."""
    plain = {each.name: next(iter(each.levels)) for each in options}
    regular = plain | {each.name: each.most_regular for each in factors}
    unusual = {each.name: [x for x in each.levels if x not in each.costly][-1] for each in options}
    least = {name: axis.least if name == next(iter(axes)) else axis.thin[0] for name, axis in axes.items()}
    found: dict[str, list[Peak]] = {"whole": [], "longest": [], "shifted": []}
    for axis in (name for name in axes if axes[name].narrows):
        whole = product(_COUNTS_THAT_WRAP, (regular, regular | unusual))
        found["whole"] += [Peak(least | {axis: size}, levels) for size, levels in whole]
        if any(shape.count(axis) > 1 for shape in signature.shapes):
            found["longest"] += _longest(signature, least, axis, shortest, [*_variations(regular, options, factors)])
        if _weight(signature, at := least | {axis: _SEVERAL_TILES}, {}) <= _SHIFTED_WEIGHT:
            found["shifted"] += [Peak(at, {**plain, **levels}) for levels in _shifted(factors)]
    return {
        f"{kind}-{number}": peak
        for kind, peaks in found.items()
        for number, peak in enumerate(peaks[:_MOST_OF_A_KIND], start=1)
        if _weight(signature, peak.sizes, peak.options) <= _MOST_WEIGHT
    }


def _longest(
    signature: Signature, least: Sizes, axis: str, shortest: Mapping[str, int], variations: list[Levels]
) -> list[Peak]:
    """An axis that a tensor holds twice stays short among the large cases."""
    for size in _LONGEST:
        at = {**least, axis: size}
        if (weight := _weight(signature, at, shortest)) <= _MOST_WEIGHT:
            return [Peak(at, levels, shortest) for levels in variations[: _WEIGHT_OF_ALL // weight]]
    return []


def _variations(regular: Levels, options: Sequence[Factor], factors: Sequence[Factor]) -> Iterator[Levels]:
    """Then with each input of ids in one long run, and with each option at its last value."""
    yield regular
    yield from ({**regular, each.name: "constant"} for each in factors if "counting" in each.levels)
    yield from ({**regular, each.name: [*each.levels][-1]} for each in options if len(each.levels) > 1)


def _shifted(factors: Sequence[Factor]) -> Iterator[Levels]:
    """A tiled softmax or maximum goes wrong where whole tiles are masked and the rest lie far from zero."""
    chosen = next((each.levels for each in factors if each.name == floats.CHOSEN), {})
    masks = [each.name for each in factors if "long runs" in each.levels]
    patterns = ("long runs", "padded on the left") if masks else ()
    for kind, pattern, names in product(("far below", "far above"), patterns, chosen):
        yield {floats.VALUES: kind, floats.CHOSEN: names, **dict.fromkeys(masks, pattern)}


def _weight(signature: Signature, sizes: Sizes, options: Mapping[str, int]) -> int:
    at = {**sizes, **signature.tied_sizes(options)}
    of_floats = (each for each in signature.inputs + signature.outputs if each.kind == "float")
    return sum(signature.elements(at)) + sum(prod(each.shape(at)) for each in of_floats)
