"""Each invariant holds of right results, and is seen to fail."""

import pytest

from foldspec import registry
from foldspec.judging.comparison import wrong_results
from foldspec.runner.local import LocalSession
from foldspec.runner.protocol import Request
from helpers import BUCKETS, EXERCISES, HEAD, function_of, mistaken

BREAKERS = {
    HEAD: [
        "token-loss-unmasked",
        "empty-loss-disconnected",
        "always-sum",
        "lookup-detached",
        "hidden-masked",
        "shift-crosses-rows",
    ],
    BUCKETS: [
        "token-ignores-chain",
        "indices-unmasked",
        "blocks-out-of-order",
        "entity-row-left-out",
        "offsets-absolute",
        "negative-ids-clamped",
        "token-from-position",
    ],
}


def broken(campaign, exercise, source):
    spec, session, found = registry.spec(exercise), LocalSession(function_of(exercise, source)), set()
    for trial in campaign.plan.boundary(exercise)[:50]:
        results = session.call(trial.request).results
        found |= {each.statement for each in spec.invariants if not each.holds(trial.case, results)}
        for relation in spec.relations:
            if prediction := relation.predict(trial.case, results, trial.expected.tolerances):
                second = session.call(Request(prediction[0])).results
                found |= {relation.statement} if wrong_results(prediction[1], second) else set()
    return found


@pytest.mark.parametrize("exercise", EXERCISES)
def test_invariants_hold_of_a_right_solution(campaign, exercise):
    assert broken(campaign, exercise, mistaken(exercise)) == set()


@pytest.mark.parametrize("exercise", EXERCISES)
def test_each_invariant_is_seen_to_fail(campaign, exercise):
    spec = registry.spec(exercise)
    for each, mistake in zip((*spec.invariants, *spec.relations), BREAKERS[exercise], strict=True):
        assert each.statement in broken(campaign, exercise, mistaken(exercise, mistake))


def test_a_report_names_the_broken_invariants(fuzz):
    assert "features agree with indices" in " ".join(fuzz(mistaken(BUCKETS, "blocks-out-of-order")).observations)
