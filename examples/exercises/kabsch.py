import torch
from torch import Tensor

import foldspec
from foldspec import Axis, Float


@foldspec.exercise(
    inputs={"mobile": Float("B N 3", grad=False), "target": Float("B N 3", grad=False)},
    outputs=["rotation", "translation"],
    axes={"N": Axis(least=4)},
    title="Kabsch alignment",
    difficulty="medium",
    sources=["Kabsch, A solution for the best rotation to relate two sets of vectors, 1976"],
)
def kabsch(mobile: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Find the rigid motion that lays each set of mobile points best on its target.

    Return the proper rotation R, with determinant +1, and the translation t that make the sum of $|R p_i + t - q_i|^2$
    least, for the mobile points p and the target points q. Where several are best, any may be returned.
    """
    p, q = mobile.mean(1), target.mean(1)
    u, _, vh = torch.linalg.svd((target - q[:, None]).mT @ (mobile - p[:, None]))
    handedness = torch.linalg.det(u @ vh).sign()
    rotation = torch.cat([u[..., :2], u[..., 2:] * handedness[:, None, None]], -1) @ vh
    return rotation, q - (rotation @ p[..., None])[..., 0]
