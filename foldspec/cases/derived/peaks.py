"""Large cases for what the pairs of levels do not reach."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

from foldspec.cases.derived import floats
from foldspec.definition.generator import Axis, Factor, Peak
from foldspec.definition.signature import Signature, Sizes

# Half precision stops counting at 2,048, and this leaves room for some padding.
_PAST_HALF_PRECISION = 2311
_SEVERAL_TILES = 541
_MOST_ELEMENTS, _MOST_FLOATS, _MOST_SHIFTED = 6_000_000, 700_000, 24


def peaks_of(
    signature: Signature, axes: Mapping[str, Axis], options: Sequence[Factor], factors: Sequence[Factor]
) -> dict[str, Peak]:
    plain = {each.name: next(iter(each.levels)) for each in options}
    regular = {each.name: (*each.regular, *each.levels)[0] for each in factors}
    peaks = {
        f"longest-{axis}": Peak(at, plain | regular)
        for axis, at in _one_long_axis(signature, axes, _PAST_HALF_PRECISION)
        if any(shape.count(axis) > 1 for shape in signature.shapes)
    }
    # A tiled softmax or maximum goes wrong where whole tiles are masked and the rest lie far from zero.
    chosen = next((each.levels for each in factors if each.name == floats.CHOSEN), {})
    masks = [each.name for each in factors if "long runs" in each.levels]
    lengths = _one_long_axis(signature, axes, _SEVERAL_TILES) if masks else ()
    shifted = product(lengths, ("far below", "far above"), ("long runs", "padded on the left"), chosen)
    for number, ((_, at), kind, pattern, names) in zip(range(_MOST_SHIFTED), shifted, strict=False):
        levels = {floats.VALUES: kind, floats.CHOSEN: names, **dict.fromkeys(masks, pattern)}
        peaks[f"shifted-{number + 1}"] = Peak(at, plain | levels)
    return peaks


def _one_long_axis(signature: Signature, axes: Mapping[str, Axis], size: int) -> Iterator[tuple[str, Sizes]]:
    """Each axis of positions in turn, where the budget allows."""
    of_floats = [each for each in signature.inputs + signature.outputs if each.kind == "float"]
    least = {name: axis.least if name == next(iter(axes)) else axis.thin[0] for name, axis in axes.items()}
    for name in (name for name, axis in axes.items() if axis.narrows):
        at = {**least, **signature.tied_sizes({}), name: size}
        weight = sum(prod(each.shape(at)) for each in of_floats)
        if sum(signature.elements(at)) <= _MOST_ELEMENTS and weight <= _MOST_FLOATS:
            yield name, {axis: at[axis] for axis in axes}
