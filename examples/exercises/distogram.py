import torch

import foldspec
from foldspec import Float, Mask


@foldspec.exercise(
    inputs={"coordinates": Float("B N 3", scale=6), "mask": Mask("B N")},
    options={"bins": [2, 5, 16, 64], "first": [2.0, 0.0, 2.3125, 3.7], "width": [0.5, 0.3125, 1.0, 1.3]},
    title="A distogram",
)
def distogram(
    coordinates: torch.Tensor, mask: torch.Tensor, bins: int = 16, first: float = 2.0, width: float = 0.5
) -> dict[str, torch.Tensor]:
    """Binned distances between residues, and each residue's nearest neighbour.

    There are bins - 1 edges, at first + k * width for k = 0 to bins - 2. The bin of a pair is the number of edges
    that its Euclidean distance exceeds: a distance that equals an edge stays in the lower bin. A residue's distance
    to itself is 0. A pair is valid if mask is True at both of its residues.

    Returns a dict. "bin", [B, N, N], holds the bin of each valid pair, and -1 elsewhere.
    "one_hot", [B, N, N, bins] in the dtype of coordinates, is 1 at each valid pair's bin, and 0 elsewhere.
    "nearest", [B, N], is the index of the closest other valid residue, the lowest among equals. It is -1 for a
    residue that is masked, or that is the only valid one in its row.
    """
    squares = (coordinates[:, :, None] - coordinates[:, None, :]).square().sum(-1)
    edges = first + width * torch.arange(bins - 1, dtype=coordinates.dtype)
    valid = mask[:, :, None] & mask[:, None, :]
    index = torch.bucketize(squares.sqrt().contiguous(), edges).masked_fill(~valid, -1)
    others = valid & ~torch.eye(mask.shape[1], dtype=torch.bool)
    nearest = squares.masked_fill(~others, torch.inf).argmin(-1)
    return {
        "bin": index,
        "one_hot": (index[..., None] == torch.arange(bins)).to(coordinates.dtype),
        "nearest": nearest.masked_fill(~others.any(-1), -1),
    }
