import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldspec.numerics.precise import Precise, erfc, exp, log1p, mp

_VALUES = st.lists(st.floats(1e-100, 1e100) | st.floats(-1e100, -1e-100), min_size=3, max_size=3)


def fractions(x):
    return [Fraction(n, 2**-x.exponent) for n in x.integers.flat]


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
@given(_VALUES, _VALUES)
def test_each_element_keeps_the_precision_whatever_its_neighbours(operation, left, right):
    found = operation(Precise.of(np.array(left)), Precise.of(np.array(right)))
    for each, a, b in zip(fractions(found), left, right, strict=True):
        true = operation(Fraction(a), Fraction(b))
        assert abs(each - true) <= abs(true) / 2 ** (mp.prec - 2)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=4))
def test_floats_come_back_unchanged(values):
    assert Precise.of(np.array(values)).rounded().tolist() == values


def test_a_value_past_the_range_of_floats_rounds_to_infinity():
    assert (Precise.of(np.array([1e300, -1e300])) * 1e300).rounded().tolist() == [math.inf, -math.inf]


def test_matrix_products_lose_nothing_to_cancellation():
    assert (Precise.of(np.array([[1e30, 1.0, -1e30]])) @ np.ones((3, 1))).rounded() == 1


def test_a_place_that_is_named_twice_gets_both_terms():
    total = Precise.of(np.ones(2)).added_at([1, 1], Precise.of(np.array([0.25, 2.0])))
    assert total.rounded().tolist() == [1, 3.25]


@pytest.mark.parametrize(
    ("function", "counterpart", "points"),
    [
        (exp, math.exp, [-1e300, -700, -1, 0, 3]),
        (erfc, math.erfc, [-1e300, -2, 0, 1, 26, 1e300]),
        (log1p, math.log1p, [0, 1e-200, 1e-5, 7]),
    ],
)
def test_functions_keep_their_tails(function, counterpart, points):
    found = function(Precise.of(np.array(points, float))).rounded()
    np.testing.assert_allclose(found, [counterpart(each) for each in points], rtol=1e-14)
