"""Channels-first pointwise convolutions with labels moved to their predictors."""

import torch
import torch.nn.functional as F


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    p = parameters
    x = activations["hidden"].permute(0, 2, 1)
    x = F.gelu(F.conv1d(x, p["head_weight"].T[:, :, None], p["head_bias"].contiguous()))
    x = x - x.mean(1, keepdim=True)
    x = x / (x.square().mean(1, keepdim=True) + eps).sqrt()
    x = x * p["norm_weight"][:, None] + p["norm_bias"][:, None]
    scores = F.conv1d(x, p["embedding"][:, :, None], p["vocab_bias"].contiguous())
    labels = structure["labels"]
    target = torch.where(masks["selected"] & masks["token_mask"] & (labels != ignore_index), labels, -1)
    if mode == "causal":
        target = F.pad(target[:, 1:], (0, 1), value=-1)
        target = target.masked_fill(~masks["token_mask"], -1)
    token_loss = F.nll_loss(scores.log_softmax(1), target, ignore_index=-1, reduction="none")
    if mode == "causal":
        token_loss = token_loss.roll(1, 1)
    count = (target >= 0).sum().clamp(min=1)
    return {
        "embeddings": F.embedding(structure["tokens"], p["embedding"]),
        "logits": scores.permute(0, 2, 1),
        "token_loss": token_loss,
        "loss": token_loss.sum() / count if reduction == "mean" else token_loss.sum(),
    }
