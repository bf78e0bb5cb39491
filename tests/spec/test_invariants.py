"""Each invariant holds of right results, and is seen to fail."""

from dataclasses import replace

import pytest

from foldspec.authoring import registry
from foldspec.definition.case import Expected
from foldspec.definition.spec import Invariant, Relation
from foldspec.judging.comparison import wrong_results
from foldspec.runner.protocol import Request
from foldspec.support.errors import FoldspecError
from helpers import BUCKETS, EXERCISES, HEAD, mistaken, session_of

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
    spec, session, found = registry.spec(exercise), session_of(exercise, source), set()
    for trial in list(campaign.plan(exercise).first()):
        results = session.call(trial.request).results
        found |= {each.statement for each in spec.invariants if each.holds(trial.case, results) is False}
        for relation in spec.relations:
            if prediction := relation.predict(trial.case, results, trial.expected.tolerances):
                second = session.call(Request(prediction[0])).results
                found |= {relation.statement} if wrong_results(prediction[1], second) else set()
    return found


@pytest.mark.parametrize("exercise", EXERCISES)
def test_invariants_hold_of_a_right_solution(campaign, exercise):
    assert broken(campaign, exercise, mistaken(exercise)) == set()


@pytest.mark.parametrize("exercise", EXERCISES)
@pytest.mark.slow
def test_each_invariant_is_seen_to_fail(campaign, exercise):
    spec = registry.spec(exercise)
    for each, mistake in zip((*spec.invariants, *spec.relations), BREAKERS[exercise], strict=True):
        assert each.statement in broken(campaign, exercise, mistaken(exercise, mistake))


def test_a_report_names_the_broken_invariants(fuzz):
    assert "features agree with indices" in " ".join(fuzz(mistaken(BUCKETS, "blocks-out-of-order")).observations)


def specs_with(**properties):
    return {BUCKETS: replace(registry.spec(BUCKETS), **properties)}


def test_a_relation_that_cannot_hold_is_a_fault_of_the_checker(fuzz):
    never = Relation("off by one", lambda case, results, _: (case, Expected({"indices": results["indices"] + 1}, {})))
    specs = specs_with(relations=(never,))
    with pytest.raises(FoldspecError, match=r"off by one.*fault in the checker"):
        fuzz(mistaken(BUCKETS), specs=specs)


def test_an_invariant_that_cannot_hold_is_a_fault_of_the_checker(fuzz):
    specs = specs_with(invariants=(Invariant("only when small", lambda case, results: case.is_small),))
    with pytest.raises(FoldspecError, match=r"only when small.*fault in the checker"):
        fuzz(mistaken(BUCKETS), specs=specs, large="large-options")


def test_a_relation_that_never_applies_has_not_held(fuzz):
    specs = specs_with(relations=(Relation("idle", lambda *_: None),))
    notes = " ".join(fuzz(mistaken(BUCKETS), specs=specs).notes)
    assert "5 of 6 invariants held" in notes
    assert "applied to no case: idle" in notes
