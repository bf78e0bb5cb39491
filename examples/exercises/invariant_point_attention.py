import torch
from torch import Tensor

import foldspec
from foldspec import Float, Mask, Rotation

INPUTS = {name: Float("B N H D") for name in ("q", "k", "v")}
INPUTS |= {name: Float("B N H P 3", "in each residue's own frame") for name in ("q_points", "k_points", "v_points")}
INPUTS |= {"bias": Float("B H N N"), "gamma": Float("H"), "rotation": Rotation("B N"), "origin": Float("B N 3")}


@foldspec.exercise(
    inputs=INPUTS | {"mask": Mask("B N")},
    outputs=["scalars", "points"],
    title="Invariant point attention",
    sources=["Jumper et al., Highly accurate protein structure prediction with AlphaFold, 2021, algorithm 22"],
)
def invariant_point_attention(
    q: Tensor, k: Tensor, v: Tensor, q_points: Tensor, k_points: Tensor, v_points: Tensor,
    bias: Tensor, gamma: Tensor, rotation: Tensor, origin: Tensor, mask: Tensor,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    r"""Attention whose scores also fall with the distance between points that the residues carry.

    Residue i takes a point x to $T_i x = R_i x + t_i$. Let d be the sum over the P points of $|T_i q_i - T_j k_j|^2$.
    The score of query i and key j is
    $(q_i k_j / \sqrt{D} + bias_{ij} - softplus(gamma) \sqrt{2 / (9 P)} d / 2) / \sqrt{3}$. The softmax is over the
    keys whose mask is True. Return the weighted sums of v, and those of $T_j v_j$ taken back into the query's frame.
    """
    t = origin[:, :, None, None]
    qs, ks, vs = (torch.einsum("bnxy,bnhpy->bnhpx", rotation, x) + t for x in (q_points, k_points, v_points))
    distance = (qs[:, :, None] - ks[:, None]).square().sum((-1, -2)).permute(0, 3, 1, 2)
    weight = torch.nn.functional.softplus(gamma)[:, None, None] * (2 / 9 / q_points.shape[3]) ** 0.5 / 2
    scores = (torch.einsum("bihd,bjhd->bhij", q, k) / q.shape[-1] ** 0.5 + bias - weight * distance) / 3**0.5
    attention = scores.masked_fill(~mask[:, None, None], -torch.inf).softmax(-1)
    points = torch.einsum("bhij,bjhpx->bihpx", attention, vs) - t
    return torch.einsum("bhij,bjhd->bihd", attention, v), torch.einsum("bnxy,bnhpx->bnhpy", rotation, points)


invariant_point_attention.condition("Each row of mask holds a True.")(lambda mask: mask.any(1))
