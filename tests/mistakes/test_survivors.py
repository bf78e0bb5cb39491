"""Exact ties and thresholds are found by a search, for `fuzz` and for a suite alike."""

import pytest

from foldspec.generation.stages import StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.comparison import violations
from foldspec.judging.reference_service import function_in
from foldspec.mistakes.survivors import against, against_mutants
from foldspec.runner.local import LocalSession
from helpers import declared

POINTS = 'inputs={"x": Float("B N 3", scale=6), "y": Float("B N 3", scale=6)}, options={"cutoff": [15.0, 37.5]}'
BODIES = {
    "distance": ("return (torch.cdist(x, x) < cutoff).sum(-1) + (y > 0).sum(-1)", "< cutoff", "<= cutoff"),
    "difference": ("return ((x - y).abs() >= 2.25).sum(-1) * cutoff", ">=", ">"),
    "input": ("return torch.where(x > 113, x, y) * cutoff", ">", ">="),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_comparison_meets_its_exact_tie(campaign, name):
    body, old, new = BODIES[name]
    exercise = declared(body, POINTS, "x, y, cutoff=15.0")
    answers, cases = Answers(campaign.workers, exercise), StandardCases(exercise, 1)
    trials = against_mutants(answers, answers.trials(cases.first), cases)

    def failures(source):
        session = LocalSession(function_in(source, "f", None), exercise.spec.signature)
        return sum(bool(violations(trial, session.call(trial.request))) for trial in trials)

    assert failures(exercise.oracle.reference) == 0 < failures(exercise.oracle.reference.replace(old, new))


def test_an_equivalent_solution_adds_no_case(campaign):
    exercise = declared("return x.relu()")
    source = exercise.oracle.reference.replace("x.relu()", "x * (x > 0)")
    assert against(Answers(campaign.workers, exercise), [source], StandardCases(exercise, 1)) == []
