"""Floats and masks of any size."""

from collections.abc import Callable, Collection
from functools import partial
from math import prod

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.case import Array
from foldspec.definition.generator import Factor, Rng
from foldspec.definition.packing import PERIOD, Cycle, Packed

_FEW = 16
# Differences that vanish or change sign in a narrow integer, a float32 or a key packed from two ids.
FAR = (100, 128, 256, 1000, 10**4, 2**15, 2**16, 10**5, 10**6, 2**20, 2**24, 2**31, 2**32, 2**40)

Shape = tuple[int, ...]
# Makes a bool [rows, length] array, True where a position takes part.
Pattern = Callable[[Rng, int, int], Array]


def floats(values: Callable[[int], Array], shape: Shape) -> Packed:
    """A large matrix repeats one pattern of values, and so costs little to send and to store."""
    if len(shape) < 2 or prod(shape) <= PERIOD:
        return values(prod(shape)).reshape(shape)
    return Cycle(values(PERIOD), shape, shape)


def normal(rng: Rng, shape: Shape, scale: float = 1.0) -> Packed:
    return floats(lambda count: scale * rng.standard_normal(count), shape)


def _scattered(share: float, rng: Rng, rows: int, length: int) -> Array:
    """Some position is left out. The very last ones take part, since they are what a last, partial tile holds."""
    mask = rng.random(rows * length) < share
    mask[rng.integers(max(mask.size - 2, 1))] = False
    mask[-2:] = True
    return mask.reshape(rows, length)


def _padded(side: str, rng: Rng, rows: int, length: int) -> Array:
    """Rows differ in length. Mostly even the longest is padded, and in a long mask by much."""
    longest = max(int(length * rng.uniform(0.55, 0.75)), 1) if length > _FEW or rows == 1 or rng.integers(2) else length
    lengths = rng.integers(longest // 2 if length > _FEW else 1, longest + 1, (rows, 1))
    lengths[rng.integers(rows)] = longest
    room = length - lengths
    start = {"right": 0 * room, "left": room, "both": rng.integers(room + 1)}[side]
    return np.asarray((np.arange(length) >= start) & (np.arange(length) < start + lengths))


def _padded_with_holes(rng: Rng, rows: int, length: int) -> Array:
    """Each row begins as a padded one does, and its count of positions falls far short of its end."""
    return np.asarray(
        _padded("right", rng, rows, length) & ((rng.random((rows, length)) < 0.6) | (np.arange(length) == 0))
    )


def _runs(count: int, rng: Rng, rows: int, length: int) -> Array:
    """Runs so long that whole tiles, and often whole rows, are left out, with more to come after them."""

    def along(size: int) -> Array:
        bounds = (np.arange(1, 2 * count + 1) + rng.uniform(-0.3, 0.3, 2 * count)) * size / (2 * count + 1)
        bounds[0] *= rng.choice([0, 0.3])
        return np.asarray((np.searchsorted(bounds, np.arange(size) + 0.5) % 2 == 0) | (np.arange(size) == size - 1))

    if rows > _FEW:
        return np.asarray(along(rows)[:, None] & (along(length) | (length <= _FEW)))
    return (
        np.tile(along(length), (rows, 1))
        if length > _FEW or rng.integers(2)
        else along(rows * length).reshape(rows, -1)
    )


def _sparse(rng: Rng, rows: int, length: int) -> Array:
    """Rows differ in how many they have."""
    share = 0.03 if rows * length > 100 else 0.15
    mask = rng.random((rows, length)) < share * np.resize([1, 0.2, 0.5], (rows, 1))
    mask.flat[rng.integers(mask.size, size=2)] = True
    return _with_ends(rng, mask)


def _one_dense_row(rng: Rng, rows: int, length: int) -> Array:
    """The whole is sparse, and one row is not."""
    shares = np.where(np.arange(rows) == rng.integers(rows), 0.5, 0.01)
    return _with_ends(rng, rng.random((rows, length)) < shares[:, None])


def _with_ends(rng: Rng, mask: Array) -> Array:
    """In a large mask, which few draws would give them, some row has its first position and some row its last."""
    if mask.size > 100:
        mask[-1 - rng.integers(max(len(mask) - 1, 1)), 0] = mask[rng.integers(len(mask)), -1] = True
    return mask


def _few_a_row(count: int, rng: Rng, rows: int, length: int) -> Array:
    places = rng.integers(length, size=(count, rows, 1))
    places[0, 1::3] = rng.choice([0, 0, length - 1], places[0, 1::3].shape) if rows * length > 100 else places[0, 1::3]
    return np.asarray((np.arange(length) == places).any(axis=0))


def _empty_rows(rng: Rng, rows: int, length: int) -> Array:
    mask = _scattered(0.9, rng, rows, length)
    kept = np.arange(rows) % 2 == rng.integers(min(rows, 2))
    return np.asarray(mask & kept[:, None])


def round_below(size: int) -> int:
    """The largest power of two below it, or 1."""
    return 1 << max((size - 1).bit_length() - 1, 0)


def _round_in_all(rng: Rng, rows: int, length: int) -> Array:
    """So many take part that tiles of them leave no remainder."""
    return rng.permutation(np.arange(rows * length) < round_below(rows * length)).reshape(rows, length)


def _of_length(valid: Callable[[int], int], rng: Rng, rows: int, length: int) -> Array:
    """The last row is padded to that length, and the others to no more."""
    longest = max(valid(length), 1)
    lengths = rng.integers(1, longest + 1, (rows, 1))
    lengths[-1] = longest
    return np.arange(length) < lengths


def _round_hole(rng: Rng, rows: int, length: int) -> Array:
    places = np.tile(np.arange(length), (rows, 1))
    return np.asarray((2 * places < round_below(length)) | (places >= round_below(length)))


# Counts at which a remainder vanishes, a byte wraps, or an inner or the last tile holds no position or one.
ROUND_PATTERNS: dict[str, Pattern] = {
    "round count": _round_in_all,
    "round hole": _round_hole,
    "round padding": partial(_of_length, lambda length: length - round_below(length)),
    "one past a tile": partial(_of_length, lambda length: round_below(length) // 2 + 1),
}
_LOW_PRIORITY = (
    "empty rows",
    "one dense row",
    "padded on the left",
    "padded, with holes",
    "alternate",
    *ROUND_PATTERNS,
)


def patterns(*, few: int) -> dict[str, st.SearchStrategy[Pattern]]:
    """The levels of a mask. `few` is the least number of positions in a row that gives something to compute."""
    return {
        "scattered": st.sampled_from([0.7, 0.85]).map(lambda share: partial(_scattered, share)),
        "whole": st.just(lambda rng, rows, length: np.ones((rows, length), bool)),
        "padded": st.just(partial(_padded, "right")),
        "padded on the left": st.sampled_from(["left", "both"]).map(lambda side: partial(_padded, side)),
        "padded, with holes": st.just(_padded_with_holes),
        "long runs": st.sampled_from([1, 1, 2]).map(lambda count: partial(_runs, count)),
        "sparse": st.just(_sparse),
        "few a row": st.just(partial(_few_a_row, few)),
        "one dense row": st.just(_one_dense_row),
        "empty rows": st.just(_empty_rows),
        "alternate": st.just(lambda rng, rows, length: np.tile(np.arange(length) % 2 > 0, (rows, 1))),
        **{name: st.just(pattern) for name, pattern in ROUND_PATTERNS.items()},
        "nothing": st.just(lambda rng, rows, length: np.zeros((rows, length), bool)),
    }


def mask_factor(name: str, axes: Collection[str], *, few: int) -> Factor:
    return Factor(name, patterns(few=few), _LOW_PRIORITY, masking=["nothing"], regular=["whole", "padded"], axes=axes)
