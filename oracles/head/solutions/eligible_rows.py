"""The head that scores only the eligible rows, each relative to its label's logit."""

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
    table, labels, valid = parameters["embedding"], structure["labels"], masks["token_mask"]
    dense = torch.einsum("bli,io->blo", activations["hidden"], parameters["head_weight"]) + parameters["head_bias"]
    variance, mean = torch.var_mean(active := dense * torch.special.ndtr(dense), -1, correction=0, keepdim=True)
    normed = torch.addcmul(
        parameters["norm_bias"], (active - mean) * (variance + eps).rsqrt(), parameters["norm_weight"]
    )
    logits = torch.einsum("blc,vc->blv", normed, table) + parameters["vocab_bias"]

    lag = int(mode == "causal")
    b, t = (valid & masks["selected"] & (labels != ignore_index)).nonzero().unbind(1)
    predicted = (t >= lag) & valid[b, t - lag]
    b, t = b[predicted], t[predicted]
    losses = (logits[b, t - lag] - logits[b, t - lag, labels[b, t]][:, None]).logsumexp(-1)
    return {
        "embeddings": table.index_select(0, structure["tokens"].flatten()).view(*labels.shape, -1),
        "logits": logits,
        "token_loss": logits.new_zeros(labels.shape).index_put((b, t), losses),
        "loss": losses.mean() if reduction == "mean" and len(losses) else losses.sum(),
    }
