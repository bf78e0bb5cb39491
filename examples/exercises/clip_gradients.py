import torch
from torch import Tensor

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"gradients": [Float("A B"), Float("B"), Float("C")]},
    options={"max_norm": [0.1, 5.0, 100.0]},
    updates=["gradients"],
    title="Clipping by the global norm",
    difficulty="easy",
    sources=["Pascanu, Mikolov and Bengio, On the difficulty of training recurrent neural networks, 2013"],
)
def clip_gradients(gradients: list[Tensor], max_norm: float = 1.0) -> Tensor:
    """Scale a list of gradients in place, so that their joint norm is at most max_norm.

    Let n be the Euclidean norm of all their elements. Multiply each by min(1, max_norm / (n + 1e-6)), and return n.
    """
    norm = torch.stack([each.square().sum() for each in gradients]).sum().sqrt()
    for each in gradients:
        each.mul_((max_norm / (norm + 1e-6)).clamp(max=1))
    return norm
