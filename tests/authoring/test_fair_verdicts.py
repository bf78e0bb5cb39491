"""In an exercise of one's own, right code passes whatever the reference, and nothing passes unjudged."""

from dataclasses import replace

import numpy as np
import pytest

import foldspec
from benchmarks import formulas
from foldspec.authoring.refusing import with_a_small_case
from foldspec.generation.stages import BY_NAME, StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.causes import root_causes
from foldspec.judging.examination import Examination
from foldspec.judging.expecting import trial_here
from foldspec.judging.scoring import points_of, score_of
from foldspec.runner.local import LocalSession
from helpers import HEADER, ROWS, declared, function_of


def trials_of(exercise, *kinds):
    cases = StandardCases(exercise, 1)
    chosen = (case for kind in kinds or ("plain", "combinations") for case in cases.of(BY_NAME[kind]) if case.is_tiny)
    return [replace(trial, private=True) for case in chosen if (trial := trial_here(exercise, case))]


def examined(trials, body, *waived):
    spec = trials[0].spec
    parameters = ", ".join([*spec.signature.input, *(f"{k}={v!r}" for k, v in spec.signature.defaults.items())])
    function = function_of(spec.name, f"{HEADER}def {spec.name}({parameters}):\n    {body}")
    examination = Examination(spec, LocalSession(function, spec.signature), waived, is_for_a_score=True)
    examination.run("private", trials)
    assert examination.counts["private"].ran > len(trials) / 3
    return examination


def blamed(*arguments):
    examination = examined(*arguments)
    return [cause.clause for cause in root_causes(examination, examination.attempts)]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("cross_entropy", 0),
        ("softmax", 0),
        ("log_softmax", 1),
        ("relaxed_bernoulli", 0),
        ("softplus", 1),
        ("sigmoid", 3),
        ("interpolation", 1),
        ("variance", 0),
        ("gating", 0),
    ],
)
def test_right_forms_pass_and_unstable_ones_fail(name, reference, tmp_path):
    forms = formulas.OPERATIONS[name]
    exercise = formulas.exercise_of(name, forms["right"][reference], tmp_path)
    trials = trials_of(exercise)
    results = [formulas.judged(exercise, form, trials) for form in forms["right"] + forms.get("wrong", [])]
    assert [each for each in results if each.passed != each.is_right] == []


def test_the_gradient_of_a_softmax_on_many_equal_values_passes():
    exercise = declared("return x.softmax(-1)")
    cases = StandardCases(exercise, 1)
    levels = cases.space.baseline | {"float values": "constant", "dtype": "float32"}
    trials = [trial_here(exercise, cases.space.case(cases.rng(str(n)), levels, {"N": n})) for n in (736, 1500, 4097)]
    assert not blamed(trials, "e = (x - x.max(-1, True).values).exp(); return e / e.sum(-1, True)")


@pytest.mark.parametrize(
    "reference",
    [
        "-x.log_softmax(-1).gather(1, y[:, None])[:, 0]",
        "x.logsumexp(-1) - x[torch.arange(len(x)), y]",
        "s = x - x.amax(1, True); return s.exp().sum(1).log() - s.gather(1, y[:, None])[:, 0]",
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logits_may_be_shifted_by_a_label_far_below_the_rest(reference, dtype):
    body = reference if "return" in reference else f"return {reference}"
    exercise = declared(body, '{"x": Float("B V"), "y": Index("B", below="V")}', "x, y")
    cases = StandardCases(exercise, 1)
    case = cases.space.case(cases.rng("far"), cases.space.baseline | {"dtype": dtype}, {"B": 1, "V": 3})
    trials = [trial_here(exercise, case.with_arrays(x=[[0.1, -far, 0.3]], y=[1])) for far in (800, 3e3, 9e3)]
    assert not blamed(trials, "return (x - x.gather(1, y[:, None])).logsumexp(1)")
    assert blamed(trials, "return (x - x.gather(1, y[:, None]).detach()).logsumexp(1)")


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        ("x.log1p()", "torch.log1p(x)", "(1 + x).log()"),
        ("x.flip(0)", "x[torch.arange(len(x)).flip(0)]", "x.flip(0) * (1 + 1e-15)"),
        (
            "(-x).exp().cumsum(-1) * x.exp()",
            "(-x).exp().cumsum(-1) / (-x).exp()",
            "(-x).exp().cumsum(-1) * (x + 1e-9).exp()",
        ),
    ],
    ids=["near-zero", "copy", "magnified-tail"],
)
def test_what_needs_its_digits_keeps_them(reference, right, wrong):
    trials = trials_of(declared(f"return {reference}", 'inputs={"x": Float("B N", low=0, high=30)}'))
    assert (blamed(trials, f"return {right}"), bool(blamed(trials, f"return {wrong}"))) == ([], True)


def test_a_rank_that_a_softmax_could_tie_is_not_judged():
    trials = trials_of(
        declared("return x.topk(2).indices, x.softmax(-1)", steps="f.condition('Two.')(lambda N: N > 1)")
    )
    assert not blamed(trials, "p = x.softmax(-1); return p.topk(2).indices, p")
    assert blamed(trials, "return x.topk(2).indices.flip(-1), x.softmax(-1)")


def test_torchs_own_fault_on_odd_strides_is_not_the_solutions():
    inputs = 'inputs={"x": Float("B C 2"), "w": Float("C")}'
    normalised = "(x - x.mean((0, 2), True)) / (x.var((0, 2), correction=0, keepdim=True) + 1e-5).sqrt()"
    trials = trials_of(declared(f"return {normalised} * w[:, None]", inputs, "x, w"), "layouts", "strided")
    assert not blamed(trials, "return F.batch_norm(x, None, None, w, None, True)")
    assert not blamed(trials, f"return torch.view_as_real(torch.complex(*({normalised} * w[:, None]).unbind(-1)))")
    for own_fault in (
        "x.view(-1).view(x.shape)",
        "(x + 0).view(-1).view(x.shape)",
        "torch.view_as_complex(x).real[..., None] * 0 + x",
    ):
        assert blamed(trials, f"x = {own_fault}; return {normalised} * w[:, None]") == ["strided-inputs"]


def test_scalars_of_every_kind_can_be_inputs():
    inputs = 'inputs={"x": Float("N"), "bias": Float(""), "on": Mask(""), "i": Index("", below="N")}'
    exercise = declared("return x + bias * on + x[i]", inputs, "x, bias, on, i")
    trials = trials_of(exercise, *{case.kind for case in StandardCases(exercise, 1).small})
    assert "after_many_calls" in {trial.case.company for trial in trials}
    assert not blamed(trials, "return x[i] + torch.where(on, bias, 0) + x")


@pytest.mark.parametrize("body", ["x.exp()", "x.T.clone()", "(x > 1).to(x.dtype) * x", "x.argmax(-1)", "x.floor() + x"])
def test_code_that_computes_in_float32_passes_where_that_is_waived(body):
    trials = trials_of(declared(f"return {body}"))
    narrow = f"dtype, x = x.dtype, x.float(); y = {body}; return y.to(dtype) if y.is_floating_point() else y"
    assert not blamed(trials, narrow, "float64-accuracy")


@pytest.mark.parametrize(
    "count", ["mask.to(x.dtype).sum(-1)", "mask.float().cumsum(-1)[:, -1]", "mask.float().sum(-1) / 2"]
)
def test_a_count_in_floats_is_exact(count):
    exercise = declared(
        f"return x * 0.1, ({count}).long()", 'inputs={"x": Float("B N"), "mask": Mask("B N")}', "x, mask"
    )
    cases = StandardCases(exercise, 1)
    case = cases.space.case(cases.rng(""), cases.space.baseline, {"N": 7001})
    assert "result[1]" not in trial_here(exercise, case).expected.tolerances


def test_an_exercise_may_be_named_like_a_torch_function():
    steps = "@softmax.solution\ndef twice(x):\n    return (torch.softmax(x, -1) + softmax(x)) / 2"
    exercise = declared("return x.softmax(-1)", steps=steps, name="softmax")
    x = exercise.spec.examples["example-1"].arguments()["x"]
    assert function_of("softmax", exercise.oracle.solutions["twice"])(x).equal(x.softmax(-1))


@pytest.mark.parametrize(
    ("condition", "size"), [("N <= 100", 100), ("N * 3 < 2**9", 170), ("N % 8 == 0 and N < 50", 48)]
)
def test_sizes_give_way_to_a_cap(condition, size):
    cases = StandardCases(declared("return x * 2", steps=f"f.condition('Short.')(lambda N: {condition})"), 1)
    assert size / 2 < cases.space.case(cases.rng(""), cases.space.baseline, {"N": 32771}).sizes["N"] <= size


def test_a_reference_that_raises_at_size_stops_the_run_with_a_small_case(campaign):
    exercise = declared("return x + torch.arange(128)[: x.shape[1]]")
    answers, large = Answers(campaign.workers, exercise), StandardCases(exercise, 1).large
    with pytest.raises(foldspec.FoldspecError, match=r"(?s)reference raises.*B=1 N=129"), with_a_small_case(exercise):
        list(answers.trials(large))
    extra = answers.trials([case for case in large if case.sizes["N"] > 128][:3], are_extra=True)
    assert (list(extra), extra.unused) == ([], {"the reference raises": 3})


def test_cases_on_which_the_reference_is_imprecise_are_counted(campaign):
    exercise = declared("return x * 2 + (x.shape[1] > 100) * __import__('random').random()")
    long = [case for case in StandardCases(exercise, 1).large if case.sizes["N"] > 100 and case.is_small]
    trials = Answers(campaign.workers, exercise).trials(long)
    assert len(list(trials)) + trials.unused.total() == len(long)
    assert trials.unused["the reference misses its own tolerance"] > len(long) / 2


TIE = "f.example('tie', x=[[1.0, 1.0]]{})"
AT_HALF = "return (x.softmax(-1) >= 0.5).long()"


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("", r"tie or rounding could change result.*expected=\[\[1, 1\]\]"),
        (", expected=[[0, 1]]", r"expects result to be \[\[0, 1\]\], and the reference gives \[\[1, 1\]\]"),
        (", expected=[1]", r"expected: result must be numbers of shape \[1, 2\]"),
        (", expected={'y': 1}", "expected: y is no output"),
    ],
)
def test_an_example_that_would_not_be_judged_is_refused(more, cause):
    with pytest.raises(foldspec.FoldspecError, match=cause):
        declared(AT_HALF, steps=TIE.format(more))


def test_an_example_is_judged_as_stated():
    exercise = declared(AT_HALF, steps=TIE.format(", expected=[[1, 1]]"))
    trials = [trial_here(exercise, exercise.spec.examples["tie"])]
    assert (blamed(trials, AT_HALF), blamed(trials, AT_HALF.replace(">=", ">"))) == ([], ["result"])


def test_an_output_declared_without_a_gradient_carries_none():
    outputs = ROWS + ', outputs={"y": Float("B N"), "mean": Float("B", grad=False)}'
    trials = trials_of(declared("return x * 2, x.mean(-1).detach()", outputs), "plain")
    assert blamed(trials, "return x * 2, x.mean(-1)") == ["outputs"]
    assert not blamed(trials, "return x * 2, x.mean(-1).detach() + 0 * x[:, 0]")


def test_wrong_on_an_edge_scores_more_than_wrong_throughout():
    inputs = 'inputs={"x": Float("B N"), "mask": Mask("B N")}'
    trials = trials_of(declared("return (x * mask).sum(-1) / mask.sum(-1).clamp(min=1)", inputs, "x, mask"))

    def score(body):
        examination = examined(trials, body)
        return score_of(points_of(examination, blamed(trials, body)), passed=False)

    edge, throughout = score("return (x * mask).sum(-1) / mask.sum(-1)"), score("return (x * mask).mean(-1) + x[:, 0]")
    assert edge > 0.3 > 0.1 > throughout >= score("return x[:, 0] * 0") == 0


def test_the_waiver_excuses_float32_on_a_constant_row_with_a_tiny_eps():
    exercise = declared(
        "return F.layer_norm(x, x.shape[-1:], eps=1e-12)", steps='f.example("flat", x=[[0.9, 0.9, 0.9]])'
    )
    case = replace(exercise.spec.examples["flat"], cotangents={"result": np.array([[1.0, 0, 0]])})

    def in_float32(x):
        centred = x.float() - x.float().mean(-1, keepdim=True)
        return (centred / (centred.square().mean(-1, keepdim=True) + 1e-12).sqrt()).to(x.dtype)

    foldspec.assert_matches(in_float32, case, waive="float64-accuracy")
    with pytest.raises(AssertionError):
        foldspec.assert_matches(in_float32, case)
