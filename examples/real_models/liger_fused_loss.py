"""Liger's fused linear cross-entropy as the head's loss. Give `fuzz` the option `--only loss`.

Upstream's: the decoder, the loss, its mean and their gradients. The adapter's: the layers before the decoder, and the
labels, which carry the exercise's eligibility and causal shift.
"""

from importlib import import_module

import torch
from torch import Tensor
from torch.nn import functional

Tensors = dict[str, Tensor]
liger = import_module("liger_kernel.transformers.functional")
UNSCORED = -100


def masked_lm_head_loss(
    activations: Tensors,
    parameters: Tensors,
    masks: Tensors,
    structure: Tensors,
    mode: str = "masked",
    reduction: str = "mean",
    ignore_index: int = -100,
    eps: float = 1e-05,
) -> Tensors:
    a = functional.gelu(activations["hidden"] @ parameters["head_weight"] + parameters["head_bias"])
    z = functional.layer_norm(a, a.shape[-1:], parameters["norm_weight"], parameters["norm_bias"], eps)
    labels, shift = structure["labels"], int(mode == "causal")
    eligible = masks["token_mask"] & masks["selected"] & (labels != ignore_index) & masks["token_mask"].roll(shift, 1)
    eligible[:, :shift] = False
    targets = torch.where(eligible, labels, UNSCORED).roll(-shift, 1).flatten()
    table, bias = parameters["embedding"], parameters["vocab_bias"]
    loss = liger.liger_fused_linear_cross_entropy(z.flatten(0, 1), table, targets, bias, reduction=reduction)
    # It gives float32, whatever its inputs have.
    return {"loss": loss.to(z.dtype)}
