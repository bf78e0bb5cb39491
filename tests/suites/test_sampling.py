from itertools import pairwise

import numpy as np
import pytest

from foldspec.mistakes.strength import measured, wide
from foldspec.mistakes.variants import variants_of
from foldspec.suites import sampling
from helpers import BUCKETS, EXERCISES


def pool_of(plan):
    return [trial for trial in (*plan.first(), *plan.small()) if trial.is_small]


@pytest.mark.parametrize("exercise", EXERCISES)
def test_a_sample_is_a_few_cases_of_every_kind(campaign, exercise):
    pool = pool_of(campaign.plan(exercise))
    chosen = sampling.sample(pool, np.random.default_rng(0))
    assert {trial.case.kind for trial in chosen} == {trial.case.kind for trial in pool}
    assert 50 < len(chosen) < len(pool) / 4


def test_a_step_of_a_sequence_comes_with_the_one_before_it(campaign):
    pool = pool_of(campaign.plan(BUCKETS))
    for seed in range(5):
        chosen = sampling.sample(pool, np.random.default_rng(seed))
        steps = [trial for trial in pool if trial.case.kind == "sequence"]
        marks = [False, *(trial in chosen for trial in steps), False]
        runs = np.diff([place for place, (before, mark) in enumerate(pairwise(marks)) if before != mark])[::2]
        # The first step follows nothing.
        assert runs[marks[1] :].min(initial=2) >= 2
        assert runs.sum() >= 2


def test_with_no_sample_the_added_cases_still_catch_each_mistake_and_test_each_clause(campaign, monkeypatch):
    plan = campaign.plan(BUCKETS)
    oracle, pool = plan.exercise.oracle, pool_of(plan)
    forms = [x for x in variants_of(oracle.reference, oracle.mistakes) if not x.mistakes[0].past_a_size]
    wrong = [each for each in forms if each.mistakes[0].clause == "stateless"] + forms[::12]
    monkeypatch.setattr(sampling, "_BUDGET", 0)
    few = sampling.few_of(plan.answers, pool, wrong, np.random.default_rng(0))
    assert len(few) < 2 * len(wrong)
    assert all(map(wide, measured(plan.answers, wrong, few).values()))
    assert {x for trial in few for x in trial.clauses} == {x for trial in pool for x in trial.clauses}
