"""Arrays of numbers as precise as the inputs demand. Their functions are mpmath's."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from mpmath.ctx_mp import MPContext

from foldspec.definition.case import Array

_BASE_BITS = 128
_LARGEST_FLOAT = int(np.finfo(np.float64).max)

# A context of our own leaves the caller's precision alone. Its functions adjust it as they run, hence the lock.
mp = MPContext()
mp.prec = _BASE_BITS
_lock = threading.RLock()


@contextmanager
def precision_for(inputs: Iterable[Array | float]) -> Iterator[None]:
    """Enough bits that the largest product of the inputs can cancel, and leave the smallest one's digits whole."""
    bits = _BASE_BITS
    for values in inputs:
        exponents = np.frexp(values)[1]
        bits += max(int(exponents.max()), 0) - min(int(exponents.min()), 0)
    with _lock, mp.workprec(bits):
        yield


class Precise:
    """`integers` * 2**`exponent`, which is many times quicker than an array of mpmath's own numbers.

    The exponent is never positive. Sums are exact. A product or a quotient keeps the precision in use, even in
    its smallest element.
    """

    def __init__(self, integers: Any, exponent: int) -> None:
        self.integers, self.exponent = np.asarray(integers, object), exponent

    @staticmethod
    def of(values: "Precise | Array | float") -> "Precise":
        if isinstance(values, Precise):
            return values
        if isinstance(values, int):
            return Precise(values, 0)
        fractions, exponents = np.frexp(np.asarray(values, np.float64))
        lowest = int(exponents.min(initial=53)) - 53
        mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
        return Precise(mantissas << (exponents - 53 - lowest).astype(object), lowest)

    def rounded(self) -> Array:
        unit = 1 << -self.exponent
        largest = unit * _LARGEST_FLOAT
        floats = [n / unit if abs(n) <= largest else np.inf if n > 0 else -np.inf for n in self.integers.flat]
        return np.array(floats, np.float64).reshape(self.integers.shape)

    def __getitem__(self, places: Any) -> "Precise":
        return Precise(self.integers[places], self.exponent)

    @property
    def T(self) -> "Precise":
        return Precise(self.integers.T, self.exponent)

    def sum(self, axis: int | None = None, *, keepdims: bool = False) -> "Precise":
        return Precise(self.integers.sum(axis, keepdims=keepdims), self.exponent)

    def max(self, axis: int, *, keepdims: bool = False) -> "Precise":
        return Precise(self.integers.max(axis, keepdims=keepdims), self.exponent)

    def within(self, bound: int) -> "Precise":
        """Clamped to [-bound, bound]."""
        most = np.array(bound << -self.exponent, object)
        return Precise(np.clip(self.integers, -most, most, dtype=object), self.exponent)

    def added_at(self, places: Any, terms: "Precise") -> "Precise":
        """A place that is named twice gets both terms."""
        exponent = min(self.exponent, terms.exponent)
        total = self._at(exponent).copy()
        np.add.at(total, places, terms._at(exponent))
        return Precise(total, exponent)

    def __neg__(self) -> "Precise":
        return Precise(-self.integers, self.exponent)

    def __add__(self, other: "Precise | Array | float") -> "Precise":
        other = Precise.of(other)
        exponent = min(self.exponent, other.exponent)
        return Precise(self._at(exponent) + other._at(exponent), exponent)

    def __sub__(self, other: "Precise | Array | float") -> "Precise":
        return self + -Precise.of(other)

    def __mul__(self, other: "Precise | Array | float") -> "Precise":
        other = Precise.of(other)
        return Precise(self.integers * other.integers, self.exponent + other.exponent)._shortened()

    def __matmul__(self, other: "Precise | Array") -> "Precise":
        other = Precise.of(other)
        return Precise(self.integers @ other.integers, self.exponent + other.exponent)._shortened()

    def __truediv__(self, other: "Precise | float") -> "Precise":
        other = Precise.of(other)
        wanted = mp.prec + max(other._lengths(), default=0) - min(self._lengths(), default=0)
        shift = max(wanted, self.exponent - other.exponent, 0)
        return Precise((self.integers << shift) // other.integers, self.exponent - other.exponent - shift)

    def through(self, function: Callable[[Any], Any]) -> "Precise":
        """A function of mpmath numbers, applied to each element."""
        values = [function(mp.mpf((n, self.exponent))) for n in self.integers.flat]
        exponent = max(min([0, *(each.exp for each in values)]), _lowest_exponent())
        # With gmpy2 installed, mpmath's integers are not Python's.
        integers = [int(each.to_fixed(-exponent)) for each in values]
        return Precise(np.array(integers, object).reshape(self.integers.shape), exponent)

    def _at(self, exponent: int) -> Array:
        shift = self.exponent - exponent
        return np.asarray(self.integers << shift, object) if shift else self.integers

    def _lengths(self) -> Iterator[int]:
        """In bits, of each element but the zeros."""
        return filter(None, map(int.bit_length, self.integers.flat))

    def _shortened(self) -> "Precise":
        spare = max(min(self._lengths(), default=0) - mp.prec, _lowest_exponent() - self.exponent)
        spare = min(spare, -self.exponent)
        return Precise(self.integers >> spare, self.exponent + spare) if spare > 0 else self


def sqrt(x: Precise) -> Precise:
    return x.through(mp.sqrt)


def exp(x: Precise) -> Precise:
    """mpmath cannot form the exponent of a far tail, which as a float is zero or infinite."""
    return x.within(_negligible_bits()).through(mp.exp)


def erfc(x: Precise) -> Precise:
    return x.within(math.isqrt(_negligible_bits()) + 1).through(mp.erfc)


def log1p(x: Precise) -> Precise:
    return x.through(lambda each: mp.log1p(each) if each < 2.0**-30 else mp.log(1 + each))


def _negligible_bits() -> int:
    """No product of the inputs can lift a value that lies so many bits below 1 back into float64's range."""
    return int(mp.prec) + 1100


def _lowest_exponent() -> int:
    return -2 * _negligible_bits()
