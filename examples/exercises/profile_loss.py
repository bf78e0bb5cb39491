import torch
from torch import Tensor

import foldspec
from foldspec import Float, Mask, Probabilities


@foldspec.exercise(
    inputs={"logits": Float("... L A"), "profile": Probabilities("... L A"), "mask": Mask("... L", dtype=float)},
    options={"temperature": [0.5, 4.0]},
    forbid=["cross_entropy", "log_softmax", "softmax", "logsumexp"],
    title="Cross-entropy against a sequence profile",
    difficulty="easy",
)
def profile_loss(logits: Tensor, profile: Tensor, mask: Tensor, temperature: float = 1.0) -> Tensor:
    """Each sequence's mean cross-entropy between its profile and the softmax of logits / temperature.

    The mean is over the positions at which mask is 1. A sequence without any gets 0.
    """
    each = -(profile * torch.log_softmax(logits / temperature, -1)).sum(-1)
    return (each * mask).sum(-1) / mask.sum(-1).clamp(min=1)
