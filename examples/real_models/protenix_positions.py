"""Protenix's `RelativePositionEncoding`. It fails: as in AlphaFold 3, the symmetry offset applies within an entity,
not across chains.

Upstream's: features, embedding and the buckets from which indices are read. The adapter's: the masking, and the
features' dtype.
"""

import os
from importlib import import_module

from position_adapter import Encoder, adapt

# Otherwise the import loads a CUDA LayerNorm, which this encoder does not use.
os.environ["LAYERNORM_TYPE"] = "torch"
embedders = import_module("protenix.model.modules.embedders")


def build(channels: int, residue_radius: int, chain_radius: int) -> Encoder:
    encoder = embedders.RelativePositionEncoding(residue_radius, chain_radius, channels)
    return encoder.linear_no_bias, lambda ids: encoder(encoder.generate_relp(ids)["relp"])


esmfold2_relative_position_buckets = adapt(build)
