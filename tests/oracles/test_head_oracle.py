import math

import numpy as np
import pytest
import sympy as sp
import torch
from hypothesis import given

from foldspec import oracles
from foldspec.authoring import registry
from foldspec.definition.calls import with_cotangents, with_layouts
from foldspec.definition.validity import with_call_details
from foldspec.generators import head_cases
from foldspec.generators.head.build import head_case, with_gradients
from foldspec.judging.comparison import violations
from foldspec.numerics.precise import Precise, mp
from foldspec.oracles.head.exact import gelu_slope
from foldspec.spec.head import formulas
from foldspec.spec.head.examples import EXAMPLES, plain_case
from foldspec.trials import trial_of
from helpers import HEAD, edited, function_of, mistaken, session_of

ORACLE = registry.exercise(HEAD).oracle
IN_GELU_TAIL = plain_case([0], hidden=[[[-3, 0]]], vocab_bias=[0, 0])


def test_worked_example():
    result = oracles.masked_lm_head_loss(**EXAMPLES["worked-example"].arguments())
    assert result["embeddings"].tolist() == [[[0, 1], [1, 0]]]
    np.testing.assert_allclose(result["logits"], [[[1, -1], [0, 1]]], atol=1e-15)
    np.testing.assert_allclose(result["token_loss"], [[0, math.log(1 + math.e**2)]], rtol=1e-15)
    assert result["loss"].item() == pytest.approx(2.126928, abs=1e-6)


@pytest.mark.parametrize(
    ("labels", "mode", "right", "mistake", "wrong"),
    [
        ([-100], "masked", 0, "empty-mean-is-nan", math.nan),
        ([0, 0, 1], "causal", 0.836988, "causal-shifted-twice", 0.287682),
        ([0, 1], "causal", 0.287682, "first-target-scored", 0.836988),
        ([0, 1], "causal", 0.287682, "count-before-causal-shift", 0.143841),
        ([0, -100], "masked", 1.386294, "mean-over-all-positions", 0.693147),
        ([0], "masked", 1.386294, "vocab-bias-missing", 0.693147),
    ],
)
def test_losses_of_reported_bugs(labels, mode, right, mistake, wrong):
    case = plain_case(labels, mode=mode)
    assert ORACLE.exact(case)["loss"] == pytest.approx(right, abs=1e-6)
    loss = function_of(HEAD, mistaken(HEAD, mistake))(**case.arguments())["loss"]
    assert loss.item() == pytest.approx(wrong, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(("mistake", "wrong"), [("tanh-gelu", 0.4986), ("eps-outside-root", 0.9951)])
def test_logits_of_reported_bugs(mistake, wrong):
    np.testing.assert_allclose(ORACLE.exact(IN_GELU_TAIL)["logits"][0, 0], [-0.5392, 0.5392], atol=1e-4)
    logits = function_of(HEAD, mistaken(HEAD, mistake))(**IN_GELU_TAIL.arguments())["logits"]
    np.testing.assert_allclose(logits[0, 0], [-wrong, wrong], atol=1e-4)


def test_tied_gradients_are_summed():
    np.testing.assert_allclose(
        ORACLE.exact(EXAMPLES["tied-gradient"])["grad.embedding"][0], [0.8808, 1.1192], atol=1e-4
    )


def test_gelu_slope_is_the_derivative_of_the_formula():
    x = sp.Symbol("x", real=True)
    gelu = formulas.STAGES[1][2].subs(formulas.u[formulas.c], x)
    by_hand = (1 + sp.erf(x / sp.sqrt(2))) / 2 + x * sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)
    assert sp.simplify(gelu.diff(x) - by_hand) == 0
    for point in (-6, -1, 0, 2):
        slope = gelu_slope(Precise.of(point), Precise.of(point).through(mp.ncdf))
        assert (
            abs(sp.Rational(slope.integers.item(), 2**-slope.exponent) - by_hand.subs(x, point).evalf(45)) < 2.0**-120
        )


@pytest.mark.parametrize("output", ["loss", "logits"])
def test_formulas_give_the_same_values_and_gradients(output):
    f, weights = formulas, [2, -3, 5]
    cotangents = {"loss": 1} if output == "loss" else {"logits": [[weights]]}
    case = with_call_details(head_case(np.random.default_rng(0), np.zeros((1, 1), int), 3, 3), {}, cotangents)
    exact, stages = ORACLE.exact(case), f.written_out(3, 3, int(case["labels"][0, 0]))
    inputs = {
        getattr(f, name)[index[2:] if name == "hidden" else index]: (name, index)
        for name in case.float_names
        for index in np.ndindex(case[name].shape)
    }
    values = {f.eps: sp.Float(1e-5, 40)} | {key: sp.Float(case[name][at], 40) for key, (name, at) in inputs.items()}
    for left, right in stages.items():
        values[left] = right.xreplace(values).evalf(40)
    assert float(values[f.token_loss]) == exact["loss"]
    assert [float(values[f.logits[w]]) for w in range(3)] == exact["logits"][0, 0].tolist()

    # The chain rule, with every step differentiated by sympy.
    adjoint = dict.fromkeys(values, 0) | (
        {f.token_loss: 1} if output == "loss" else {f.logits[w]: x for w, x in enumerate(weights)}
    )
    for left, right in reversed(stages.items()):
        for operand in (operand for operand in values if right.has(operand)):
            adjoint[operand] += adjoint[left] * right.diff(operand).xreplace(values).evalf(40)
    for key, (name, index) in inputs.items():
        assert float(adjoint[key]) == pytest.approx(exact[f"grad.{name}"][index], rel=1e-15)


@pytest.mark.parametrize(
    ("inputs", "logit"),
    [
        ({"hidden": [[[1, 0]]], "head_bias": [1e50, 1e50]}, 0.5 / math.sqrt(0.25 + 1e-5)),
        ({"hidden": [[[-1e160, 0]]]}, 0),
    ],
)
def test_precision_follows_the_input(inputs, logit):
    case = with_call_details(plain_case([0], vocab_bias=[0, 0], **inputs), {}, {"loss": 1})
    exact = ORACLE.exact(case)
    np.testing.assert_allclose(exact["logits"][0, 0], [logit, -logit], rtol=1e-15)
    assert all(np.isfinite(values).all() for values in exact.values())


@given(head_cases())
def test_public_function_returns_the_dtypes_and_shapes_of_the_exercise(case):
    result = oracles.masked_lm_head_loss(**case.arguments())
    assert {name: tuple(values.shape) for name, values in result.items()} == case.output_shapes
    assert {values.dtype for values in result.values()} == {getattr(torch, case.dtype)}


def test_public_function_refuses_invalid_input():
    with pytest.raises(oracles.InvalidCase, match="ignore_index"):
        oracles.masked_lm_head_loss(**plain_case([0]).arguments(), ignore_index=1)


def test_a_scale_applied_after_the_decoder_is_within_tolerance_where_gradients_cancel():
    late = "logits = (a - mean) @ (table * norm_weight).T / torch.sqrt(variance + eps) + table @ norm_bias"
    session = session_of(HEAD, edited(HEAD, "logits = z @ table.T", late))
    rng = np.random.default_rng(0)
    for _ in range(20):
        case = head_case(rng, np.zeros((1, 2), int), 3, 3, regime="gelu-sweep", eps=1e-8)
        trial = trial_of(with_cotangents(with_layouts(case, {"embedding": "expanded"}), rng, ["loss"]))
        assert violations(trial, session.call(trial.request)) == []


def test_tolerances_follow_dtype_and_conditioning():
    rng = np.random.default_rng(0)
    case = with_gradients(head_case(rng, np.array([[0, 1]])), rng)
    double, single = (trial_of(case.with_dtype(dtype)).expected.tolerances for dtype in ("float64", "float32"))
    assert double["logits"].max() < 1e-12 < 1e-7 < single["logits"].min() < 1e-3
    assert single["token_loss"][0, 1] == 0
    assert "embeddings" not in single
    offset = case.with_arrays(head_bias=case["head_bias"] + 1e7)
    assert trial_of(offset).expected.tolerances["logits"].max() > 1e4 * double["logits"].max()
    assert trial_of(offset.with_dtype("float32")) is None
