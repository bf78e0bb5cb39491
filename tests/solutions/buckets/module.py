"""nn.Modules driven by functional_call."""

import torch
from torch import nn
from torch.func import functional_call


class Offset(nn.Module):
    def __init__(self, radius):
        super().__init__()
        self.radius = radius

    def forward(self, ids, enabled, valid):
        k = self.radius
        bucket = torch.clip(ids.unsqueeze(2) - ids.unsqueeze(1) + k, 0, 2 * k)
        bucket = bucket.where(enabled, 2 * k + 1).where(valid, -1)
        return bucket, bucket.unsqueeze(-1).eq(torch.arange(2 * k + 2))


class Encoder(nn.Module):
    def __init__(self, r, c, channels):
        super().__init__()
        self.near = Offset(r)
        self.copy = Offset(c)
        self.project = nn.Linear(4 * r + 2 * c + 7, channels, bias=False, device="meta")

    def forward(self, residue, mask, asym, token, entity, sym):
        valid = mask.unsqueeze(2) & mask.unsqueeze(1)
        chain, site, kind = (x.unsqueeze(2) == x.unsqueeze(1) for x in (asym, residue, entity))
        ri, rf = self.near(residue, chain, valid)
        ti, tf = self.near(token, chain & site, valid)
        si, sf = self.copy(sym, ~chain, valid)
        features = torch.cat([rf, tf, (kind & valid).unsqueeze(-1), sf], -1).to(self.project.weight.dtype)
        return {"indices": torch.stack([ri, ti, si], -1), "features": features, "embedding": self.project(features)}


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    encoder = Encoder(residue_radius, chain_radius, weight.shape[1])
    inputs = (residue_index, mask, asym_id, token_index, entity_id, sym_id)
    return functional_call(encoder, {"project.weight": weight.t()}, inputs)
