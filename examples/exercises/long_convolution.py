import torch
from torch import Tensor

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"x": Float("B C L"), "kernel": Float("C L"), "skip": Float("C")},
    title="Hyena's long convolution",
    difficulty="medium",
    sources=["Poli et al., Hyena Hierarchy, 2023"],
)
def long_convolution(x: Tensor, kernel: Tensor, skip: Tensor) -> Tensor:
    r"""Convolve each channel causally with a kernel that is as long as the sequence.

    Output t is skip * x[t] plus the sum of kernel[s] * x[t - s] over $0 \le s \le t$.
    """
    length = x.shape[-1]
    spectrum = torch.fft.rfft(x, 2 * length) * torch.fft.rfft(kernel, 2 * length)
    return torch.addcmul(torch.fft.irfft(spectrum, 2 * length)[..., :length], skip[:, None], x)
