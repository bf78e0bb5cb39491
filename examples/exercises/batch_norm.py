from torch import Tensor, nn

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"x": Float("B channels L")},
    options={"momentum": [0.5, 1.0], "eps": [0.1], "affine": [False]},
    forbid=["batch_norm", "instance_norm"],
    title="Batch normalisation",
    difficulty="medium",
    sources=["Ioffe and Szegedy, Batch Normalization, 2015"],
)
class BatchNorm(nn.BatchNorm1d):
    r"""Normalise each channel, by the batch's statistics in training and by the running ones in evaluation.

    Subtract the mean, divide by $\sqrt{variance + eps}$ and, if affine, multiply by weight and add bias. In training,
    the mean and the population variance are over B and L. The running statistics then move by the share momentum
    towards that mean and the unbiased variance, and num_batches_tracked grows by 1. In evaluation no buffer changes.
    """

    def __init__(self, channels: int, momentum: float = 0.1, eps: float = 1e-5, affine: bool = True) -> None:
        super().__init__(channels, eps, momentum, affine)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)


BatchNorm.condition("Each channel has at least two values.")(lambda B, L: B * L > 1)  # type: ignore[attr-defined]
