"""The reference against the exact oracles, and the tolerances against right solutions."""

from dataclasses import replace

import numpy as np
import torch
from hypothesis import assume, given, settings, target
from hypothesis import strategies as st

from foldspec.authoring import registry
from foldspec.definition.sketch import Sketch
from foldspec.generators import bucket_cases, head_cases
from foldspec.judging.comparison import excess
from foldspec.numerics.reference import derive
from foldspec.spec.buckets.examples import EXAMPLES as BUCKET_EXAMPLES
from foldspec.spec.head.examples import EXAMPLES
from foldspec.trials import trial_of
from helpers import BUCKETS, HEAD, edited, function_of, right_styles, session_of

CASES = head_cases() | bucket_cases(max_tokens=8)


RIGHT = {exercise: list(right_styles(exercise).values()) for exercise in registry.BUILT_IN}


@settings(max_examples=150)
@given(CASES)
def test_the_float64_reference_agrees_with_the_exact_oracle(case):
    case, oracle = case.with_dtype("float64"), registry.exercise(case.signature.name).oracle
    derived = derive(function_of(case.signature.name, oracle.reference_with_detours), case, is_calibrated=True)
    assume(derived)
    exact = oracle.exact(case)
    assert exact.keys() == derived.values.keys()
    worst = max(float(excess(derived, name, np.asarray(values)).max()) for name, values in exact.items())
    target(min(worst, 1))
    assert worst <= 0.25


@settings(max_examples=150)
@given(CASES, st.integers(0, 13))
def test_a_right_solution_uses_at_most_half_of_its_tolerance(case, style):
    trial = trial_of(case)
    assume(trial)
    outcome = session_of(case.signature.name, RIGHT[case.signature.name][style]).call(trial.request)
    assert not outcome.problems
    worst = max(float(excess(trial.expected, name, outcome.results[name]).max()) for name in trial.expected.values)
    target(min(worst, 1))
    assert worst <= 0.5


def test_an_operation_without_a_rule_is_measured():
    case, usual = EXAMPLES["worked-example"], "shifted.exp().sum(-1).log()"
    expected = derive(function_of(HEAD, edited(HEAD, usual, "shifted.logcumsumexp(-1)[..., -1]")), case)
    assert abs(expected.values["loss"] - trial_of(case).expected.values["loss"]) < expected.tolerances["loss"] < 1e-11


def test_the_callers_grad_mode_does_not_reach_the_reference():
    with torch.inference_mode():
        gradient = trial_of(EXAMPLES["tied-gradient"]).expected.values["grad.embedding"]
    np.testing.assert_allclose(gradient[0], [0.8808, 1.1192], atol=1e-4)


@given(st.integers(0, 99_999), st.booleans())
def test_a_sketch_allows_every_tolerance_and_shows_any_one_wrong_element(place, exact):
    rng = np.random.default_rng(place)
    values = rng.standard_normal(100_000)
    tolerances = np.full(values.shape, 0 if exact else 1e-6)
    sketch = Sketch.drawn(rng, values, exact=exact)

    def passes(actual):
        return (np.abs(sketch.of(actual) - sketch.of(values)) <= sketch.tolerances(values, tolerances)).all()

    assert passes(values + 0.999 * tolerances * np.sign(np.resize(sketch.weights, values.size)))
    assert not passes(values + 1e-3 * (np.arange(values.size) == place))
    assert not passes(np.where(np.arange(values.size) == place, np.nan, values))


def test_expected_values_do_not_depend_on_where_the_inputs_lie_in_memory(campaign):
    def shifted(arrays):
        buffers = {name: np.empty(each.size + 1, each.dtype)[1:].reshape(each.shape) for name, each in arrays.items()}
        for name, each in buffers.items():
            each[...] = arrays[name]
        return buffers

    plan, seen = campaign.plan(HEAD), []
    case = plan.cases.space.case(np.random.default_rng(0), plan.cases.space.baseline, {"C": 65, "V": 65})

    def reference(activations, parameters, **others):
        seen.extend(each.data_ptr() % 64 for each in (*activations.values(), *parameters.values()))
        return function_of(HEAD, plan.exercise.oracle.reference)(activations, parameters, **others)

    moved = replace(case, arrays=shifted(case.arrays), cotangents=shifted(case.cotangents))
    first, second = (derive(reference, each, is_calibrated=True).values for each in (case, moved))
    assert set(seen) == {0}
    assert all(first[name].tobytes() == second[name].tobytes() for name in first)


def test_the_buckets_weights_may_be_centred():
    case = BUCKET_EXAMPLES["worked-example"]
    is_used = trial_of(case).expected.values["features"].any((0, 1, 2))[:, None]
    trial = trial_of(case.with_arrays(weight=np.where(is_used, 1e-10 * (1 + case["weight"]), 0.7)))
    centred = "features @ (weight - weight.mean(0)) + features.sum(-1, True) * weight.mean(0)"
    outcome = session_of(BUCKETS, edited(BUCKETS, "features @ weight", centred)).call(trial.request)
    assert 0 < excess(trial.expected, "embedding", outcome.results["embedding"]).max() <= 0.5
