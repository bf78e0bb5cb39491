import torch
from torch import Tensor

import foldspec
from foldspec import Axis, Float


@foldspec.exercise(
    inputs={"q": Float("B H N D"), "k": Float("B H M D"), "v": Float("B H M D")},
    options={"causal": [True]},
    axes={"H": Axis(thin=(2, 3), middling=2, large=32), "D": Axis(most=128)},
    dtypes=["float32", "bfloat16"],
    title="Scaled dot-product attention",
    sources=["Vaswani et al., Attention Is All You Need, 2017"],
)
def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    r"""Return $softmax(q k^T / \sqrt{D}) v$. If causal, query i sees only the keys $j \le i$."""
    scores: Tensor = q @ k.mT / q.shape[-1] ** 0.5
    if causal:
        later = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
        scores = scores.masked_fill(later, -torch.inf)
    return scores.softmax(-1) @ v
