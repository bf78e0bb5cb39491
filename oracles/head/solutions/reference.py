"""The head in raw tensor operations, one step to a line."""

import math

import torch

Tensors = dict[str, torch.Tensor]


def masked_lm_head_loss(
    activations: Tensors,
    parameters: Tensors,
    masks: Tensors,
    structure: Tensors,
    mode: str = "masked",
    reduction: str = "mean",
    ignore_index: int = -100,
    eps: float = 1e-05,
) -> Tensors:
    hidden = activations["hidden"]
    table = parameters["embedding"]
    head_weight, head_bias = parameters["head_weight"], parameters["head_bias"]
    norm_weight, norm_bias = parameters["norm_weight"], parameters["norm_bias"]
    vocab_bias = parameters["vocab_bias"]
    token_mask, selected = masks["token_mask"], masks["selected"]
    tokens, labels = structure["tokens"], structure["labels"]

    embeddings = table[tokens]

    u = hidden @ head_weight
    u = u + head_bias
    a = u * (1 + torch.erf(u / math.sqrt(2))) / 2
    mean = a.mean(-1, keepdim=True)
    variance = (a - mean).square().mean(-1, keepdim=True)
    z = (a - mean) / torch.sqrt(variance + eps)
    z = z * norm_weight
    z = z + norm_bias
    logits = z @ table.T
    logits = logits + vocab_bias

    scores = logits
    labelled = labels != ignore_index
    targets = torch.where(labelled, labels, 0)
    eligible = token_mask & selected & labelled
    if mode == "causal":
        scores = scores.roll(1, dims=1)
        eligible = eligible & token_mask.roll(1, dims=1)
        eligible = eligible & (torch.arange(labels.shape[1], device=labels.device) > 0)

    shifted = scores - scores.amax(-1, keepdim=True).detach()
    picked = shifted.gather(-1, targets[..., None])[..., 0]
    losses = shifted.exp().sum(-1).log() - picked
    token_loss = torch.where(eligible, losses, 0)

    count = int(eligible.sum())
    loss = token_loss.sum()
    if reduction == "mean":
        loss = loss / max(count, 1)
    return {"embeddings": embeddings, "logits": logits, "token_loss": token_loss, "loss": loss}
