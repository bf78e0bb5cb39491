"""Boltz-1's `RelativePositionEncoder`, with no cyclic chains. It passes.

Upstream's: features, embedding and the buckets from which indices are read. The adapter's: the masking, and the
features' dtype.
"""

from importlib import import_module

import torch
from position_adapter import Encoder, adapt

encoders = import_module("boltz.model.modules.encoders")


def build(channels: int, residue_radius: int, chain_radius: int) -> Encoder:
    encoder = encoders.RelativePositionEncoder(channels, residue_radius, chain_radius)
    return encoder.linear_layer, lambda ids: encoder(ids | {"cyclic_period": torch.zeros_like(ids["asym_id"])})


esmfold2_relative_position_buckets = adapt(build)
