"""`foldspec.compare`: what it infers from one call, and its verdicts."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import foldspec
from foldspec.comparing.example import ExampleCall
from foldspec.comparing.inferring import Inference
from helpers import clauses, write


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def rotary(x, cos):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos, second * cos], -1)


@pytest.mark.parametrize(
    ("reference", "args", "parts"),
    [
        (lambda a, b: a @ b, [randn(8, 8), randn(8, 8)], ["'a': Float('B L'", "'b': Float('L C'"]),
        (lambda x, w: x * w, [randn(1, 6, 6), randn(6)], ["Float('B L C'", "'w': Float('C'"]),
        (lambda x, m: x * m, [randn(3, 5), randn(3, 1) > 0], ["Float('B L'", "Mask('B 1')"]),
        (rotary, [randn(5, 8), randn(5, 4)], ["Float('B 2*L'", "'cos': Float('B L'"]),
        (lambda x, heads: x.unflatten(-1, (heads, -1)), [randn(5, 12), 3], ["Float('B 3*L'", "options={'heads': [3]}"]),
        (lambda x: x @ torch.ones(7, 2), [randn(5, 7)], ["Float('B 7'"]),
        (lambda x: x + torch.ones(40)[: len(x)], [randn(9)], ["Axis(most=40)"]),
        (lambda x: x.topk(3).values, [randn(2, 9)], ["'L': Axis(least=3)"]),
        (lambda x, y: F.cross_entropy(x, y), [randn(4, 9), torch.tensor([0, 5, 2, 1])], ["Index('B', below='L')"]),
        (lambda x: x.log(), [randn(5).abs() * 30], ["scale=4e+01, low=0"]),
        (lambda x, y: x.add_(y), [randn(5).bfloat16(), randn(5).bfloat16()], ["dtypes=['bfloat16']", "updates=['x']"]),
        (lambda d: d["a"] + d["b"], [{"a": randn(5), "b": randn(5)}], ["'d': {'a': Float('B'"]),
        (lambda q, k, v: F.scaled_dot_product_attention(q, k, v), [randn(2, 2, 4, 8)] * 3, ["'B L E D'", "'B L E F'"]),
        (nn.BatchNorm1d(3), [randn(4, 3, 5)], ["Float('B 3 L'", "'L': Axis(least=2)"]),
        (nn.Linear(6, 4), [randn(6, 6)], ["'input': Float('B 6'", "'weight': Float('4 6'"]),
    ],
)
def test_what_is_inferred(reference, args, parts):
    call = ExampleCall(reference, "f", args, {})
    decorator = Inference(call, call.calling(reference), []).decorator()
    assert [part for part in parts if part not in decorator] == [], decorator


@pytest.mark.parametrize(
    ("reference", "candidate", "args", "message"),
    [
        (torch.exp, torch.exp, [3.0], "needs an example call with a tensor"),
        (torch.add, torch.add, [randn(2), object()], "bind anything else"),
        (torch.add, torch.add, [randn(2), randn(3)], "on the example, the reference raises"),
        (nn.Linear(2, 3), nn.Linear(2, 4), [randn(2)], r"the candidate has weight \[4, 2\]"),
        (nn.ReLU, nn.ReLU, [randn(2)], "constructed modules"),
    ],
)
def test_an_example_that_cannot_serve_is_refused(reference, candidate, args, message):
    with pytest.raises(foldspec.FoldspecError, match=message):
        foldspec.compare(reference, candidate, *args)


class Norm(nn.Module):
    def __init__(self, slip):
        super().__init__()
        self.gain, self.slip = nn.Parameter(torch.ones(8)), slip

    def forward(self, x):
        scale = (x.square().mean(-1, keepdim=True) + 0.01).rsqrt()
        return x * (scale.detach() if self.slip else scale) * self.gain


@pytest.mark.slow
def test_modules_are_compared_with_their_gradients():
    reports = [foldspec.compare(nn.RMSNorm(8, 0.01), Norm(slip), randn(4, 8)) for slip in (False, True)]
    assert [clauses(each) for each in reports] == [[], ["gradients"]]


@pytest.mark.slow
def test_a_mistake_at_another_size_is_found_and_the_declaration_can_be_kept():
    def tiled(input, dim):
        return F.softmax(input, dim) * (input.shape[1] != 33)

    report = foldspec.compare(F.softmax, tiled, randn(4, 16), dim=1)
    assert "@foldspec.exercise(" in str(report)
    kept = foldspec.fuzz(partial(tiled), exercise=write("kept.py", report.declaration), seed=1)
    assert clauses(report) == clauses(kept) == ["result"]
