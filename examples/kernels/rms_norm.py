import torch
from torch import Tensor

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"x": Float("... C"), "weight": Float("C")},
    options={"eps": [1e-5, 0.1]},
    dtypes=["float32", "bfloat16"],
    title="RMSNorm",
    sources=["Zhang and Sennrich, Root Mean Square Layer Normalization, 2019"],
)
def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    r"""With m the mean of the squares along the last axis, return $x / \sqrt{m + eps}$ times weight."""
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight
