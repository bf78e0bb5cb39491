import torch
from torch import Tensor

import foldspec
from foldspec import Float, Index


@foldspec.exercise(
    inputs={"x": Float("... L 2*D"), "position": Index("L", below=4096)},
    options={"base": [100.0], "interleaved": [True]},
    title="Rotary position embedding",
    difficulty="easy",
    sources=["Su et al., RoFormer, 2021"],
)
def rotary_embedding(x: Tensor, position: Tensor, base: float = 10000.0, interleaved: bool = False) -> Tensor:
    """Turn each pair of channels by an angle that grows with the position.

    Pair d, for $d<D$, is the channels d and D + d or, if interleaved, 2d and 2d + 1. Its angle is
    $t = position / base^{d/D}$, and (a, b) becomes (a cos t - b sin t, a sin t + b cos t) in the same two channels.
    """
    pairs = x.shape[-1] // 2
    angle = position[:, None] * base ** -(torch.arange(pairs, dtype=x.dtype) / pairs)
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    turned = [a * angle.cos() - b * angle.sin(), a * angle.sin() + b * angle.cos()]
    return torch.stack(turned, -1).flatten(-2) if interleaved else torch.cat(turned, -1)
