"""Numpy arrays of mpmath numbers, as precise as the inputs demand."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from mpmath.ctx_mp import MPContext

from foldspec.definition.case import Array

_BASE_BITS = 128

# A context of our own leaves the caller's precision alone. Its functions adjust it as they run, hence the lock.
mp = MPContext()
mp.prec = _BASE_BITS
_lock = threading.RLock()

lift = np.frompyfunc(mp.mpf, 1, 1)
sqrt = np.frompyfunc(mp.sqrt, 1, 1)
# mpmath cannot form the exponent of a far tail, which is zero at any precision in use.
exp = np.frompyfunc(lambda x: mp.zero if x < -_negligible_bits() else mp.exp(x), 1, 1)
erfc = np.frompyfunc(lambda x: mp.mpf(2 * (x < 0)) if x * x > _negligible_bits() else mp.erfc(x), 1, 1)


@contextmanager
def precision_for(inputs: Iterable[Array | float]) -> Iterator[None]:
    """Enough bits that the largest product of the inputs can cancel, and leave the smallest one's digits whole."""
    bits = _BASE_BITS
    for values in inputs:
        exponents = np.frexp(values)[1]
        bits += max(int(exponents.max()), 0) - min(int(exponents.min()), 0)
    with _lock, mp.workprec(bits):
        yield


def _negligible_bits() -> int:
    """No product of the inputs can lift a value that lies so many bits below 1 back into float64's range."""
    return int(mp.prec) + 1100


def rounded(values: object) -> Array:
    return np.asarray(values, dtype=object).astype(np.float64)


def matmul(left: Array, right: Array) -> Array:
    """The product of two matrices of floats or mpmath numbers, rounded once."""
    # Sums of integer products are exact, and some twenty times faster than mp.fdot.
    (left_integers, left_exponent), (right_integers, right_exponent) = _as_integers(left), _as_integers(right)
    exponent = left_exponent + right_exponent
    return np.asarray(np.frompyfunc(lambda n: mp.mpf((n, exponent)), 1, 1)(left_integers @ right_integers))


def _as_integers(values: Array) -> tuple[Array, int]:
    """Python integers n and one exponent e <= 0 with values = n * 2**e."""
    if values.dtype == object:
        lowest = max(min(0, *(value.exp for value in values.flat)), -2 * _negligible_bits())
        return np.asarray(np.frompyfunc(lambda value: mp.to_fixed(value, -lowest), 1, 1)(values)), lowest
    fractions, exponents = np.frexp(values.astype(np.float64))
    lowest = min(0, int(exponents.min()) - 53)
    mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return mantissas << (exponents - 53 - lowest).astype(object), lowest
