import torch
from torch import Tensor

import foldspec
from foldspec import Axis, Float


@foldspec.exercise(
    inputs={"x": Float("B C L"), "weight": Float("O C K"), "bias": Float("O")},
    options={"stride": [2, 3], "padding": [1, 4], "dilation": [2]},
    axes={"K": Axis(most=15)},
    forbid=["conv1d"],
    title="A convolution along a sequence",
    difficulty="medium",
)
def strided_convolution(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int = 1, padding: int = 0, dilation: int = 1
) -> Tensor:
    """Convolve as a network does, without flipping the kernel.

    Put padding zeros on both ends of x. Output t of channel o is bias[o] plus the sum of
    weight[o, c, k] * x[c, t * stride + k * dilation], for each t at which the whole kernel fits.
    """
    return torch.nn.functional.conv1d(x, weight, bias, stride, padding, dilation)


@strided_convolution.condition("The kernel fits the padded sequence. padding is at least 0, and dilation at least 1.")
def fits(L: int, K: int, padding: int, dilation: int) -> bool:
    return padding >= 0 and dilation >= 1 and L + 2 * padding > dilation * (K - 1)
