"""The head from torch's fused kernels, which round differently from the formulas written out."""

import torch
from torch.nn import functional

Tensors = dict[str, torch.Tensor]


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
    table, labels = parameters["embedding"], structure["labels"]
    dense = functional.linear(activations["hidden"], parameters["head_weight"].T, parameters["head_bias"])
    affine = parameters["norm_weight"], parameters["norm_bias"]
    normed = functional.layer_norm(functional.gelu(dense), table.shape[1:], *affine, eps)
    logits = functional.linear(normed, table, parameters["vocab_bias"])

    wanted = masks["token_mask"] & masks["selected"]
    scores = logits
    if mode == "causal":
        wanted = wanted & functional.pad(masks["token_mask"], (1, 0))[:, :-1]
        scores = functional.pad(logits, (0, 0, 1, 0))[:, :-1]
    labels = labels.masked_fill(~wanted, ignore_index)
    token_loss = functional.cross_entropy(scores.transpose(1, 2), labels, ignore_index=ignore_index, reduction="none")
    count = (labels != ignore_index).sum().clamp(min=1) if reduction == "mean" else 1
    return {
        "embeddings": functional.embedding(structure["tokens"], table),
        "logits": logits,
        "token_loss": token_loss,
        "loss": token_loss.sum() / count,
    }
