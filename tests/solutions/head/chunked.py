"""Vocabulary tiles with an online log-sum-exp."""

import torch
import torch.nn.functional as F

TILE = 48


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    table, bias = parameters["embedding"], parameters["vocab_bias"]
    labels, valid = structure["labels"], masks["token_mask"]
    a = F.gelu(activations["hidden"] @ parameters["head_weight"] + parameters["head_bias"])
    centred = a - a.mean(dim=-1, keepdim=True)
    z = centred / (centred.pow(2).mean(dim=-1, keepdim=True) + eps).sqrt()
    z = z * parameters["norm_weight"] + parameters["norm_bias"]
    ok = valid & masks["selected"] & (labels != ignore_index)
    causal = mode == "causal"
    if causal:
        ok = ok & torch.cat([torch.zeros_like(valid[:, :1]), valid[:, :-1]], dim=1)
    peak = z.new_full(labels.shape, -torch.inf)
    mass = z.new_zeros(labels.shape)
    picked = z.new_zeros(labels.shape)
    tiles = []
    for lo in range(0, len(table), TILE):
        tile = z @ table[lo : lo + TILE].T + bias[lo : lo + TILE]
        tiles.append(tile)
        scores = tile.roll(1, 1) if causal else tile
        top = torch.maximum(peak, scores.detach().amax(-1))
        mass = mass * (peak - top).exp() + (scores - top[..., None]).exp().sum(-1)
        peak = top
        hit = labels[..., None] == torch.arange(lo, lo + tile.shape[-1])
        picked = picked + (scores * hit).sum(-1)
    token_loss = (peak - picked + mass.log()).masked_fill(~ok, 0)
    loss = token_loss.sum()
    if reduction == "mean":
        loss = loss / ok.sum().clamp_min(1)
    embeddings = table[structure["tokens"]]
    return {"embeddings": embeddings, "logits": torch.cat(tiles, -1), "token_loss": token_loss, "loss": loss}
