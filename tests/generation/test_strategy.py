import pytest
import torch
from hypothesis import find, given, settings
from hypothesis import strategies as st

import foldspec
from foldspec import Float, Mask
from foldspec.authoring import registry
from foldspec.definition.validity import validate
from helpers import EXERCISES, HEAD, function_of, reference


@foldspec.exercise(inputs={"x": Float("B N"), "mask": Mask("B N")}, options={"scale": [1.0, 2.0]})
def masked_sum(x, mask, scale=1.0):
    return scale * torch.where(mask, x, 0).sum(1)


def mismatches(function, case):
    try:
        foldspec.assert_matches(function, case)
    except AssertionError:
        return True
    return False


@given(st.data())
def test_an_exercise_of_ones_own_needs_no_keyword(data):
    foldspec.assert_matches(masked_sum.function, data.draw(foldspec.cases(masked_sum)))


@pytest.mark.parametrize("exercise", EXERCISES)
@settings(max_examples=15)
@given(data=st.data())
def test_a_built_in_exercises_cases_are_valid_and_its_reference_matches(exercise, data):
    case = validate(registry.spec(exercise), data.draw(foldspec.cases(exercise)))
    foldspec.assert_matches(function_of(exercise, reference(exercise)), case)


def test_a_failure_shrinks_to_the_least_sizes_and_a_plain_call():
    def wrong(x, mask, scale=1.0):
        return masked_sum(x[:, :3], mask[:, :3], scale)

    case = find(foldspec.cases(masked_sum), lambda case: mismatches(wrong, case), settings=settings(derandomize=True))
    assert (case.sizes, case.call_fields, case.dtype) == ({"B": 1, "N": 4}, {}, "float64")


def test_a_case_of_another_exercise_is_refused():
    case = find(foldspec.cases(masked_sum), bool)
    foldspec.assert_matches(masked_sum.function, case, exercise=masked_sum)
    with pytest.raises(foldspec.FoldspecError, match=f"one of masked_sum, and not of {HEAD}"):
        foldspec.assert_matches(masked_sum.function, case, exercise=HEAD)
