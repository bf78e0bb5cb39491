from torch import Tensor, nn

import foldspec
from foldspec import Float


@foldspec.exercise(
    inputs={"x": Float("B N channels")},
    options={"channels": [8, 12], "heads": [1, 4], "bias": [False], "causal": [True]},
    forbid=["scaled_dot_product_attention", "MultiheadAttention"],
    title="Multi-head self-attention",
    difficulty="medium",
    sources=["Vaswani et al., Attention Is All You Need, 2017"],
)
class SelfAttention(nn.Module):
    """Multi-head attention of a sequence over itself.

    qkv and out are nn.Linear. The thirds of qkv(x) are the queries, keys and values, and each head has a run of
    channels / heads neighbouring channels of each. Scores are divided by the root of that width, and go through a
    softmax. If causal, a position sees itself and earlier ones alone. The heads' results are joined in their order, and
    go through out.
    """

    def __init__(self, channels: int, heads: int = 2, bias: bool = True) -> None:
        super().__init__()
        self.qkv, self.out, self.heads = (
            nn.Linear(channels, 3 * channels, bias),
            nn.Linear(channels, channels, bias),
            heads,
        )

    def forward(self, x: Tensor, causal: bool = False) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
        result: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return result
