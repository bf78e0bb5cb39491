import torch
from torch import Tensor

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"table": Float("L C")},
    options={"length": [7, 1, 3, 40], "align_corners": [True]},
    forbid=["interpolate", "grid_sample"],
    title="Stretching a table of positions",
    difficulty="medium",
    sources=["Chen et al., Extending Context Window of Large Language Models via Positional Interpolation, 2023"],
)
def resize_positions(table: Tensor, length: int, align_corners: bool = False) -> Tensor:
    """Resample a table of position embeddings to another length, by linear interpolation between rows.

    Row i is read at (i + 0.5) * L / length - 0.5, held within [0, L - 1]. With align_corners it is read at
    i * (L - 1) / (length - 1), or at 0 if length is 1.
    """
    return torch.nn.functional.interpolate(table.T[None], length, mode="linear", align_corners=align_corners)[0].T


resize_positions.example("doubled", table=[[0.0, 4.0], [1.0, 8.0]], length=4)
