import torch
from torch import Tensor

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"weights": Float("..."), "gradient": Float("..."), "mean": Float("..."), "square": Float("...", low=0)},
    options={"step": [1, 2, 1000], "lr": [0.1], "betas": [(0.5, 0.9)], "eps": [0.01], "decay": [0.0, 0.3]},
    updates=["weights", "mean", "square"],
    forbid=["adamw", "adam"],
    title="One step of AdamW",
    difficulty="easy",
    sources=["Loshchilov and Hutter, Decoupled Weight Decay Regularization, 2019"],
)
@torch.no_grad()
def adamw_step(
    weights: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, step: int,
    lr: float = 1e-3, betas: tuple[float, float] = (0.9, 0.999), eps: float = 1e-8, decay: float = 0.01,
) -> None:  # fmt: skip
    r"""Make one step of AdamW, in place. The first step is number 1.

    mean moves towards the gradient, keeping betas[0] of itself, and square towards its square, keeping betas[1]. Let m
    and v be the new ones divided by $1 - beta^{step}$. The weights shrink by the factor $1 - lr \cdot decay$, and then
    lose $lr \cdot m / (\sqrt{v} + eps)$.
    """
    mean.mul_(betas[0]).add_(gradient, alpha=1 - betas[0])
    square.mul_(betas[1]).addcmul_(gradient, gradient, value=1 - betas[1])
    m, v = mean / (1 - betas[0] ** step), square / (1 - betas[1] ** step)
    weights.mul_(1 - lr * decay).sub_(lr * m / (v.sqrt() + eps))
