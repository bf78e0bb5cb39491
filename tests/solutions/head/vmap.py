"""A single-sequence function lifted over the batch by vmap."""

import torch


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    p = parameters

    def sequence(h, y, valid, selected):
        a = torch.nn.functional.gelu(h @ p["head_weight"] + p["head_bias"])
        d = a - a.mean(1, keepdim=True)
        z = d * (d.square().mean(1, keepdim=True) + eps).rsqrt()
        logits = (z * p["norm_weight"] + p["norm_bias"]) @ p["embedding"].T + p["vocab_bias"]
        logp = logits.log_softmax(1)
        ok = valid & selected & (y != ignore_index)
        if mode == "causal":
            logp = torch.cat([logp[:1], logp[:-1]])
            ok = ok & valid.roll(1, 0) & (torch.arange(len(y)) > 0)
        picked = logp.gather(1, y.clamp(0, logp.shape[1] - 1)[:, None])[:, 0]
        return logits, torch.where(ok, -picked, 0.0), ok.sum()

    logits, token_loss, counts = torch.vmap(sequence)(
        activations["hidden"], structure["labels"], masks["token_mask"], masks["selected"]
    )
    loss = token_loss.sum()
    if reduction == "mean":
        loss = token_loss.sum() / counts.sum().clamp(min=1)
    return {"embeddings": p["embedding"][structure["tokens"]], "logits": logits, "token_loss": token_loss, "loss": loss}
