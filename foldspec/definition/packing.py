"""Large arrays in little space. Large float inputs repeat one short pattern, and so are cheap to send and keep."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A prime, so that no tile and no row lines up with it.
PERIOD = 4099
# The layout whose offsets pass 2^31. It takes gigabytes, and is for a GPU.
FAR_APART = "far-apart"
# Elements that are compared at once, so that the comparison needs little memory.
_BLOCK = 2**18


class Cycle(NamedTuple):
    """`pattern`, repeated in row-major order to fill the shape `core`, and then broadcast to `shape`."""

    pattern: Array
    core: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.pattern.dtype

    def array(self) -> Array:
        core = np.empty(self.core, self.dtype)
        whole, rest = self._split(core)
        whole[...], rest[...] = self.pattern, self.pattern[: rest.size]
        return core if self.core == self.shape else np.broadcast_to(core, self.shape)

    def equals(self, values: Array) -> bool:
        if self.core != self.shape:
            return np.array_equal(values, self.array())
        whole, rest = self._split(values)
        step = max(_BLOCK // self.pattern.size, 1)
        blocks = (whole[start : start + step] for start in range(0, len(whole), step))
        return all((each == self.pattern).all() for each in blocks) and bool((rest == self.pattern[: rest.size]).all())

    def _split(self, core: Array) -> tuple[Array, Array]:
        flat, end = core.reshape(-1), prod(self.core) - prod(self.core) % self.pattern.size
        return flat[:end].reshape(-1, self.pattern.size), flat[end:]


Packed = Array | Cycle


class Unpacking(Mapping[str, Array]):
    """Arrays that take their full space only while they are in use."""

    def __init__(self, stored: Mapping[str, Packed]) -> None:
        self.stored = stored

    def __getitem__(self, name: str) -> Array:
        return unpacked(self.stored[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def __contains__(self, name: object) -> bool:
        return name in self.stored


def unpacked(stored: Packed) -> Array:
    return stored.array() if isinstance(stored, Cycle) else stored


def as_arrays(stored: Mapping[str, Packed]) -> Mapping[str, Array]:
    arrays = {name: each for name, each in stored.items() if not isinstance(each, Cycle)}
    return arrays if len(arrays) == len(stored) else Unpacking(stored)


def as_stored(arrays: Mapping[str, Array]) -> Mapping[str, Packed]:
    return arrays.stored if isinstance(arrays, Unpacking) else arrays


def packed(arrays: Mapping[str, Array]) -> Mapping[str, Packed]:
    """Each array as a Cycle where that is shorter, and else as it is."""
    return {name: each if isinstance(each, Cycle) else _packed(each) for name, each in as_stored(arrays).items()}


def _packed(values: Array) -> Packed:
    if values.size <= PERIOD:
        return values
    core = values[tuple(slice(None if stride else 1) for stride in values.strides)]
    flat = core.reshape(-1)
    for period in (1, PERIOD):
        cycle = Cycle(flat[:period].copy(), core.shape, core.shape)
        # The ends first, since most arrays that do not repeat show it there.
        if flat[-1] == cycle.pattern[(flat.size - 1) % cycle.pattern.size] and cycle.equals(core):
            return cycle._replace(shape=values.shape)
    return values if core.shape == values.shape else Cycle(flat.copy(), core.shape, values.shape)


def narrowed(values: Array) -> Array:
    """In the narrowest dtype that loses nothing."""
    with np.errstate(all="ignore"):
        for dtype in ("int8", "int16", "int32" if values.dtype.kind == "i" else "float32"):
            if np.dtype(dtype).itemsize < values.itemsize and np.array_equal(narrow := values.astype(dtype), values):
                return narrow
    return values
