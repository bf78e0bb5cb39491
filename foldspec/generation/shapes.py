"""Rules that give the shapes of a stage, from an exercise's signature and axes."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations, islice, product
from math import prod
from typing import Any

from foldspec.definition.case import SMALL
from foldspec.definition.cost import LARGE, LONG, MEDIUM, STANDARD
from foldspec.definition.generator import Rng
from foldspec.definition.signature import CUDA, Field, Sizes
from foldspec.generation.baseline import Shape
from foldspec.generation.covering import Levels
from foldspec.generation.drawing import draw
from foldspec.generation.size_factors import PAIR_SHARE
from foldspec.generation.space import DTYPE, Space

# In a smaller cube, two masks or ids may decide the same by chance.
_CUBE = 13
# Two axes of this size make over 2^14 positions.
_SQUARE = 131
# Past two tiles of 64, and divisible into 2, 3 or 6 equal parts.
_REGULAR = 138
# Past a tile of 64 rows.
_ROWS = 67
# Past two tiles of 256.
_TILES = 541
# No budget of rows divides a prime batch evenly.
_FULL_BATCH = 17


def small(space: Space, rng: Rng) -> Iterator[Shape]:
    yield Shape(draw(space.small, rng))


def small_float32(space: Space, rng: Rng) -> Iterator[Shape]:
    yield Shape(draw(space.small, rng), space.cheapest)


def small_regular(space: Space, rng: Rng) -> Iterator[Shape]:
    yield Shape({name: axis.small[1] + place for place, (name, axis) in enumerate(space.axes.items())}, space.regular)


def small_regular_defaults(space: Space, rng: Rng) -> Iterator[Shape]:
    return (replace(each, levels={**each.levels, **space.defaults}) for each in small_regular(space, rng))


def each_small(space: Space, rng: Rng) -> Iterator[Shape]:
    """Each case draws its own."""
    yield Shape()


def any_small(space: Space, rng: Rng) -> Iterator[Shape]:
    yield Shape(factors=[space.shape])


def two_equal(space: Space, rng: Rng) -> Iterator[Shape]:
    """One axis can be taken for the other, which may be one that options decide."""
    for pair in (set(each) for each in combinations(space.signature.axes, 2) if space.axes.keys() & each):
        sizes = space.with_tied(draw(space.small, rng))
        size = max(sizes[axis] for axis in pair - space.axes.keys() or pair)
        yield Shape({axis: size if axis in pair else sizes[axis] for axis in space.axes}, most=LONG)


def cube(space: Space, rng: Rng) -> Iterator[Shape]:
    sizes = (dict.fromkeys(space.axes, size) for size in range(_CUBE, 2, -1))
    yield Shape(next((each for each in sizes if space.fits(space.with_tied(each), SMALL)), {}))


def medium(space: Space, rng: Rng) -> Iterator[Shape]:
    """Every axis is past the first tile, as far as a small case allows."""
    yield Shape({name: axis.medium for name, axis in space.axes.items()}, space.unusual)


def medium_regular(space: Space, rng: Rng) -> Iterator[Shape]:
    return (replace(each, levels=space.regular) for each in medium(space, rng))


def each_past_tiles(space: Space, rng: Rng) -> Iterator[Shape]:
    """One axis at a time, so that a kernel has few blocks to run."""
    for name, axis in space.axes.items():
        size = min(_ROWS if name == space.batch else _SQUARE, axis.long)
        yield _long(space, _one_row(space) | {name: size}, {**space.shortest, **space.unusual})


def any_medium(space: Space, rng: Rng) -> Iterator[Shape]:
    yield Shape(most=MEDIUM, factors=space.growth)


def any_large(space: Space, rng: Rng) -> Iterator[Shape]:
    yield Shape(most=LARGE, factors=space.growth)


def any_two_large(space: Space, rng: Rng) -> Iterator[Shape]:
    grown, *others = space.growth
    if pairs := {level: each for level, each in grown.levels.items() if " and " in level}:
        yield Shape(most=PAIR_SHARE * LARGE, factors=[replace(grown, levels=pairs), *others])


def regular(space: Space, rng: Rng, length: int = _REGULAR) -> Iterator[Shape]:
    """One row, with an id for each position to count up to."""
    sizes = {x: length + axis.is_vocabulary for x, axis in space.axes.items() if axis.is_length or axis.is_vocabulary}
    yield _long(space, _one_row(space) | sizes, space.regular)


def long_regular(space: Space, rng: Rng) -> Iterator[Shape]:
    return regular(space, rng, 2 * _REGULAR)


def long_row(space: Space, rng: Rng) -> Iterator[Shape]:
    return (replace(each, levels={}) for each in long_regular(space, rng))


def each_long(space: Space, rng: Rng) -> Iterator[Shape]:
    """Past where code tends to take another path. The batch gives way first."""
    for name, axis in space.axes.items():
        fits = space.fits(space.with_tied({name: axis.long}), LONG)
        yield _long(space, ({} if fits else _one_row(space)) | {name: axis.long})


def each_long_batched(space: Space, rng: Rng) -> Iterator[Shape]:
    """A long path may take one row for all, or join the rows wrongly."""
    for shape in each_long(space, rng):
        batch = {x: max(shape.sizes[x], space.axes[x].small[0]) for x in _one_row(space)}
        yield replace(shape, sizes={**shape.sizes, **batch})


def long_sums(space: Space, rng: Rng) -> Iterator[Shape]:
    """In each low precision: one axis so long that a sum stalls, and the others wide enough to average over."""
    medium = {name: axis.medium for name, axis in space.axes.items()}
    for dtype, (name, axis), times in product(space.low, space.axes.items(), (1, 4)):
        if times == 1 or times * axis.large < axis.most:
            sizes = space.with_tied(medium | {name: int(min(times * axis.large + 3, axis.most))}, space.shortest)
            fitting = space.cut(sizes, LARGE, dtype, [name])
            yield _real(space, fitting, {**space.shortest, **space.unmasked, **space.defaults, DTYPE: dtype})


def three_rows_on_a_gpu(space: Space, rng: Rng) -> Iterator[Shape]:
    if space.signature.device == CUDA:
        yield Shape({name: max(axis.small[1], 3) for name, axis in space.axes.items()}, space.cheapest)


def long_lengths(space: Space, rng: Rng) -> Iterator[Shape]:
    shapes = zip(space.axes.values(), each_long_batched(space, rng), strict=True)
    return (shape for axis, shape in shapes if axis.is_length)


def several_tiles(space: Space, rng: Rng) -> Iterator[Shape]:
    return (_long(space, _one_row(space) | {name: _TILES}) for name in _lengths(space))


def each_pair_long(space: Space, rng: Rng) -> Iterator[Shape]:
    """Two axes that meet in a tensor, as queries and keys do, both past their first tiles."""
    for pair in combinations((name for name in space.axes if name != space.batch), 2):
        if any(set(pair) == set(each) for each in space.signature.products):
            others = {name: axis.medium for name, axis in space.axes.items()} | _one_row(space)
            sizes = space.with_tied(others | {x: int(min(_TILES, space.axes[x].most)) for x in pair}, space.shortest)
            yield _real(space, space.cut(sizes, LARGE, kept=pair), {**space.shortest, **space.unusual})


def long_square(space: Space, rng: Rng) -> Iterator[Shape]:
    """The two leading axes, at one size."""
    if len(leading := space.axes.keys() & space.signature.inputs[0].axes[:2]) == 2:
        sizes = (dict.fromkeys(leading, size) for size in range(_SQUARE, 2, -2))
        yield from [_long(space, next((x for x in sizes if space.fits(space.with_tied(x), LONG)), {}))]


def _lengths(space: Space) -> list[str]:
    return [name for name, axis in space.axes.items() if axis.is_length]


def _one_row(space: Space) -> dict[str, int]:
    return {space.batch: space.axes[space.batch].least} if space.batch else {}


def _long(space: Space, sizes: Sizes, levels: Levels | None = None) -> Shape:
    fitting = space.cut(space.with_tied(sizes, levels), LONG, kept=sizes)
    return Shape({name: fitting[name] for name in space.axes}, levels or {}, 4 * LONG)


def byte_lengths(space: Space, rng: Rng) -> Iterator[Shape]:
    """With nothing masked, so that a count of positions just fits a byte, and just does not."""
    for name, size in product(_lengths(space), (256, 257)):
        yield _long(space, _one_row(space) | {name: size}, space.regular)


def declared(space: Space, rng: Rng) -> Iterator[Shape]:
    """The author's sizes. Where they do not fit together, each axis has its own in turn."""
    for given in space.generator.sizes:
        long = [name for name in given if given[name] > space.axes[name].medium] or list(given)
        found = (
            space.cut(space.with_tied(given, space.shortest), STANDARD, space.cheapest[DTYPE], [name]) for name in long
        )
        yield from (_real(space, each, {}) for each in {str(each): each for each in found}.values())


def each_longest(space: Space, rng: Rng) -> Iterator[Shape]:
    """Unless the author's sizes reach as far. A length also comes with its ids in one long run."""
    one_run = {x.name: "constant" for x in space.generator.factors if {"constant", "far apart"} <= x.levels.keys()}
    for name, axis in space.axes.items():
        sizes = space.with_tied(_one_row(space) | {name: axis.longest}, space.shortest)
        while not space.fits(sizes, STANDARD, space.cheapest[DTYPE]) and sizes[name] > axis.long:
            sizes = {**sizes, name: sizes[name] // 2 | 1}
        if all(given.get(name, 0) < sizes[name] for given in space.generator.sizes):
            yield _real(space, sizes, space.shortest)
        yield from [_real(space, sizes, {**space.shortest, **one_run})] if axis.is_length and one_run else []


def full_batch(space: Space, rng: Rng) -> Iterator[Shape]:
    for name in _lengths(space) if space.batch else ():
        sizes = {str(space.batch): _FULL_BATCH, name: space.axes[name].longest}
        fitting = space.cut(space.with_tied(sizes, space.shortest), STANDARD, kept=sizes)
        odd = max(fitting[name] - 1 | 1, space.axes[name].least)
        yield _real(space, {**fitting, name: odd}, {**space.shortest, **space.unmasked})


def huge_outputs(space: Space, rng: Rng) -> Iterator[Shape]:
    """Each float output past where code starts to save memory, and past what float32 counts."""
    floats = {each.axes: each for each in space.signature.outputs if each.kind == "float" and not each.detached}
    for field, elements in product(floats.values(), (2**22, 2**24)):
        free = [name for name in space.axes if name in field.axis_names]
        start = space.with_tied(_one_row(space), space.shortest)
        grown = (_reaching(space, field, elements, start, each) for each in (set(free) - {space.batch}, free))
        yield from (
            _real(space, sizes, {**space.shortest, **space.unmasked}) for sizes in islice(filter(None, grown), 1)
        )


def _reaching(space: Space, field: Field, elements: int, start: Sizes, growing: Collection[Any]) -> Sizes | None:
    """The growing axes at one odd size, at which the tensor is well past so many elements."""
    sizes = range(3, min((space.axes[name].longest for name in growing), default=0), 2)
    grown = ({**start, **dict.fromkeys(growing, size)} for size in sizes)
    return next((each for each in grown if prod(field.shape(each)) > elements * 33 // 32), None)


def _real(space: Space, sizes: Sizes, levels: Levels) -> Shape:
    return Shape({name: sizes[name] for name in space.axes}, levels, STANDARD)
