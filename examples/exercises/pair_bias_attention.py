import torch

import foldspec
from foldspec import Float, Mask

HEADS = Float("B H N D")


@foldspec.exercise(
    inputs={"q": HEADS, "k": HEADS, "v": HEADS, "bias": Float("B H N N"), "mask": Mask("B N")},
    options={"causal": [False, True], "scale": [None, 0.3, 0.0, -1.5]},
    title="Attention with a pair bias",
)
def pair_bias_attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    bias: torch.Tensor,
    mask: torch.Tensor,
    causal: bool = False,
    scale: float | None = None,
) -> torch.Tensor:
    """Attention with pair bias, as in the Evoformer.

    The score of query i for key j is scale * (q[i] . k[j]) + bias[i, j]. A scale of None means 1 / sqrt(D).
    Key j is allowed if mask[j] is True and, when causal, j <= i. A query's own mask does not matter.
    Row i of the result is the sum of the v[j], weighted by the softmax of its scores over the allowed keys alone.
    A query with no allowed key gets zeros, and sends no gradient. Scores may be of any size.
    """
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = scale * (q @ k.mT) + bias
    allowed = mask[:, None, None, :].expand_as(scores)
    if causal:
        allowed = allowed.tril()
    empty = ~allowed.any(-1, keepdim=True)
    weights = scores.masked_fill(~allowed & ~empty, -torch.inf).softmax(-1)
    return weights.masked_fill(empty, 0) @ v
