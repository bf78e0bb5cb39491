"""Einsum contractions with one-hot tokens, labels and a shift matrix."""

import math

import torch


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    h, emb = activations["hidden"], parameters["embedding"]
    labels, valid = structure["labels"], masks["token_mask"]
    vocab = torch.arange(emb.shape[0])
    pos = torch.arange(h.shape[1])
    looked_up = torch.einsum("blv,vc->blc", (structure["tokens"][..., None] == vocab).to(h.dtype), emb)
    u = torch.einsum("bli,io->blo", h, parameters["head_weight"]) + parameters["head_bias"]
    a = u * (1 + torch.erf(u / math.sqrt(2))) / 2
    d = a - a.mean(-1, keepdim=True)
    var = torch.einsum("blc,blc->bl", d, d) / h.shape[-1]
    z = torch.einsum("blc,bl,c->blc", d, (var + eps).rsqrt(), parameters["norm_weight"]) + parameters["norm_bias"]
    logits = torch.einsum("blc,vc->blv", z, emb) + parameters["vocab_bias"]
    lag = 1 if mode == "causal" else 0
    route = (pos[:, None] - lag == pos[None, :]).to(h.dtype)
    source_ok = torch.einsum("ts,bs->bt", route, valid.to(h.dtype))
    w = source_ok * (valid & masks["selected"] & (labels != ignore_index))
    hot = (labels[..., None] == vocab).to(h.dtype)
    routed = torch.einsum("ts,bsv->btv", route, -logits.log_softmax(-1))
    token_loss = torch.einsum("btv,btv->bt", routed, hot) * w
    denom = w.sum().clamp(min=1) if reduction == "mean" else 1
    return {"embeddings": looked_up, "logits": logits, "token_loss": token_loss, "loss": token_loss.sum() / denom}
