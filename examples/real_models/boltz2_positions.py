"""Boltz-2's `RelativePositionEncoder` with `fix_sym_check=False`, the constructor's default. It passes.

Upstream's: features, embedding and the buckets from which indices are read. The adapter's: the masking, and the
features' dtype.
"""

from importlib import import_module

from position_adapter import Encoder, adapt

encoders = import_module("boltz.model.modules.encodersv2")


def build(channels: int, residue_radius: int, chain_radius: int, fix_sym_check: bool = False) -> Encoder:
    encoder = encoders.RelativePositionEncoder(channels, residue_radius, chain_radius, fix_sym_check=fix_sym_check)
    return encoder.linear_layer, encoder


esmfold2_relative_position_buckets = adapt(build)
