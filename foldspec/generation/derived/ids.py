"""Kinds of integer input: ids as labels, as counts and as runs, near and far."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from foldspec.definition.case import Array
from foldspec.definition.generator import Factor, Rng, constants
from foldspec.definition.signature import Field

# Makes int64 [rows, length] from the numbers that the exercise holds.
Kind = Callable[[Rng, int, int, Sequence[int]], Array]

_FAR = (128, 256, 2**15, 2**16, 2**24, 2**31, 2**32, 2**38)
# A large input repeats this many rows.
_DISTINCT_ROWS = 13


def _varied(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    """Some ids repeat, some are the exercise's numbers or lie that far apart, and the rest are anything."""
    near = rng.choice([0, 1, *numbers], (rows, length)) + rng.choice([0, 0, 0, 1, -1], (rows, length))
    anything = rng.integers(-1, 2 * max([length, *numbers]) + 2, (rows, length))
    return np.where(rng.random((rows, length)) < 0.6, near, anything)


def _runs(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    return np.asarray((rng.random((rows, length)) < max(2 / length, 0.05 * rng.integers(2))).cumsum(1))


def _returning_runs(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    values = rng.choice([0, 1, 2, -1, *numbers[:4]], 3, replace=False)
    return np.asarray(values[(rng.random((rows, length)) < max(4 / length, 0.1)).cumsum(1) % 3])


def _counting(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    return np.tile(np.arange(length), (rows, 1))


def _jumping(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    jumps = rng.choice([0, 2, 1000, *numbers], (rows, length)) + rng.integers(2, size=(rows, length))
    return np.asarray(np.where(rng.random((rows, length)) < max(2 / length, 0.05), jumps, 1).cumsum(1))


def _padded(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    """With one of the numbers, which may be what marks padding. A whole row may be of it."""
    is_padding = np.arange(length) >= rng.integers(length + 1, size=(rows, 1))
    is_padding = is_padding[:, :: rng.choice([1, 1, -1])]
    return np.where(is_padding, rng.choice(numbers[:2] or [0]), _varied(rng, rows, length, numbers))


def _with_gaps(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    """Long stretches of one of the numbers, after which the same id goes on."""
    start, stop = np.sort(rng.uniform([0.05, 0.6], [0.3, 0.95], (rows, 2)) * length).T[:, :, None]
    is_gap = (np.arange(length) >= start) & (np.arange(length) < stop)
    ids = np.where(rng.random((rows, 1)) < 0.5, 1 + _runs(rng, rows, length, numbers), 1 + max([0, *numbers[:2]]))
    return np.where(is_gap, rng.choice(numbers[:2] or [0], (rows, 1)), ids)


def _far_apart(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    """Differences that vanish in a narrower integer."""
    return np.asarray(
        rng.choice([0, 0, 1, -1], (rows, length)) * rng.choice(_FAR[:7]) + rng.integers(2, size=(rows, 1))
    )


def _far_origin(rng: Rng, rows: int, length: int, numbers: Sequence[int]) -> Array:
    """Neighbours that a float cannot tell apart, or that lie across the end of a narrower integer."""
    return np.asarray(_varied(rng, rows, length, numbers) + rng.choice([1, 1, -1]) * (rng.choice(_FAR[4:]) - 2))


_KINDS: dict[str, Kind] = {
    "varied": _varied,
    "runs": _runs,
    "runs that return": _returning_runs,
    "counting": _counting,
    "with jumps": _jumping,
    "padded": _padded,
    "with gaps": _with_gaps,
    "few values": lambda rng, rows, length, numbers: rng.choice([0, 1, *numbers[:2]], (rows, length)),
    "shuffled": lambda rng, rows, length, numbers: rng.permuted(_counting(rng, rows, length, ()), axis=1),
    "descending": lambda rng, rows, length, numbers: _jumping(rng, rows, length, numbers)[:, ::-1],
    "constant": lambda rng, rows, length, numbers: np.full((rows, length), rng.choice([0, -1, *numbers[:3]])),
    "far apart": _far_apart,
    "far origin": _far_origin,
}


def id_factor(field: Field) -> Factor:
    kinds = {name: kind for name, kind in _KINDS.items() if not (field.below and name.startswith("far"))}
    rare = ["few values", "shuffled", "descending", "constant"]
    return Factor(f"ids of {field.name}", constants(kinds), rare, regular=["counting", "runs"], axes=field.axis_names)


def ids_for(
    rng: Rng, field: Field, shape: tuple[int, ...], kind: Kind, numbers: Sequence[int], below: int | None
) -> Array:
    length, low = shape[-1] if shape else 1, int(field.low or 0)
    ends = [below - 1, below // 2] if below else []
    ids = kind(rng, min(prod(shape[:-1]), _DISTINCT_ROWS), length, [*numbers, *ends])
    if below and kind is _varied:
        ids = np.where(rng.random(ids.shape) < 0.4, rng.integers(low, below, ids.shape), ids)
    if below:
        ids = (ids - low) % (below - low) + low
    elif field.low is not None:
        ids = np.where(ids < low, 2 * low - ids, ids)
    if field.high is not None:
        ids = np.where(ids > field.high, int(field.high) - ids % 7, ids)
    return np.resize(ids, shape).astype(np.int64)
