"""Gather the eligible rows, score them, and scatter the losses back."""

import torch


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    emb = parameters["embedding"]
    tokens, labels = structure["tokens"], structure["labels"]
    embeddings = emb.index_select(0, tokens.reshape(-1)).reshape(*tokens.shape, -1)
    u = torch.matmul(activations["hidden"], parameters["head_weight"]) + parameters["head_bias"]
    a = u * torch.special.ndtr(u)
    var = a.var(dim=-1, correction=0, keepdim=True)
    z = (a - a.mean(-1, keepdim=True)) * torch.rsqrt(var + eps) * parameters["norm_weight"] + parameters["norm_bias"]
    logits = torch.matmul(z, emb.t()) + parameters["vocab_bias"]
    b, t = (masks["token_mask"] & masks["selected"] & (labels != ignore_index)).nonzero(as_tuple=True)
    s = t
    if mode == "causal":
        keep = (t > 0) & masks["token_mask"][b, t - 1]
        b, t = b[keep], t[keep]
        s = t - 1
    nll = -logits[b, s].log_softmax(dim=1).gather(1, labels[b, t][:, None])[:, 0]
    token_loss = logits.new_zeros(labels.shape).index_put((b, t), nll)
    loss = nll.mean() if reduction == "mean" and len(nll) else nll.sum()
    return {"embeddings": embeddings, "logits": logits, "token_loss": token_loss, "loss": loss}
