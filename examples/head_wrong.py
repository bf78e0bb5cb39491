"""A wrong solution of masked_lm_head_loss: a causal target is scored even if the token before it is masked."""

import torch
from torch.nn.functional import gelu, layer_norm, pad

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
    table, labels, valid = parameters["embedding"], structure["labels"], masks["token_mask"]
    a = gelu(activations["hidden"] @ parameters["head_weight"] + parameters["head_bias"])
    z = layer_norm(a, a.shape[-1:], parameters["norm_weight"], parameters["norm_bias"], eps)
    logits = z @ table.T + parameters["vocab_bias"]

    lag = 1 if mode == "causal" else 0
    end = labels.shape[1] - lag
    eligible = (valid & masks["selected"] & (labels != ignore_index))[:, lag:]
    targets = labels[:, lag:].masked_fill(~eligible, 0)
    losses = -logits[:, :end].log_softmax(-1).gather(-1, targets[..., None])[..., 0]
    token_loss = pad(losses.masked_fill(~eligible, 0), (lag, 0))
    loss = token_loss.sum() / (eligible.sum().clamp(min=1) if reduction == "mean" else 1)
    return {"embeddings": table[structure["tokens"]], "logits": logits, "token_loss": token_loss, "loss": loss}
