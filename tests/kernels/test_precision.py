"""Low precisions: right kernels pass, and faults of arithmetic fail and are named."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import foldspec
from foldspec.authoring import registry
from foldspec.definition.case_file import case_text, read_cases
from foldspec.definition.precision import PRECISIONS, dtypes_named
from foldspec.definition.scope import Scope
from foldspec.generation.stages import BY_NAME, StandardCases
from foldspec.judging.examination import Examination
from foldspec.judging.expecting import trial_here, trials_here
from foldspec.mistakes.precision_faults import precision_fault
from foldspec.runner.local import LocalSession
from foldspec.support.errors import FoldspecError
from helpers import HEAD, HEADER, cli, declared, function_of, python, records, reference, write

INPUTS = 'inputs={"x": Float("N C"), "w": Float("C")}, axes={"N": Axis(large=512), "C": Axis(large=64)}'
STAGES = ("plain", "levels", "medium", "like-terms")
TRUNCATED = "(y.view(torch.int32) & -65536).view(torch.float32) - y).detach()"


@cache
def exercise_in(dtype):
    return declared("return (x * w).softmax(-1).sum(0) + x.square().sum(0)", f"{INPUTS}, dtypes={dtype!r}", "x, w")


@cache
def trials_in(dtype):
    cases = StandardCases(exercise_in(dtype), 1)
    return list(trials_here(exercise_in(dtype), (case for stage in STAGES for case in cases.of(BY_NAME[stage]))))


def examined(dtype, body, trials=None):
    exercise = trials[0].spec if trials else exercise_in(dtype).spec
    function = function_of("f", f"{HEADER}def f(x, w):\n    {body}")
    examination = Examination(exercise, LocalSession(function, exercise.signature))
    examination.run("all", trials or trials_in(dtype))
    return examination


def looks_like(dtype, examination):
    def retry(case):
        trial = trial_here(exercise_in(dtype), case)
        return trial and examination.attempt(trial)

    def resized(case, sizes):
        ((axis, size),) = sizes.items()
        return case.take(axis, np.arange(size))

    return " ".join(precision_fault(examination.attempts, retry, resized))


@pytest.mark.parametrize("name", ["bfloat16", "float16"])
def test_values_are_rounded_as_torch_rounds_them(name):
    values = torch.randn(5000, generator=torch.Generator().manual_seed(0)) * torch.logspace(-9, 4, 5000)
    values[:2] = 1 + torch.tensor([1, 3]) * PRECISIONS[name].unit
    assert np.array_equal(PRECISIONS[name].rounded(values.numpy()), values.to(getattr(torch, name)).float().numpy())


def test_dtypes_are_read_as_people_write_them():
    assert dtypes_named([torch.bfloat16, "FP32, float64"]) == ("float64", "float32", "bfloat16")
    with pytest.raises(FoldspecError, match=r"no dtype named float8\. Choose from: float64"):
        dtypes_named("float8")


def test_a_case_stays_in_its_precision_through_an_edit_and_a_file():
    case = trials_in("bfloat16")[0].case
    edited = case.with_arrays(w=np.full_like(case["w"], 0.3))
    (read,) = read_cases(write("case.json", case_text(edited)), [exercise_in("bfloat16").spec])
    assert (read.dtype, read["w"][0], read.arguments()["w"].dtype) == ("bfloat16", 0.30078125, torch.bfloat16)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    "body",
    [
        "return (x * w).softmax(-1).sum(0) + x.square().sum(0)",
        "y = x.float(); return ((y * w).log_softmax(-1).exp() + y * y).sum(0).to(x.dtype)",
    ],
)
def test_right_kernels_pass_and_get_no_other_dtype(dtype, body):
    examination = examined(dtype, f"assert x.dtype == w.dtype == torch.{dtype}; {body}")
    assert (examination.failed, examination.counts["all"].passed > 80) == (False, True)


def test_a_sum_in_bfloat16_fails_and_is_named():
    body = "return sum(((y * w).softmax(-1) + y * y).sum(0) for y in x.split(2))"
    examination = examined("bfloat16", body, [x for x in trials_in("bfloat16") if x.case.sizes["N"] < 600])
    assert "accumulated in low precision: the error grows with N" in looks_like("bfloat16", examination)


def test_a_mistake_at_a_tile_is_not_taken_for_one_of_precision():
    examination = examined("bfloat16", "x = x[:256]; return (x * w).softmax(-1).sum(0) + x.square().sum(0)")
    assert (examination.failed, looks_like("bfloat16", examination)) == (True, "")


def test_overflow_in_float16_fails_and_is_named():
    body = "e = (x * w).exp(); return (e / e.sum(-1, keepdim=True)).sum(0) + x.square().sum(0)"
    trials = [each for each in trials_in("float16") if not each.case.cotangents or each.case.kind != "plain"]
    examination = examined(
        "float16", body, [trial_here(exercise_in("float16"), replace(x.case, cotangents={})) for x in trials[:40]]
    )
    assert "looks like overflow" in looks_like("float16", examination)


def test_tf32_is_named_where_float32_was_asked_for_and_passes_where_it_is_allowed():
    cut = "lambda y: y + ((y.detach().contiguous().view(torch.int32) & -8192).view(torch.float32) - y).detach()"
    body = f"x, w = map({cut}, (x, w)); return (x * w).softmax(-1).sum(0) + x.square().sum(0)"
    assert "looks like TF32" in looks_like("float32", examined("float32", body))
    assert not examined("tf32", body).failed


@cache
def elementwise_trials():
    exercise = declared("return x * w", f'{INPUTS}, dtypes=["bfloat16"]', "x, w")
    return list(trials_here(exercise, StandardCases(exercise, 1).of(BY_NAME["medium"]._replace(most=60))))


def test_truncation_lies_within_every_tolerance_and_still_fails():
    exact = "y = (x.float() * w).contiguous(); return "
    assert not examined("", f"{exact}y.to(x.dtype)", elementwise_trials()).failed
    attempts = examined("", f"{exact}(y + ({TRUNCATED}).to(x.dtype)", elementwise_trials()).attempts
    found = [each for attempt in attempts for each in attempt.violations]
    assert found
    assert all(each.needs_many_cases and "looks like truncation" in each.reason for each in found)


def test_an_error_of_a_few_deviations_in_every_element_fails():
    attempts = examined("", "return (x.float() * w * 1.03).to(x.dtype)", elementwise_trials()).attempts
    assert {each.reason[:21] for attempt in attempts for each in attempt.violations} == {"over the whole tensor"}


def test_torchs_own_sum_in_bfloat16_is_not_blamed():
    exercise = declared("return w[x]", '{"x": Index("N", below="C"), "w": Float("C")}, dtypes=["bfloat16"]', "x, w")
    case = exercise.spec.examples["example-1"].take("N", np.zeros(3000, int))
    trials = [trial_here(exercise, replace(case, cotangents={"result": np.ones(3000, np.float32)}))]
    body = "return w[x]"
    outcome = LocalSession(function_of("f", f"def f(x, w): {body}"), exercise.spec.signature).call(trials[0].request)
    examination = examined("", body, trials)
    assert (outcome.results["grad.w"].max() < 2900, examination.failed) == (examination.met_a_stalled_sum, False)


@pytest.mark.parametrize("returned", ['{"loss": loss}', "loss", "(loss,)", '{"loss": loss, "logits": None}'])
def test_only_the_named_output_is_asked_for(returned):
    source = reference(HEAD).rpartition("return {")[0]
    case = registry.spec(HEAD).examples["tied-gradient"]
    case = replace(case, cotangents={**case.cotangents, "loss": np.ones(())})
    foldspec.assert_matches(function_of(HEAD, f"{source}return {returned}"), case, only="loss")
    with pytest.raises(AssertionError, match=r"^gradients .*"):
        detached = source.replace("z @ table.T", "z @ table.T.detach()")
        foldspec.assert_matches(function_of(HEAD, f"{detached}return {returned}"), case, only="loss")


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({"only": ["los"]}, "has no output los. Did you mean loss"),
        ({"device": "gpu"}, "choose from cpu, simulated, cuda"),
    ],
)
def test_a_scope_that_cannot_be_is_refused(scope, message):
    with pytest.raises(FoldspecError, match=message):
        Scope.parse(**scope).spec(registry.spec(HEAD))


@pytest.mark.slow
def test_a_suite_keeps_its_dtype_its_outputs_and_its_device():
    exercise = declared('return {"a": x.exp(), "b": x * torch.arange(x.shape[1])}').file
    scope = "--dtype", "bf16", "--only", "b", "--device", "simulated"
    assert cli("generate", exercise, "--out", "suite", "--small", *scope).returncode == 0
    forms = {"right": ", device=x.device", "host": "", "wrong": " + 1, device=x.device)[1:].to(x.device"}
    for name, more in forms.items():
        write(f"{name}.py", f"{HEADER}def f(x):\n    return {{'b': x * torch.arange(x.shape[1]{more})}}\n")
    graded = records(cli("grade", "suite", *(f"{name}.py" for name in forms), "--json"))
    broken = {name: [each["clause"] for each in record["failures"]] for name, record in graded.items()}
    assert broken == {"right.py": [], "host.py": ["returns"], "wrong.py": ["b"]}
    assert cli("export", "suite", "--to", "public", "--out", "handout").returncode == 0
    Path("right.py").replace("handout/solution.py")
    assert python("test_public.py", cwd="handout").returncode == 0
