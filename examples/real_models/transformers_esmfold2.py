"""transformers' `EsmFold2RelativePositionEncoding`. It passes.

Upstream's: features, embedding and the buckets from which indices are read. The adapter's: the masking.
"""

from position_adapter import Encoder, adapt
from transformers import EsmFold2Config
from transformers.models.esmfold2.modeling_esmfold2 import EsmFold2RelativePositionEncoding

# Making a configuration takes far longer than a call, so there is only one.
CONFIG = EsmFold2Config()


def build(channels: int, residue_radius: int, chain_radius: int) -> Encoder:
    CONFIG.pairwise_hidden_size = channels
    CONFIG.num_relative_residx_bins = residue_radius
    CONFIG.num_relative_chain_bins = chain_radius
    encoder = EsmFold2RelativePositionEncoding(CONFIG)
    return encoder.embed, lambda ids: encoder(**ids)


esmfold2_relative_position_buckets = adapt(build)
