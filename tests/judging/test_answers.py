"""An answer is the same wherever it is worked out."""

import numpy as np
import pytest

from foldspec.definition.calls import named
from foldspec.judging.expecting import exact_values
from foldspec.judging.plan import Plan
from helpers import BUCKETS, EXERCISES, HEAD


@pytest.mark.parametrize("exercise", EXERCISES)
@pytest.mark.parametrize("at_once", [False, True])
def test_the_exact_oracle_gives_the_values_in_either_process(campaign, exercise, at_once):
    plan = campaign.plan(exercise)
    affordable = [case for case in plan.cases.first if plan.exercise.oracle.affords(case)]
    trials = list(plan.answers.trials(affordable[:14], at_once=at_once))
    assert len(trials) == 14
    for trial in trials:
        exact = exact_values(plan.exercise.oracle, trial.case)
        assert exact
        assert all(np.array_equal(trial.expected.values[name], exact[name]) for name in exact)


def test_a_plan_for_one_candidate_can_give_its_large_trials_a_second_time(campaign):
    plan = Plan(campaign.plan(BUCKETS).answers, 1, is_for_one=True)
    plan.cases.large = campaign.plan(BUCKETS).cases.large[:2]
    assert [len(list(plan.large(at_once=True))) for _ in range(2)] == [2, 2]


def test_a_large_row_that_is_ill_conditioned_in_float32_gets_the_magnitudes_of_float64(campaign):
    plan = campaign.plan(HEAD)
    levels = {**plan.cases.space.baseline, "dtype": "float32", "values": "offset-activations"}
    case = named("large-1", plan.cases.space.case(np.random.default_rng(0), levels, {"C": 2000}), "large")
    (trial,) = plan.answers.trials([case])
    assert (trial.case.name, trial.case.dtype) == ("large-1-float32-redrawn", "float64")
    assert (trial.case.sizes["C"], trial.case.options) == (2000, case.options)
    assert trial.case["head_bias"].min() > 1000 * case["head_bias"].max()
