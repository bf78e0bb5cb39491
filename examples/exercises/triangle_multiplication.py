import torch
from torch import Tensor, nn

import foldspec
from foldspec import Float, Mask


@foldspec.exercise(
    inputs={"pair": Float("B N N channels"), "mask": Mask("B N N", dtype=float)},
    options={"channels": [4, 6], "hidden": [3, 8], "outgoing": [False]},
    title="The Evoformer's triangle multiplication",
    difficulty="medium",
    sources=["Jumper et al., Highly accurate protein structure prediction with AlphaFold, 2021, algorithms 11 and 12"],
)
class TriangleMultiplication(nn.Module):
    """The Evoformer block that updates each pair from the two other edges of its triangles.

    Let z be norm_in(pair). a and b are the first and second half of mask * sigmoid(gate_in(z)) * project_in(z). An
    outgoing block sums $a_{ik} b_{jk}$ over k, and an incoming one $a_{ki} b_{kj}$. Return pair plus
    sigmoid(gate_out(z)) times project_out(norm_out(that sum)). The norms are nn.LayerNorm, and the rest nn.Linear.
    """

    def __init__(self, channels: int, hidden: int, outgoing: bool = True) -> None:
        super().__init__()
        self.norm_in, self.norm_out, self.outgoing = nn.LayerNorm(channels), nn.LayerNorm(hidden), outgoing
        self.project_in, self.gate_in = nn.Linear(channels, 2 * hidden), nn.Linear(channels, 2 * hidden)
        self.project_out, self.gate_out = nn.Linear(hidden, channels), nn.Linear(channels, channels)

    def forward(self, pair: Tensor, mask: Tensor) -> Tensor:
        z = self.norm_in(pair)
        a, b = (mask[..., None] * self.gate_in(z).sigmoid() * self.project_in(z)).chunk(2, -1)
        edges = torch.einsum("bikc,bjkc->bijc" if self.outgoing else "bkic,bkjc->bijc", a, b)
        return pair.addcmul(self.gate_out(z).sigmoid(), self.project_out(self.norm_out(edges)))
