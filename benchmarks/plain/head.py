"""The head with nothing but a declaration, to show what its own generator adds."""

import torch
from torch.nn import functional

import foldspec
from foldspec import Float, Index, Mask

Tensors = dict[str, torch.Tensor]
VECTORS = {name: Float("C") for name in ("head_bias", "norm_weight", "norm_bias")}


@foldspec.exercise(
    inputs={
        "activations": {"hidden": Float("B L C")},
        "parameters": {"embedding": Float("V C"), "head_weight": Float("C C"), **VECTORS, "vocab_bias": Float("V")},
        "masks": {"token_mask": Mask("B L"), "selected": Mask("B L")},
        "structure": {"tokens": Index("B L", below="V"), "labels": Index("B L", below="V", low=-1)},
    },
    options={"mode": ["masked", "causal"], "reduction": ["mean", "sum"], "eps": [1e-12, 0.1], "ignore_index": [-1]},
    axes={"V": foldspec.Axis(least=2)},
)
def masked_lm_head_loss(
    activations: Tensors, parameters: Tensors, masks: Tensors, structure: Tensors,
    mode: str = "masked", reduction: str = "mean", ignore_index: int = -100, eps: float = 1e-5,
) -> Tensors:  # fmt: skip
    """A tied vocabulary head, with masked or causal token losses."""
    table, labels, valid = parameters["embedding"], structure["labels"], masks["token_mask"]
    a = functional.gelu(activations["hidden"] @ parameters["head_weight"] + parameters["head_bias"])
    z = functional.layer_norm(a, a.shape[-1:], parameters["norm_weight"], parameters["norm_bias"], eps)
    logits = scores = z @ table.T + parameters["vocab_bias"]
    scored = valid & masks["selected"] & (labels != ignore_index)
    if mode == "causal":
        scores, scored = logits.roll(1, 1), scored & functional.pad(valid, (1, -1))
    each = torch.where(scored, -scores.log_softmax(-1).gather(-1, labels.clamp(min=0)[..., None])[..., 0], 0)
    loss = each.sum() / (scored.sum().clamp(min=1) if reduction == "mean" else 1)
    return {"embeddings": table[structure["tokens"]], "logits": logits, "token_loss": each, "loss": loss}


@masked_lm_head_loss.condition("A label is an id, or ignore_index.")
def _is_a_label(labels: torch.Tensor, ignore_index: int, V: int) -> torch.Tensor:
    return ((labels >= 0) | (labels == ignore_index)) & (not 0 <= ignore_index < V)
