"""Makes `masked_lm_head_loss` out of a published model's lookup table and vocabulary head.

The model gives `embeddings` and `logits`, and its own weight tying decides what the decoder is. The models know neither
the exercise's masks nor its modes, so eligibility, `token_loss` and by default `loss` are computed here.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

Tensors = dict[str, Tensor]
# The label that PyTorch's cross entropy skips by default.
UNSCORED = -100


@dataclass
class Parts:
    """Where a model keeps what the exercise names. `mean_loss` takes hidden states and the label that each predicts."""

    model: nn.Module
    lookup: nn.Embedding
    dense: nn.Linear
    norm: nn.LayerNorm
    decoder_weight: Tensor
    vocab_bias: Tensor
    logits: Callable[[Tensor], Tensor]
    mean_loss: Callable[[Tensor, Tensor], Tensor] | None = None


def adapt(build: Callable[[int, int], Parts]) -> Callable[..., Tensors]:
    """`build` makes a fresh model from the vocabulary size and the number of channels."""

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
        parts = build(*parameters["embedding"].shape)
        _load(parts, parameters, eps)
        hidden, labels, shift = activations["hidden"], structure["labels"], int(mode == "causal")
        logits = parts.logits(hidden)

        eligible = masks["token_mask"] & masks["selected"] & (labels != ignore_index)
        eligible &= masks["token_mask"].roll(shift, 1)
        eligible[:, :shift] = False
        # Each label moves to the position that predicts it, and its loss moves back.
        targets = torch.where(eligible, labels, UNSCORED).roll(-shift, 1).contiguous()
        token_loss = functional.cross_entropy(logits.mT, targets, reduction="none").roll(shift, 1)

        if reduction == "sum":
            loss = token_loss.sum()
        elif parts.mean_loss:
            loss = parts.mean_loss(hidden, targets)
        else:
            loss = token_loss.sum() / eligible.sum().clamp(min=1)
        embeddings = parts.lookup(structure["tokens"])
        return {"embeddings": embeddings, "logits": logits, "token_loss": token_loss, "loss": loss}

    return masked_lm_head_loss


def _load(parts: Parts, parameters: Tensors, eps: float) -> None:
    parts.norm.eps = eps
    # The exercise has no padding token, whose row would get no gradient from the lookup.
    parts.lookup.padding_idx = None
    supplied = {
        parts.lookup.weight: parameters["embedding"],
        parts.dense.weight: parameters["head_weight"].T,
        parts.dense.bias: parameters["head_bias"],
        parts.norm.weight: parameters["norm_weight"],
        parts.norm.bias: parameters["norm_bias"],
        parts.vocab_bias: parameters["vocab_bias"],
    }
    # An untied decoder gets E's values but stays a tensor of its own, as it would on loading a checkpoint.
    supplied.setdefault(parts.decoder_weight, parameters["embedding"].detach())
    for path, parameter in list(parts.model.named_parameters(remove_duplicate=False)):
        if parameter in supplied:
            owner_path, _, name = path.rpartition(".")
            owner = parts.model.get_submodule(owner_path)
            # Wrapping the input in a Parameter would cut it off from its gradient.
            delattr(owner, name)
            setattr(owner, name, supplied[parameter])
