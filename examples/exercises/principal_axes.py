import torch
from torch import Tensor

import foldspec
from foldspec import Axis, Float


def with_one_sign(result: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    spreads, axes = result
    return spreads, axes * (axes * axes.new_tensor([0.9, 0.37, 0.23])).sum(-1, keepdim=True).sign()


@foldspec.exercise(
    inputs={"points": Float("B N 3", scale=5, grad=False), "mass": Float("B N", low=1, high=32, grad=False)},
    outputs=["spreads", "axes"],
    axes={"N": Axis(least=4)},
    canonical=with_one_sign,
    title="The principal axes of a molecule",
    difficulty="medium",
)
def principal_axes(points: Tensor, mass: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues and unit eigenvectors of each molecule's gyration tensor, the largest first.

    That tensor is the mass-weighted mean of $r r^T$, where r leads from the centre of mass to a point. Each row of axes
    is one eigenvector, with either sign.
    """
    share = (mass / mass.sum(1, keepdim=True))[..., None]
    centred = points - (share * points).sum(1, keepdim=True)
    spreads, axes = torch.linalg.eigh((share * centred).mT @ centred)
    return spreads.flip(-1), axes.flip(-1).mT
