"""fair-esm's `RobertaLMHead`, tied as `ProteinBertModel` ties it for ESM-1b. It passes.

Upstream's: embeddings (with no padding row) and logits. The adapter's: token_loss and loss.
"""

from argparse import Namespace

from fair_esm2_head import ALPHABET, esm, parts_of
from head_adapter import Parts, adapt


def build(_vocabulary: int, channels: int) -> Parts:
    sizes = Namespace(
        arch="roberta_large", layers=1, embed_dim=channels, ffn_embed_dim=1, attention_heads=1, max_positions=1
    )
    return parts_of(esm.ProteinBertModel(sizes, ALPHABET))


masked_lm_head_loss = adapt(build)
