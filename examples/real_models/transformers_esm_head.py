"""transformers' `EsmLMHead` (ESM-1b and ESM-2), tied as `EsmForMaskedLM` ties it. It passes.

Upstream's: embeddings (with no padding row) and logits. The adapter's: token_loss and loss.
"""

from head_adapter import Parts, adapt
from transformers import EsmConfig, EsmForMaskedLM


def build(vocabulary: int, channels: int) -> Parts:
    # The encoder never runs, so it is as small as it can be.
    config = EsmConfig(vocab_size=vocabulary, hidden_size=channels, num_hidden_layers=1, num_attention_heads=1)
    config.intermediate_size = config.max_position_embeddings = 1
    model = EsmForMaskedLM(config)
    head, lookup = model.lm_head, model.esm.embeddings.word_embeddings
    return Parts(model, lookup, head.dense, head.layer_norm, head.decoder.weight, head.bias, head)


masked_lm_head_loss = adapt(build)
