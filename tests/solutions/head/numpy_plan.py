"""NumPy plans the integer work and torch does the differentiable part."""

import numpy as np
import torch


def _plan(masks, labels, mode, ignore_index):
    valid = masks["token_mask"].numpy()
    y = labels.numpy()
    ok = np.logical_and(valid, masks["selected"].numpy())
    ok &= y != ignore_index
    lag = {"masked": 0, "causal": 1}[mode]
    if lag:
        ok[:, 1:] &= valid[:, :-1]
        ok[:, 0] = False
    b, t = np.nonzero(ok)
    return [torch.tensor(v.tolist(), dtype=torch.int64) for v in (b, t, t - lag, y[b, t])]


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    p = parameters
    b, t, s, y = _plan(masks, structure["labels"], mode, ignore_index)
    u = activations["hidden"] @ p["head_weight"] + p["head_bias"]
    a = u * torch.erfc(-u / float(np.sqrt(2))) / 2
    d = a - a.mean(2, keepdim=True)
    z = d / ((d * d).mean(2, keepdim=True) + eps) ** 0.5 * p["norm_weight"] + p["norm_bias"]
    logits = z @ p["embedding"].T + p["vocab_bias"]
    token_loss = torch.zeros(logits.shape[:2], dtype=logits.dtype)
    token_loss[b, t] = -torch.log_softmax(logits, 2)[b, s, y]
    loss = token_loss.sum()
    if reduction == "mean":
        loss = loss / max(len(y), 1)
    return {"embeddings": p["embedding"][structure["tokens"]], "logits": logits, "token_loss": token_loss, "loss": loss}
