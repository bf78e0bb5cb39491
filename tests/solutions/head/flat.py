"""Flattened rows with addmm."""

import torch
import torch.nn.functional as F


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    batch, length, width = activations["hidden"].shape
    table = parameters["embedding"]
    x = activations["hidden"].reshape(-1, width)
    y = structure["labels"].reshape(-1)
    valid = masks["token_mask"].reshape(-1)
    x = F.gelu(torch.addmm(parameters["head_bias"], x, parameters["head_weight"]))
    x = torch.addcmul(parameters["norm_bias"], F.layer_norm(x, (width,), eps=eps), parameters["norm_weight"])
    scores = torch.addmm(parameters["vocab_bias"], x, table.T)
    row = torch.arange(batch * length)
    use = valid & masks["selected"].reshape(-1) & (y != ignore_index)
    source = row
    if mode == "causal":
        source = (row - 1).clamp(min=0)
        use = use & valid[source] & (row % length != 0)
    nll = -scores.log_softmax(1)[source, torch.where(use, y, 0)]
    nll = torch.where(use, nll, 0.0)
    divisor = max(1, use.sum().item()) if reduction == "mean" else 1
    return {
        "embeddings": table[structure["tokens"]],
        "logits": scores.reshape(batch, length, -1),
        "token_loss": nll.reshape(batch, length),
        "loss": nll.sum() / divisor,
    }
