"""Textbook formulas with shifted slices and left padding."""

import math

import torch


def gelu(x):
    return x * (1 + torch.erf(x / math.sqrt(2))) / 2


def layer_norm(x, gain, shift, eps):
    mean = x.mean(-1, keepdim=True)
    var = (x - mean).square().mean(-1, keepdim=True)
    return (x - mean) / torch.sqrt(var + eps) * gain + shift


def nll(scores, target):
    scores = scores - scores.amax(-1, keepdim=True).detach()
    return scores.exp().sum(-1).log() - scores.gather(-1, target.unsqueeze(-1)).squeeze(-1)


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    table, hidden = parameters["embedding"], activations["hidden"]
    valid, selected, labels = masks["token_mask"], masks["selected"], structure["labels"]
    embeddings = table[structure["tokens"]]
    a = gelu(hidden @ parameters["head_weight"] + parameters["head_bias"])
    z = layer_norm(a, parameters["norm_weight"], parameters["norm_bias"], eps)
    logits = z @ table.T + parameters["vocab_bias"]
    if mode == "causal":
        scores, target = logits[:, :-1], labels[:, 1:]
        eligible = valid[:, 1:] & valid[:, :-1] & selected[:, 1:]
    else:
        scores, target = logits, labels
        eligible = valid & selected
    eligible = eligible & (target != ignore_index)
    token_loss = nll(scores, target.masked_fill(~eligible, 0)).masked_fill(~eligible, 0)
    if mode == "causal":
        token_loss = torch.cat([hidden.new_zeros(len(hidden), 1), token_loss], dim=1)
    loss = token_loss.sum()
    if reduction == "mean":
        loss = loss / eligible.sum().clamp(min=1)
    return {"embeddings": embeddings, "logits": logits, "token_loss": token_loss, "loss": loss}
