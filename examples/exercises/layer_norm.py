import torch
from torch import Tensor

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"x": Float("... C"), "weight": Float("C"), "bias": Float("C")},
    options={"eps": [1e-12, 0.1]},
    forbid=["layer_norm", "group_norm", "instance_norm", "batch_norm"],
    title="Layer normalisation",
    difficulty="easy",
    sources=["Ba, Kiros and Hinton, Layer Normalization, 2016"],
)
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    r"""Normalise the last axis of x, and then scale and shift it.

    With the mean $m$ and the population variance $v$ of that axis, return $(x - m) / \sqrt{v + eps}$ times weight,
    plus bias if there is one.
    """
    return torch.nn.functional.layer_norm(x, x.shape[-1:], weight, bias, eps)
