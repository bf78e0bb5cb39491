import torch
from torch import Tensor

import foldspec


@foldspec.exercise(
    inputs={"q": foldspec.Unit("... 4", "w, x, y, z")},
    title="From a quaternion to a rotation",
    difficulty="easy",
    sources=["Shoemake, Animating Rotation with Quaternion Curves, 1985"],
)
def quaternion_to_rotation(q: Tensor) -> Tensor:
    """The matrix R of each unit quaternion q, such that R v is $q v q^{-1}$ for a column vector v.

    The real part comes first, and the product is Hamilton's.
    """
    w, x, y, z = q.unbind(-1)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return torch.stack([torch.stack(row, -1) for row in rows], -2)
