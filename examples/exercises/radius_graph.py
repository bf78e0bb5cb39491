import torch
from torch import Tensor

import foldspec
from foldspec import Float, Index


@foldspec.exercise(
    inputs={"points": Float("N 3", scale=3), "molecule": Index("N", below=3, dtype=torch.int32)},
    options={"radius": [1.5, 8.0]},
    canonical=lambda edges: edges[:, (edges[0] * 2**20 + edges[1]).argsort()],
    title="A radius graph",
    difficulty="easy",
    sources=["Schütt et al., SchNet, 2017"],
)
def radius_graph(points: Tensor, molecule: Tensor, radius: float = 5.0) -> Tensor:
    """The edges between different points of one molecule that lie closer than the radius.

    Each column of the result is an edge (i, j), and both directions are listed, in any order. Points at exactly the
    radius have no edge.
    """
    near = (points[:, None] - points).square().sum(-1) < radius**2
    return (near & (molecule[:, None] == molecule) & ~torch.eye(len(points), dtype=torch.bool)).nonzero().T
