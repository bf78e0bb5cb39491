"""AntiBERTy's vocabulary head, tied as `AntiBERTy` ties it, with BERT's default activation. It passes.

Upstream's: embeddings (with no padding row) and logits. The adapter's: token_loss and loss.
"""

from importlib import import_module

from head_adapter import Parts, adapt
from transformers import BertConfig

antiberty = import_module("antiberty")


def build(vocabulary: int, channels: int) -> Parts:
    model = antiberty.AntiBERTy(
        BertConfig(vocab_size=vocabulary, hidden_size=channels, num_hidden_layers=0, max_position_embeddings=1)
    )
    head, lookup = model.cls.predictions, model.bert.embeddings.word_embeddings
    return Parts(model, lookup, head.transform.dense, head.transform.LayerNorm, head.decoder.weight, head.bias, head)


masked_lm_head_loss = adapt(build)
