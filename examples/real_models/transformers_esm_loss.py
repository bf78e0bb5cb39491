"""The loss of transformers' `EsmForMaskedLM`. It fails `empty-loss`: the mean over no targets is NaN.

Upstream's: embeddings, logits and the mean loss. The adapter's: token_loss, the summed loss, and the labels that the
model is given, which carry the exercise's eligibility and causal shift.
"""

import transformers_esm_head
from head_adapter import Parts, adapt
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput


class NoEncoder(nn.Module):
    """The exercise's hidden states are already encoded."""

    def forward(self, _input_ids: None, inputs_embeds: Tensor, **_options: object) -> BaseModelOutput:
        return BaseModelOutput(last_hidden_state=inputs_embeds)


def build(vocabulary: int, channels: int) -> Parts:
    parts = transformers_esm_head.build(vocabulary, channels)

    def mean_loss(hidden: Tensor, labels: Tensor) -> Tensor:
        parts.model.esm = NoEncoder()
        loss: Tensor = parts.model(inputs_embeds=hidden, labels=labels).loss
        return loss

    parts.mean_loss = mean_loss
    return parts


masked_lm_head_loss = adapt(build)
