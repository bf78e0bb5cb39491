"""Plain Python loops over sequences and positions."""

import torch


def _head(x, p, eps):
    u = x @ p["head_weight"] + p["head_bias"]
    a = 0.5 * u * (1 + torch.erf(u * 0.5**0.5))
    m = a.mean()
    v = ((a - m) ** 2).mean()
    z = (a - m) / torch.sqrt(v + eps) * p["norm_weight"] + p["norm_bias"]
    return p["embedding"] @ z + p["vocab_bias"]


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    hidden = activations["hidden"]
    valid, chosen = masks["token_mask"].tolist(), masks["selected"].tolist()
    tokens, labels = structure["tokens"].tolist(), structure["labels"].tolist()
    all_emb, all_logits, all_losses = [], [], []
    count = 0
    for b, sequence in enumerate(hidden):
        rows = [_head(x, parameters, eps) for x in sequence]
        losses = []
        for t, y in enumerate(labels[b]):
            s = t - 1 if mode == "causal" else t
            if s >= 0 and valid[b][s] and valid[b][t] and chosen[b][t] and y != ignore_index:
                shifted = rows[s] - rows[s].max().detach()
                losses.append(shifted.exp().sum().log() - shifted[y])
                count += 1
            else:
                losses.append(rows[t][:0].sum())
        all_emb.append(torch.stack([parameters["embedding"][k] for k in tokens[b]]))
        all_logits.append(torch.stack(rows))
        all_losses.append(torch.stack(losses))
    token_loss = torch.stack(all_losses)
    loss = token_loss.sum()
    if reduction == "mean" and count > 0:
        loss = loss / count
    return {
        "embeddings": torch.stack(all_emb),
        "logits": torch.stack(all_logits),
        "token_loss": token_loss,
        "loss": loss,
    }
