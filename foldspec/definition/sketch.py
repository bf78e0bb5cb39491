"""A large result in little space: some of its elements, and a random projection of each run of elements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldspec.definition.packing import Array

_SAMPLES, _RUNS, _SHORTEST_RUN = 256, 1024, 16
# Without rounding, an error shows however long its run is.
_FEWER_IF_EXACT = 4
# Elements that are widened to float64 at once, so that they stay in the cache.
_BLOCK = 2**15
# From float32's largest value up, an element marks a masked place. In a projection, another number stands in for it.
FILLER, _STAND_IN = 3.4e38, 1234.5
# How much of the elements behind an entry a region holds.
_NONE, _SOME, _ALL = 0, 1, 2


class Sketch(NamedTuple):
    """`places` are flat indices. Each run of len(weights) elements is projected on `weights`, the last run padded
    with zeros. No weight is near zero, so a wrong element anywhere moves its run's projection."""

    places: Array
    weights: Array
    is_of_exact_values: bool = False

    @staticmethod
    def drawn(rng: np.random.Generator, values: Array, *, exact: bool) -> "Sketch | None":
        """None where it would save little space. The extremes are among the places, and give the result's scale."""
        if values.nbytes + 8 * values.size * (not exact) <= 24 * (_SAMPLES + _RUNS):
            return None
        samples, runs = (count // _FEWER_IF_EXACT if exact else count for count in (_SAMPLES, _RUNS))
        length = max(-(-values.size // runs), _SHORTEST_RUN)
        known = np.array([values.argmin(), values.argmax(), 0, values.size - 1])
        places = np.concatenate([known, rng.integers(values.size, size=samples - len(known))])
        weights = rng.uniform(1, 2, length) * rng.choice([-1, 1], length)
        return Sketch(np.unique(places), weights.astype(np.float32), exact)

    def size_for(self, elements: int) -> int:
        return len(self.places) + -(-elements // len(self.weights))

    def of(self, values: Array) -> Array:
        flat = values.reshape(-1)
        return np.concatenate([flat[self.places], _of_values(flat, self.weights)])

    def tolerances(self, values: Array, tolerances: Array, in_quadrature: bool = False) -> Array:
        """A result whose elements are within their tolerances has a sketch within these.

        Added `in_quadrature`, they hold for errors of a few standard deviations, since the weights have random signs.
        """
        sizes = np.abs(self.weights)
        own_rounding = 2.0**-52 * len(sizes) * _of_values(np.abs(values).reshape(-1), sizes)
        flat = tolerances.reshape(-1)
        of_runs = np.sqrt(_projected(flat**2, sizes**2)) if in_quadrature else _projected(flat, sizes)
        return np.concatenate([flat[self.places], of_runs + own_rounding])

    def cover(self, region: Array) -> Array:
        """For each entry, whether the region holds none, some or all of the elements behind it."""
        flat = region.reshape(-1)
        starts = np.arange(0, flat.size, len(self.weights))
        has_all, has_some = (each.reduceat(flat, starts) for each in (np.logical_and, np.logical_or))
        runs = np.where(has_all, _ALL, np.where(has_some, _SOME, _NONE))
        return np.concatenate([_ALL * flat[self.places], runs]).astype(np.int8)

    @staticmethod
    def shares(covers: Sequence[Array], wrong: Array) -> tuple[list[Array], Array]:
        """For each region, the entries that speak of it; and those of the `wrong` entries that are worth blaming.

        A run that spans several regions is blamed only if no other entry is wrong, and then on the one region that
        most often has a part in the wrong runs and not in the right ones.
        """
        inside = [cover == _ALL for cover in covers]
        if not covers or (wrong & np.any(inside, axis=0)).any():
            return inside, wrong & np.any(inside, axis=0) if covers else wrong
        touched = [cover != _NONE for cover in covers]
        likeliest = max(reversed(touched), key=lambda each: (int((each & wrong).sum()), -int(each.sum())))
        return [wrong & (each is likeliest) for each in touched], wrong

    def run_of(self, entry: int, size: int) -> range:
        """The elements behind an entry of the sketch."""
        if entry < len(self.places):
            return range(int(self.places[entry]), int(self.places[entry]) + 1)
        start = (entry - len(self.places)) * len(self.weights)
        return range(start, min(start + len(self.weights), size))


def _of_values(flat: Array, weights: Array) -> Array:
    with np.errstate(all="ignore"):
        projected = _projected(flat, weights)
    if np.abs(projected).max() < FILLER / 1e9:
        return projected
    return _projected(np.where(np.abs(flat) >= FILLER, np.copysign(_STAND_IN, flat), flat), weights)


def _projected(flat: Array, weights: Array) -> Array:
    wide, end = weights.astype(np.float64), flat.size - flat.size % len(weights)
    runs, step = flat[:end].reshape(-1, len(weights)), max(_BLOCK // len(weights), 1)
    blocks = [runs[start : start + step].astype(np.float64, copy=False) @ wide for start in range(0, len(runs), step)]
    return np.concatenate([*blocks, [flat[end:] @ wide[: flat.size - end]] if end < flat.size else []])
