"""Simulated rounding: a computation is run many times at once, with noise of the size that rounding could cause."""

import numpy as np

from foldspec.spec.case import UNIT_ROUNDOFF, Array

RUNS = 32
SAFETY = 32


class Rounding:
    """Values carry a leading axis of runs: run 0 is clean, and the rest are noisy. The next axis holds rows."""

    def __init__(self, dtype: str) -> None:
        self._rng = np.random.default_rng(0)
        self._unit = UNIT_ROUNDOFF[dtype]
        self._smallest = float(np.finfo(dtype).smallest_normal)
        # The simulation itself runs in float64, so noise of that size must be amplified to be seen.
        self._gain = 64 if dtype == "float64" else 1

    def __call__(self, values: Array, size: Array | float) -> Array:
        """`values` after a stage whose operands had the magnitude `size`."""
        shape = values.shape[1:]
        # Part of the noise is shared: identical rows round identically, and their errors add up.
        noise = np.zeros((RUNS + 1, *shape))
        noise[1:] = self._rng.standard_normal((RUNS, *shape)) + self._rng.standard_normal((RUNS, 1, *shape[1:]))
        return np.asarray(values + noise * (self._step(size) * (self._gain / np.sqrt(2))))

    def tolerance(self, values: Array, last_size: Array | float = 0.0) -> Array:
        """How far a right result may lie from the exact one. `last_size` is for a last stage not yet rounded."""
        deviations = (values[1:] - values[0]) / self._gain
        # Squares of tiny deviations would underflow.
        scale = np.maximum(np.abs(deviations).max(axis=0), self._smallest)
        spread = scale * np.sqrt(np.square(deviations / scale).mean(axis=0))
        return np.asarray(SAFETY * (np.hypot(spread, self._step(last_size)) + self._unit * np.abs(values[0])))

    def _step(self, size: Array | float) -> Array | float:
        return self._unit * size + self._smallest


def dot_growth(terms: int) -> float:
    return float(np.sqrt(terms))


def sum_growth(terms: int) -> float:
    """A running sum of terms of one sign drifts in proportion to its length."""
    return max(dot_growth(terms), terms / 4)
