"""What an author can declare: right solutions pass, and each kind of wrong one is told its cause."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
import torch

import foldspec
from foldspec.authoring import registry
from foldspec.definition.case_file import case_text, read_cases
from foldspec.definition.forbidding import operation_named
from foldspec.exporting import public
from foldspec.generation.shrinking import Shrinker
from foldspec.generation.stages import BY_NAME, StandardCases
from foldspec.judging.comparison import violations
from foldspec.judging.expecting import trials_here
from foldspec.reporting.page import prose, semantics_page
from foldspec.reporting.starter import starter
from foldspec.runner.inside.interface import mismatch
from foldspec.runner.local import LocalSession
from helpers import HEADER, ROOT, declared, function_of, write


@cache
def example(name):
    exercise = registry.exercise(ROOT / "examples" / "exercises" / f"{name}.py")
    return exercise, trials_of(exercise)


def trials_of(exercise):
    cases = StandardCases(exercise, 1)
    return list(trials_here(exercise, (x for x in cases.of(BY_NAME["plain"]) if x.is_tiny)))


def complaints(exercise, trials, source):
    session = LocalSession(function_of(exercise.name, HEADER + source), exercise.spec.signature)
    found = (each for trial in trials for each in violations(trial, session.call(trial.request)))
    return "\n".join(dict.fromkeys(f"{x.clause}: {x.problem.message if x.problem else x.result}" for x in found))


def edited(name, old, new):
    exercise, trials = example(name)
    assert old in exercise.oracle.reference
    return complaints(exercise, trials, exercise.oracle.reference.replace(old, new))


NORM = "torch.nn.functional.layer_norm(x, x.shape[-1:], weight, bias, eps)"
BY_HAND = "(x - x.mean({0}, True)) / (x.var({0}, False, True) + eps).sqrt() * weight + (0 if bias is None else bias)"


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("layer_norm", NORM, BY_HAND.format(-1), ""),
        ("layer_norm", NORM, BY_HAND.format("min(1, x.dim() - 1)"), "result: result"),
        ("layer_norm", NORM, BY_HAND.format(-1).replace("(x - ", "(x.flatten(0, -2) - "), "has shape"),
        ("quaternion_to_rotation", "1 - 2 * (y * y + z * z)", "w * w + x * x - y * y - z * z", ""),
        ("quaternion_to_rotation", "q.unbind(-1)", "(q / q.norm(dim=-1, keepdim=True)).unbind(-1)", ""),
        ("quaternion_to_rotation", "1 - 2 * (y * y + z * z)", "1 - 2 * (y * y + z * z).detach()", "grad.q"),
        ("quaternion_to_rotation", "q.unbind(-1)", "q.neg_().unbind(-1)", "wrote to q"),
        ("principal_axes", "axes.flip(-1).mT", "-axes.flip(-1).mT", ""),
        ("principal_axes", "axes.flip(-1).mT", "axes.flip(-1)", "axes: axes"),
        ("radius_graph", ".nonzero().T", ".nonzero().flip(0).T", ""),
        ("radius_graph", ".nonzero().T", ".triu().nonzero().T", "len(result)"),
        ("radius_graph", "    near =", "    assert molecule.dtype == torch.int32\n    near =", ""),
        ("clip_gradients", "each.mul_(", "each.mul(", "gradients[1]"),
        ("clip_gradients", "    return norm", "    gradients.pop()\n    return norm", "dict or list"),
        ("kabsch", "torch.linalg.det(u @ vh).sign()", "(torch.det(u) * torch.det(vh)).sign()", ""),
        ("kabsch", ".sign()", ".abs()", "rotation: rotation"),
        ("state_space_step", "(kept - 1) / pole", "torch.expm1(dt[:, None] * pole) / pole", ""),
        ("state_space_step", "(readout * state)", "(readout.conj() * state)", "output: output"),
        ("state_space_step", ".real, state", ".real, state.real", "not complex128"),
        ("state_space_step", ".real, state", ".real, state + 1e-10 * state.detach()", ""),
    ],
)
def test_an_edit_of_a_function_passes_or_is_told_why_not(name, old, new, complaint):
    found = edited(name, old, new)
    assert complaint in found if complaint else not found


BATCH_NORM = """
class BatchNorm(torch.nn.Module):
    def __init__(self, channels, momentum=0.1, eps=1e-5, affine=True):
        super().__init__()
        self.momentum, self.eps, self.affine = momentum, eps, affine
        if affine:
            self.weight, self.bias = (torch.nn.Parameter(torch.ones(channels)) for _ in range(2))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))
        self.register_buffer("num_batches_tracked", torch.tensor(0))
        self.register_buffer("of_its_own", torch.ones(1))

    def forward(self, x):
        mean, var = self.running_mean, self.running_var
        if self.training:
            mean, var = x.mean((0, 2)), x.var((0, 2), correction=0)
            self.running_mean = self.running_mean.lerp(mean.detach(), self.momentum)
            self.running_var.lerp_(x.detach().var((0, 2)), self.momentum)
            self.num_batches_tracked += 1
        y = (x - mean[:, None]) / (var[:, None] + self.eps).sqrt()
        return y * self.weight[:, None] + self.bias[:, None] if self.affine else y
"""


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("", "", ""),
        ("if self.training", "if True", "self.num_batches_tracked"),
        ("x.detach().var((0, 2))", "var.detach()", "self-running-var"),
        ("mean.detach()", "mean", "self.running_mean carries a gradient"),
        ("self.weight[:, None]", "self.weight[:, None].detach()", "grad.self.weight"),
        ("self.bias", "self.shift", "It lacks the parameter bias, of shape ["),
        ("if affine:", "if True:", "It has a parameter weight, of shape ["),
        ("torch.zeros(channels)", "torch.zeros(1, channels)", "Its buffer running_mean has shape [1, "),
        ("torch.ones(channels)) for", "torch.ones(channels), False) for", "weight must be a trainable parameter"),
    ],
)
def test_a_module_is_judged_in_both_modes_with_its_parameters_and_buffers(old, new, complaint):
    found = complaints(*example("batch_norm"), BATCH_NORM.replace(old, new))
    assert complaint in found if complaint else not found


@pytest.mark.parametrize(
    ("call", "is_forbidden"),
    [
        ("F.softmax(x, -1)", True),
        ("getattr(x, 'soft' + 'max')(-1)", True),
        ("torch.nn.Softmax(-1)(x)", True),
        ("torch.nn.Sequential(torch.nn.Softmax(-1))(x)", True),
        ("torch.special.softmax(x, -1)", True),
        ("torch.ops.aten._softmax.default(x, -1, False)", True),
        ("torch.vmap(lambda row: row.softmax(-1))(x)", True),
        ("x.log_softmax(-1).exp()", False),
        ("F.softmin(-x, -1)", False),
        ("torch.distributions.Categorical(logits=x).probs", False),
        ("(torch.nn.Softmax(-1), x.log_softmax(-1).exp())[1]", False),
    ],
)
def test_a_ban_sees_every_spelling_and_nothing_inside_what_is_allowed(call, is_forbidden):
    exercise, trials = _banning_softmax()
    found = complaints(exercise, trials, f"def f(x):\n    return {call}")
    assert found.startswith("forbidden-calls: Line ") and "softmax" in found if is_forbidden else not found


def test_a_ban_sees_a_module_from_the_first_call_that_fuzz_traces():
    exercise = declared("return x.softmax(-1)", '{"x": Float("B N")}, forbid=["Softmin"]')
    session = LocalSession(lambda x: torch.nn.Softmin(-1)(-x), exercise.spec.signature, traced=True)
    outcome = session.call(trials_of(exercise)[0].request)
    assert [each.message.partition(" calls ")[2][:7] for each in outcome.problems] == ["Softmin"]


@cache
def _banning_softmax():
    exercise = declared("return x.softmax(-1)", '{"x": Float("B N")}, forbid=["softmax"]')
    return exercise, [each for each in trials_of(exercise) if each.case.cotangents][:2]


def test_spellings_of_one_operation_agree_and_others_do_not():
    groups = [
        "layer_norm nn.LayerNorm aten::native_layer_norm native_layer_norm_backward",
        "cross_entropy CrossEntropyLoss cross_entropy_loss",
        "batch_norm BatchNorm1d _native_batch_norm_legit_no_training",
        "sigmoid special_expit sigmoid_",
        "log_softmax LogSoftmax _log_softmax",
        "softmax _safe_softmax",
    ]
    names = [set(map(operation_named, each.split())) for each in groups]
    assert [len(each) for each in names] == [1] * len(groups) == [1] * len(set().union(*names))


@pytest.mark.parametrize(
    ("body", "declaration", "cause"),
    [
        ("return x", '{"x": Float("N")}, forbid=["sofmax"]', "Did you mean softmax?"),
        ("x.mul_(2)", '{"x": Float("N", grad=False)}', "updates="),
        ("return x", '{"x": Float("N")}, updates=["y"]', "which is no input"),
        ("return x", '{"x": Float("N", through=lambda x: x.sum())}', "must keep the one"),
        ("return x.reshape(-1, 2)", '{"x": Float("... 2")}', "change their form"),
        ("return torch.linalg.svd(x).U", '{"x": Float("3 3", grad=False)}', "canonical="),
        ("return x", '{"x": Float("N")}, tolerance=1e-6', '{"rtol": 1e-6'),
        ("return x", '{"x": Index("N", dtype=torch.uint8)}', "int64 or int32"),
    ],
)
def test_a_refusal_says_what_to_write(body, declaration, cause):
    with pytest.raises(foldspec.FoldspecError) as error:
        declared(body, declaration)
    assert cause in str(error.value)


def test_every_rank_is_tried():
    assert {each.case.arguments()["x"].dim() for each in example("layer_norm")[1]} == {1, 2, 3, 4}


def test_an_example_stands_as_the_function_takes_it():
    steps = "f.example('a', x=[[[1j, 2]], [[3, 4]]], expected=[[[-1j, 2]], [[3, 4]]])"
    exercise = declared("return x.conj()", '{"x": Complex("... N")}', steps=steps)
    assert exercise.spec.examples["a"].arguments()["x"].tolist() == [[[1j, 2]], [[3, 4]]]


def test_a_constrained_input_shrinks_on_its_constraint():
    exercise, trials = example("quaternion_to_rotation")
    largest = max((each.case for each in trials), key=lambda case: case.elements)
    assert Shrinker(exercise, largest, lambda _: True, 200).run()["q"].tolist() == [[1, 0, 0, 0]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_any_values_become_rotations_to_the_precision_of_their_dtype(dtype):
    case = declared("return x * 2", '{"x": Rotation("N")}').spec.examples["example-1"].with_dtype(str(dtype)[6:])
    given = [torch.zeros(3, 3), torch.ones(3, 3), 1e-7 * torch.arange(9.0).view(3, 3), -3e11 * torch.eye(3)]
    rotations = case.with_arrays(x=torch.stack(given)).arguments()["x"]
    assert (rotations @ rotations.mT - torch.eye(3)).abs().max() < 8 * torch.finfo(dtype).eps
    assert (rotations.det() > 0).all()


@pytest.mark.parametrize(
    "name", ["layer_norm", "quaternion_to_rotation", "radius_graph", "clip_gradients", "state_space_step", "batch_norm"]
)
def test_the_starter_saved_cases_and_the_public_test_follow_the_declaration(name):
    exercise, trials = example(name)
    assert mismatch(function_of(exercise.name, starter(exercise.spec)), name, exercise.spec.signature) is None
    names = {exercise.name: function_of(exercise.name, exercise.oracle.reference)}
    exec(public._TEST_HEAD.replace("from solution", "# ").format(name=name), names)
    for trial in trials[::4]:
        (saved,) = read_cases(write("case.json", case_text(trial.case)), [exercise.spec])
        assert case_text(saved) == Path("case.json").read_text()
        exec(public._test(trial), names)
    values = {key: each + 1 for key, each in trials[0].expected.values.items()}
    with pytest.raises(AssertionError):
        exec(public._test(replace(trials[0], expected=replace(trials[0].expected, values=values))), names)


def test_the_page_holds_what_applies_and_keeps_hints_back():
    page = semantics_page(example("layer_norm")[0])
    assert page.startswith("# Layer normalisation\n\nDifficulty: easy")
    assert all(each in page for each in ("## Worked example", "`[..., C]`", "may not call `layer_norm`", "Kiros"))
    assert not any(each in page for each in ("torch.nn.functional", "dicts", "ellipsis", "traced"))
    assert "Steps" in semantics_page(example("kabsch")[0], hints=True)


def test_formulas_render_and_tags_stay_text():
    assert prose("$a<b * c$, x < y, <b> *it* `<b>`") == "$a< b * c$, x < y, &lt;b> \\*it\\* `<b>`"


def test_cancellation_in_an_option_is_allowed_for():
    exercise = declared("return x / (1 - beta**2)", '{"x": Float("N")}', "x, beta=0.99999")
    exact = "def f(x, beta=0.99999):\n    return x / ((1 - beta) * (1 + beta))"
    assert not complaints(exercise, trials := trials_of(exercise), exact)
    assert complaints(exercise, trials, f"{exact} * (1 + 1e-9)")


def test_the_axes_of_an_ellipsis_may_be_transposed():
    case = (
        example("layer_norm")[0]
        .spec.examples["example-1"]
        .take("ellipsis", [0] * 6)
        .with_options(ellipsis_shape=(2, -1))
    )
    plain, strided = (replace(case, layouts=each).arguments()["x"] for each in ({}, {"x": "offset"}))
    assert torch.equal(plain, strided)
    assert strided.stride(0) < strided.stride(1)


def test_a_factor_that_is_1_on_the_constraint_may_stand_anywhere():
    exercise = declared("return q[:, 0] * 1e-4 + x", '{"q": Unit("N 4"), "x": Float("N", scale=100)}', "q, x")
    trials, source = trials_of(exercise), "def f(q, x):\n    return q[:, 0] * 1e-4 + x * q.square().sum(-1)"
    assert not complaints(exercise, trials, source)
    assert "grad.q" in complaints(exercise, trials, source.replace("q[:, 0]", "q[:, 0].detach()"))


def test_where_any_rotation_is_best_any_passes():
    exercise, trials = example("kabsch")
    zeros = trials[0].case.with_arrays(mobile=0 * trials[0].case["mobile"], target=0 * trials[0].case["target"])
    (trial,) = trials_here(exercise, [zeros.with_dtype("float64")])
    assert trial.expected.accepts("rotation", -trial.expected.values["rotation"]).all()


def test_an_interpolation_may_round_its_coordinates():
    exercise = example("resize_positions")[0]
    case = (
        exercise.spec.examples["doubled"].with_option("length", 40).with_arrays(table=torch.arange(1025)[:, None] % 7)
    )
    (trial,) = trials_here(exercise, [case])
    assert (trial.expected.tolerances["result"] > 1025 * 2.0**-52).all()
    assert (trial.expected.tolerances["result"] < 1e-10).all()


def test_a_stride_is_found_and_does_not_shrink_to_zero():
    exercise = declared(
        "return x.unfold(0, 3, stride).sum(-1)",
        '{"x": Float("N")}, {"stride": [2, 5]}, axes={"N": Axis(least=3)}',
        "x, stride=1",
    )
    assert exercise.spec.signature.outputs[0].shape({"N": 14, "stride": 5}) == (3,)
    case = exercise.spec.examples["example-1"].with_option("stride", 5)
    assert Shrinker(exercise, case, lambda _: True, 100).run().option("stride") == 1
