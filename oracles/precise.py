"""Numpy arrays of 160-bit mpmath numbers."""

import threading

import numpy as np
from mpmath.ctx_mp import MPContext

from foldspec.spec.case import Array

# A context of our own leaves the caller's precision alone. Its functions adjust it as they run, hence the lock.
mp = MPContext()
mp.prec = 160
lock = threading.RLock()

lift = np.frompyfunc(mp.mpf, 1, 1)
exp = np.frompyfunc(mp.exp, 1, 1)
sqrt = np.frompyfunc(mp.sqrt, 1, 1)
erfc = np.frompyfunc(mp.erfc, 1, 1)

# No float64 factor can lift a bit this small back into float64's range.
_LOWEST_BIT = -2400


def rounded(values: object) -> Array:
    return np.asarray(values, dtype=object).astype(np.float64)


def matmul(left: Array, right: Array) -> Array:
    """The product of two matrices of floats or mpmath numbers, rounded once."""
    product, exponent = _integer_product(left, right)
    return np.asarray(np.frompyfunc(lambda mantissa: mp.mpf((mantissa, exponent)), 1, 1)(product))


def rounded_matmul(left: Array, right: Array) -> Array:
    product, exponent = _integer_product(left, right)
    return rounded(product / (1 << -exponent))


def _integer_product(left: Array, right: Array) -> tuple[Array, int]:
    # Sums of integer products are exact, and some twenty times faster than mp.fdot.
    (left_integers, left_exponent), (right_integers, right_exponent) = _as_integers(left), _as_integers(right)
    return left_integers @ right_integers, left_exponent + right_exponent


def _as_integers(values: Array) -> tuple[Array, int]:
    """Python integers n and one exponent e <= 0 with values = n * 2**e."""
    if values.dtype == object:
        lowest = max(min(0, *(value.exp for value in values.flat)), _LOWEST_BIT)
        return np.asarray(np.frompyfunc(lambda value: mp.to_fixed(value, -lowest), 1, 1)(values)), lowest
    fractions, exponents = np.frexp(values.astype(np.float64))
    lowest = min(0, int(exponents.min()) - 53)
    mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return mantissas << (exponents - 53 - lowest).astype(object), lowest
