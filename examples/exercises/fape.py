import torch
from torch import Tensor

import foldspec
from foldspec import Float, Mask, Rotation

BACKBONE = {"rotation": Rotation("B F"), "origin": Float("B F 3", scale=2), "points": Float("B N 3", scale=2)}


@foldspec.exercise(
    inputs={"predicted": BACKBONE, "true": BACKBONE, "frame_mask": Mask("B F"), "point_mask": Mask("B N")},
    options={"clamp": [None, 3.0]},
    title="Frame aligned point error",
    difficulty="medium",
    sources=["Jumper et al., Highly accurate protein structure prediction with AlphaFold, 2021, algorithm 28"],
)
def fape(
    predicted: dict[str, Tensor],
    true: dict[str, Tensor],
    frame_mask: Tensor,
    point_mask: Tensor,
    clamp: float | None = 10.0,
) -> Tensor:
    r"""The mean error of each point as each frame sees it, for each structure.

    Frame i sees point j at $R_i^T (x_j - t_i)$. The error is $\sqrt{|predicted - true|^2 + 10^{-4}}$, and at most
    clamp unless that is None. Average it over the pairs whose frame and point are both True, and divide by 10. A
    structure without such a pair gets 0.
    """

    def local(each: dict[str, Tensor]) -> Tensor:
        return (each["points"][:, None] - each["origin"][:, :, None]) @ each["rotation"]

    error = ((local(predicted) - local(true)).square().sum(-1) + 1e-4).sqrt()
    error = error if clamp is None else error.clamp(max=clamp)
    pairs = frame_mask[:, :, None] & point_mask[:, None]
    return torch.where(pairs, error, 0).sum((1, 2)) / pairs.sum((1, 2)).clamp(min=1) / 10
