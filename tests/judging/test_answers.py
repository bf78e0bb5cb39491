"""An answer is the same wherever it is worked out."""

import numpy as np
import pytest

from foldspec.judging.expecting import exact_values
from foldspec.judging.plan import Plan
from helpers import BUCKETS, EXERCISES


@pytest.mark.parametrize("exercise", EXERCISES)
@pytest.mark.parametrize("at_once", [False, True])
def test_the_exact_oracle_gives_the_values_in_either_process(campaign, exercise, at_once):
    plan = campaign.plan(exercise)
    trials = list(plan.answers.trials(plan.cases.first[:14], at_once=at_once))
    assert len(trials) == 14
    for trial in trials:
        exact = exact_values(plan.exercise.oracle, trial.case)
        assert exact
        assert all(np.array_equal(trial.expected.values[name], exact[name]) for name in exact)


def test_a_plan_for_one_candidate_can_give_its_large_trials_a_second_time(campaign):
    plan = Plan(campaign.plan(BUCKETS).answers, 1, is_for_one=True)
    plan.cases.large, plan.cases.larger = campaign.plan(BUCKETS).cases.large[:2], []
    assert [len(list(plan.large(at_once=True))) for _ in range(2)] == [2, 2]
