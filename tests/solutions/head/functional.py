"""torch.nn.functional calls throughout."""

import torch
import torch.nn.functional as F


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    p = parameters
    table = p["embedding"]
    valid = masks["token_mask"]
    embeddings = F.embedding(structure["tokens"], table)
    a = F.gelu(F.linear(activations["hidden"], p["head_weight"].T, p["head_bias"]))
    z = F.layer_norm(a, a.shape[-1:], p["norm_weight"], p["norm_bias"], eps)
    logits = F.linear(z, table, p["vocab_bias"])
    keep = valid & masks["selected"]
    scores = logits
    if mode == "causal":
        keep = keep & F.pad(valid[:, :-1], (1, 0), value=False)
        scores = F.pad(logits[:, :-1], (0, 0, 1, 0))
    target = torch.where(keep, structure["labels"], ignore_index)
    token_loss = F.cross_entropy(scores.transpose(1, 2), target, ignore_index=ignore_index, reduction="none")
    loss = token_loss.sum()
    if reduction == "mean":
        loss = loss / (target != ignore_index).sum().clamp(min=1)
    return {"embeddings": embeddings, "logits": logits, "token_loss": token_loss, "loss": loss}
