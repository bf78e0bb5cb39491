"""The simulated device, and as much of a GPU's treatment as a CPU can show."""

import ctypes
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import pytest
import torch

import foldspec
from foldspec.authoring import registry
from foldspec.definition import tensors
from foldspec.definition.packing import FAR_APART
from foldspec.definition.scope import Scope
from foldspec.generation.stages import BY_NAME, StandardCases
from foldspec.judging.examination import Examination
from foldspec.judging.expecting import trials_here
from foldspec.runner.inside import devices
from foldspec.runner.local import LocalSession
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source
from helpers import HEAD, HEADER, clauses, cli, declared, function_of, reference, write

IMPORTS = "import numpy as np\nfrom torch.utils.checkpoint import checkpoint\n"
SCALED = """
class Scaled(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, g: g * torch.ones(g.shape[-1]{}))
"""
ON_THE_DEVICE = [
    "x + torch.arange(n, device=x.device)",
    "x + torch.arange(n, device=str(x.device))",
    "x + torch.arange(n, device=x.device.type)",
    "x + torch.arange(n).to(x)",
    "x + torch.arange(n).type_as(x)",
    "x + x.new_tensor(range(n))",
    "x + torch.from_numpy(np.arange(n)).to(x.device)",
    "x + torch.ones_like(x).cumsum(1) - torch.tensor(1.0)",
    "(x.cpu() + torch.arange(n)).to(x.device)",
    "x[:, torch.arange(n)] + torch.as_tensor(np.arange((x == x)[0].cpu().numpy().sum()), device=x.device)",
    "x + torch.arange((x == x)[0].sum()).to(x.device)",
    "torch.vmap(lambda row: row + torch.arange(n, device=row.device))(x)",
    "checkpoint(lambda y: (y * y.new_ones(n)).log_softmax(1) * 0 + y, x, use_reentrant=False) + torch.arange(n).to(x)",
    "x + x.new_empty(n).copy_(torch.arange(n))",
]
ON_THE_HOST = [
    "x + torch.arange(n)",
    "x + torch.arange(n, device='cpu')",
    "x + torch.arange(n).to(x.dtype)",
    "x + torch.tensor(list(range(n)))",
    "x + torch.from_numpy(np.arange(n))",
    "x + torch.arange(n)[(x == x).cumsum(1) - 1].to(x.device)",
    "x + torch.arange(int((x == x)[0].numpy().sum()), device=x.device)",
    "x.cpu() + torch.arange(n)",
]


@cache
def exercise():
    return declared("return x + torch.arange(x.shape[1])")


@cache
def trials_on(device):
    own = Scope(device=device).exercise(exercise())
    return list(trials_here(own, StandardCases(own, 1).of(BY_NAME["calls"])))


def problems(body, device="simulated", before=""):
    function = function_of("f", f"{HEADER}{IMPORTS}{before}\ndef f(x):\n    n = x.shape[1]\n    return {body}")
    spec = trials_on(device)[0].spec
    examination = Examination(spec, LocalSession(function, spec.signature))
    examination.run("all", trials_on(device))
    found = (each for attempt in examination.attempts for each in attempt.violations)
    return {each.problem.message if each.problem else each.result for each in found}


@pytest.mark.parametrize("body", ON_THE_DEVICE)
def test_data_that_is_moved_rightly_passes(body):
    assert problems(body) == set()


@pytest.mark.parametrize("body", ON_THE_HOST)
def test_a_tensor_of_the_host_fails_there_and_only_there(body):
    assert problems(body, "cpu") == set()
    assert all("host" in each for each in problems(body) or [""])


def test_the_check_of_torchs_kernels_does_not_mix_devices():
    own = Scope(("bfloat16",), device="simulated").exercise(declared("return x[:, 1:].sum(0)"))
    trials = trials_here(own, StandardCases(own, 1).of(BY_NAME["calls"]))
    session = LocalSession(lambda x: x[:, 1:].sum(0), own.spec.signature)
    assert [x for each in trials for x in session.call(replace(each, checks_kernels=True).request).problems] == []


def test_backward_is_watched_too():
    body = "Scaled.apply(x) + torch.arange(n, device=x.device)"
    assert problems(body, before=SCALED.format(", device=g.device")) == set()
    assert all(each.startswith("Backward raised") for each in problems(body, before=SCALED.format("")) or [""])


@pytest.mark.parametrize(
    ("kept", "passes"), [("self.register_buffer('t', torch.ones(2), False)", True), ("self.t = torch.ones(2)", False)]
)
def test_a_module_takes_its_buffers_along_and_no_other_tensor(kept, passes):
    source = "class M(torch.nn.Module):\n    def __init__(self):\n        super().__init__()\n        {}\n"
    source += "    def forward(self, x):\n        return x * self.t\n"
    own = write(
        "m.py", f"{HEADER}from foldspec import *\n@exercise({{'x': Float('N 2')}})\n{source.format('self.t = 1')}"
    )
    (case, *_) = registry.spec(own).examples.values()
    with nullcontext() if passes else pytest.raises(AssertionError, match="same device"):
        foldspec.assert_matches(function_of("M", HEADER + source.format(kept)), case, exercise=own, device="simulated")


@pytest.mark.parametrize("layout", [None, "sliced", "expanded", "transposed-padded"])
def test_a_guarded_tensor_is_the_same_with_nan_around_it(layout):
    values = np.ones((3, 1), np.float32) * np.arange(4, dtype=np.float32)
    plain, guarded = (
        tensors.tensor_of(values, layout, tensors.Placement("bfloat16", is_guarded=x)) for x in (False, True)
    )
    assert (guarded.equal(plain), guarded.stride(), guarded.storage_offset()) == (
        True,
        plain.stride(),
        plain.storage_offset(),
    )
    end = guarded.untyped_storage().data_ptr() + guarded.untyped_storage().nbytes()
    beyond = np.ctypeslib.as_array((ctypes.c_uint16 * 8).from_address(end))
    assert torch.from_numpy(beyond.astype(np.int16)).view(torch.bfloat16).isnan().all()


def test_memory_that_a_kernel_never_wrote_shows():
    body = "x + torch.arange(n) + 0 * torch.empty_like(x)"
    with patch.object(devices, "placement", lambda device, half: tensors.Placement(half, is_guarded=True)):
        assert (problems(body, "cpu"), problems(body.replace("empty", "ones"), "cpu")) == ({"result"}, set())


def test_rows_far_apart_have_offsets_past_int32_and_a_stride_within_it():
    far = tensors.lay_out(torch.arange(12, dtype=torch.int8).view(4, 3), FAR_APART)
    assert (far.stride(0) < 2**31 < 3 * far.stride(0), far[3].tolist()) == (True, [9, 10, 11])


def test_the_cases_of_a_gpu_have_far_rows_and_come_sorted():
    cases = StandardCases(Scope(device="cuda").exercise(exercise()), 1).small
    drawn = [(case.dtype, *case.sizes.values()) for case in cases if case.kind == "pairs"]
    assert drawn == sorted(drawn)
    assert any(FAR_APART in case.layouts.values() for case in cases)


def test_after_an_illegal_access_the_run_goes_on_in_a_new_process():
    """A stand-in for CUDA, whose process is of no use once it has raised."""
    source = f"""{HEADER}from foldspec.runner.inside import devices
broken = []
devices.is_broken = lambda device: bool(broken)
def f(x):
    broken.extend([x] if not x.is_contiguous() else [])
    assert not broken, "illegal access"
    return x + torch.arange(x.shape[1])
"""
    trials = trials_on("cpu")
    with Launcher(Policy(confined=False)) as launcher:
        launcher.policy = replace(launcher.policy, has_a_gpu=True)
        with ProcessSession(launcher, from_source("a", source), [trials[0].spec.signature]) as session:
            examination = Examination(trials[0].spec, session)
            examination.run("all", [*trials, trials[0]])
    failed = [bool(each.violations) for each in examination.attempts]
    assert (len(failed), any(failed), failed[-1]) == (len(trials) + 1, True, False)


def test_a_call_on_a_gpu_has_no_tf32_and_is_waited_for():
    with patch("torch.cuda.synchronize", side_effect=RuntimeError("illegal access")):
        assert devices.is_broken("cuda")
    with patch("torch.cuda.synchronize") as waited, devices.running_on("cuda"):
        assert not torch.backends.cudnn.allow_tf32
    assert (waited.call_count, torch.backends.cudnn.allow_tf32) == (1, True)


def test_cuda_is_refused_in_the_sandbox_with_the_reason():
    done = cli("fuzz", write("a.py", reference(HEAD)), "--device", "cuda")
    assert (done.returncode, "needs --no-sandbox: CUDA opens device files" in done.stderr) == (2, True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the call would succeed")
def test_a_solution_that_asks_for_cuda_is_told_of_the_option():
    assert all("--device cuda" in each for each in problems("x.cuda()", "cpu") or [""])


def test_a_pass_says_that_a_gpu_went_unused(fuzz):
    with patch("foldspec.fuzzing.campaign.has_a_gpu", lambda: True):
        assert any("has a GPU, which went unused" in note for note in fuzz(reference(HEAD)).notes)


KERNEL = """
import triton, triton.language as tl

@triton.jit
def add_positions(x, out, n, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0) * n, tl.arange(0, BLOCK)
    values = tl.load(x + row + columns, columns < {})
    tl.store(out + row + columns, values + columns + 0 * tl.sum(values), columns < n)

def f(x):
    out = x.new_empty(x.shape)
    add_positions[(len(x),)](x.contiguous(), out, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out
"""


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton, which takes a gigabyte")
@pytest.mark.parametrize(
    ("bound", "verdict", "broken"), [("n", "incomplete", "real-sizes"), ("n + 1", "fail", "result")]
)
def test_a_triton_kernel_is_interpreted_and_a_stray_read_shows(bound, verdict, broken):
    own = declared("return x + torch.arange(x.shape[1])", '{"x": Float("B N", grad=False)}').file
    report = foldspec.fuzz(write("kernel.py", KERNEL.format(bound)), exercise=own, dtypes="float32", seed=1)
    assert (report.verdict, clauses(report)) == (verdict, [broken])
