"""fair-esm's `RobertaLMHead`, tied as `ESM2` ties it. It passes.

Upstream's: embeddings (with no padding row) and logits. The adapter's: token_loss and loss.
"""

from importlib import import_module
from typing import Any

from head_adapter import Parts, adapt

esm = import_module("esm")
# The models use its size only to shape tensors that the exercise's own then replace.
ALPHABET = esm.Alphabet.from_architecture("ESM-1b")


def parts_of(model: Any) -> Parts:
    head = model.lm_head
    return Parts(model, model.embed_tokens, head.dense, head.layer_norm, head.weight, head.bias, head)


def build(_vocabulary: int, channels: int) -> Parts:
    return parts_of(esm.ESM2(num_layers=1, embed_dim=channels, attention_heads=1, alphabet=ALPHABET))


masked_lm_head_loss = adapt(build)
