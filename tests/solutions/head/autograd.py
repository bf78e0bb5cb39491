"""Custom autograd.Functions with hand-written backward passes."""

import math

import torch


class GeluNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, u, eps):
        cdf = (1 + torch.erf(u / math.sqrt(2))) / 2
        a = u * cdf
        d = a - a.mean(-1, keepdim=True)
        inv = (d.square().mean(-1, keepdim=True) + eps).rsqrt()
        n = d * inv
        ctx.save_for_backward(u, cdf, n, inv)
        return n

    @staticmethod
    def backward(ctx, g):
        u, cdf, n, inv = ctx.saved_tensors
        ga = inv * (g - g.mean(-1, keepdim=True) - n * (g * n).mean(-1, keepdim=True))
        pdf = torch.exp(-u * u / 2) / math.sqrt(2 * math.pi)
        return ga * (cdf + u * pdf), None


class TokenNll(torch.autograd.Function):
    @staticmethod
    def forward(ctx, scores, target, live):
        shifted = scores - scores.amax(-1, keepdim=True)
        logp = shifted - shifted.exp().sum(-1, keepdim=True).log()
        ctx.save_for_backward(logp, target, live)
        return torch.where(live, -logp.gather(-1, target[..., None])[..., 0], 0.0)

    @staticmethod
    def backward(ctx, g):
        logp, target, live = ctx.saved_tensors
        hot = torch.zeros_like(logp).scatter_(-1, target[..., None], 1.0)
        return (logp.exp() - hot) * (g * live)[..., None], None, None


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    p, labels, valid = parameters, structure["labels"], masks["token_mask"]
    n = GeluNorm.apply(activations["hidden"] @ p["head_weight"] + p["head_bias"], eps)
    logits = (n * p["norm_weight"] + p["norm_bias"]) @ p["embedding"].T + p["vocab_bias"]
    source = torch.arange(labels.shape[1]) - int(mode == "causal")
    live = valid & masks["selected"] & (labels != ignore_index) & valid[:, source] & (source >= 0)
    token_loss = TokenNll.apply(logits[:, source], labels * live, live)
    loss = token_loss.sum() / (live.sum().clamp(min=1) if reduction == "mean" else 1)
    return {"embeddings": p["embedding"][structure["tokens"]], "logits": logits, "token_loss": token_loss, "loss": loss}
