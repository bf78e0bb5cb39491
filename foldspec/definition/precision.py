"""The precisions in which a solution can be called."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldspec.support.errors import FoldspecError


@dataclass(frozen=True)
class Precision:
    """A solution's floats have the `storage` dtype of torch. A case holds them in numpy, which has no bfloat16.

    `unit` is the roundoff of each result, and `accumulation` that of a running sum. Below `underflow`, a value or its
    variance is lost. A case is used only if its results stay below `largest`, and its divisors within `divisors`,
    where their powers are in range. A `least_normal` is given where ordinary values come near it.
    """

    name: str
    storage: str
    held_as: str
    unit: float
    accumulation: float
    underflow: float
    largest: float
    divisors: tuple[float, float]
    most_finite: float
    least_normal: float = 0.0

    @property
    def is_low(self) -> bool:
        return self.unit > self.accumulation

    @property
    def half(self) -> str:
        """Its storage, if that has 16 bits."""
        return self.storage if self.storage != self.held_as else ""

    def rounded(self, values: NDArray[Any]) -> NDArray[Any]:
        """To the nearest finite value that the storage has."""
        held = np.asarray(np.clip(values, -self.most_finite, self.most_finite), self.held_as)
        if self.storage != BFLOAT16.storage:
            return held.astype(self.storage).astype(self.held_as)
        bits = held.view(np.uint32)
        return np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).view(self.held_as)


def _of_numpy(name: str, underflow: float, largest: float, divisor: float) -> Precision:
    unit, most = float(np.finfo(name).epsneg), float(np.finfo(name).max)
    return Precision(name, name, name, unit, unit, underflow, largest, (1 / divisor, divisor), most)


FLOAT64 = _of_numpy("float64", 1e-150, 1e150, 1e100)
FLOAT32 = _of_numpy("float32", 16 * 2.0**-126, 1e30, 1e10)
# Triton's matrix product truncates its operands, which doubles their error.
TF32 = replace(FLOAT32, name="tf32", unit=2.0**-10)
BFLOAT16 = replace(FLOAT32, name="bfloat16", storage="bfloat16", unit=2.0**-8, most_finite=255 * 2.0**120)
FLOAT16 = Precision(
    "float16", "float16", FLOAT32.name, 2.0**-11, FLOAT32.unit, 2.0**-23, 2.0**14, (1 / 32, 2.0**14), 65504.0, 2.0**-14
)
# Each shows more mistakes than those after it.
PRECISIONS = {each.name: each for each in (FLOAT64, FLOAT32, TF32, BFLOAT16, FLOAT16)}
DEFAULT_DTYPES = (FLOAT64.name, FLOAT32.name)
COMPLEX = {FLOAT64.storage: "complex128", FLOAT32.storage: "complex64"}
_SHORT = {"fp64": FLOAT64, "fp32": FLOAT32, "bf16": BFLOAT16, "fp16": FLOAT16, "half": FLOAT16, "double": FLOAT64}


def dtypes_named(given: Any) -> tuple[str, ...]:
    """From one or several of torch's dtypes or their names, in the order above."""
    listed = given if isinstance(given, list | tuple | set) else [given]
    words = re.findall(r"[^,\s]+", " ".join(map(str, listed)).lower().replace("torch.", ""))
    names = [_SHORT[word].name if word in _SHORT else word for word in words]
    if strays := [name for name in names if name not in PRECISIONS]:
        raise FoldspecError(f"there is no dtype named {strays[0]:.40}. Choose from: {', '.join(PRECISIONS)}.")
    return tuple(name for name in PRECISIONS if name in names)
